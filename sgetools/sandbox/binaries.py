"""Where the parts of a Grid Engine build are."""

from __future__ import annotations

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from sgetools.sandbox.errors import SandboxError
from sgetools.sandbox.packages import unpacked_packages


@dataclass(frozen=True)
class Binaries:
    arch: str
    parts: dict[str, Path]  # by their place under $SGE_ROOT
    library_folders: tuple[Path, ...]

    @property
    def engine_libraries(self) -> Path:
        return self.parts[f"lib/{self.arch}"].resolve()

    @property
    def folders(self) -> list[Path]:
        return [*self.parts.values(), *self.library_folders]


def find_binaries(named: str | Path | None) -> Binaries:
    """The build in the folder that the user named, or else Debian's."""
    named = named or os.environ.get("SGETOOLS_SANDBOX_BINARIES")
    folder = Path(named).resolve() if named else unpacked_packages()
    if os.path.isfile(folder / "usr/lib/gridengine/sge_qmaster"):
        return _from_debian_packages(folder)
    if os.path.isfile(folder / "util/arch") and any(folder.glob("bin/*/sge_qmaster")):
        return _from_sge_root(folder)
    raise SandboxError(
        f"{folder} holds no Grid Engine. Name a folder with bin/ARCH/sge_qmaster and util/arch, "
        "or one into which Debian's four gridengine packages were unpacked with `dpkg -x`."
    )


def _from_debian_packages(folder: Path) -> Binaries:
    programs, util = folder / "usr/lib/gridengine", folder / "usr/share/gridengine/util"
    arch = _arch(util)
    parts = {f"{part}/{arch}": programs for part in ("bin", "utilbin", "lib")}
    libraries = (programs, *folder.glob("usr/lib/*-linux-*"), *folder.glob("lib/*-linux-*"))
    return Binaries(arch, {**parts, "util": util}, libraries)


def _from_sge_root(folder: Path) -> Binaries:
    arch = _arch(folder / "util")
    parts = {part: folder / part for part in (f"bin/{arch}", f"utilbin/{arch}", f"lib/{arch}", "util")}
    for path in parts.values():
        if not path.is_dir():
            raise SandboxError(f"{path} is missing. Name a complete Grid Engine build for {arch}.")
    return Binaries(arch, parts, (folder / "lib" / arch,))


def _arch(util: Path) -> str:
    done = subprocess.run(["/bin/sh", util / "arch"], env={"PATH": os.defpath}, capture_output=True, text=True)
    if done.returncode:
        raise SandboxError(f"{util}/arch failed: {done.stderr.strip()}. Name a complete Grid Engine build.")
    return done.stdout.strip()
