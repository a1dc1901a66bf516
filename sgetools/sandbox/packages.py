"""Debian's packages for the sandbox, downloaded and unpacked into a cache.

They are never installed: Grid Engine's would start system daemons and pull in a mail server.
"""

from __future__ import annotations

import fcntl
import hashlib
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

from sgetools.sandbox.errors import SandboxError

_GROUPS = {
    "gridengine": ("gridengine-common", "gridengine-master", "gridengine-exec", "gridengine-client"),
    "busybox": ("busybox-static",),
    "csh": ("tcsh",),
    "drmaa": ("gridengine-drmaa1.0",),
}
_WAY_OUT = "Or name a folder of Grid Engine binaries in SGETOOLS_SANDBOX_BINARIES."


def cache_directory() -> Path:
    if named := os.environ.get("SGETOOLS_CACHE"):
        return Path(named).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "sgetools"


def unpacked_packages(group: str = "gridengine") -> Path:
    """Return the folder that holds a group of packages, and fill it on first use."""
    if not (shutil.which("apt-get") and shutil.which("dpkg")):
        raise SandboxError(f"The sandbox gets {group} with apt-get and dpkg: use Debian or Ubuntu. {_WAY_OUT}")
    cache = cache_directory()
    # A home directory, and so the cache, may be shared by machines that need different builds.
    release = hashlib.sha256(Path("/etc/os-release").read_bytes()).hexdigest()[:8]
    unpacked = cache / f"{group}-{platform.machine()}-{release}"
    if unpacked.is_dir():
        return unpacked
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with open(cache / "gridengine.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not unpacked.is_dir():
                _fill(unpacked, _GROUPS[group], workspace=cache / "gridengine.partial")
    except OSError as error:
        raise SandboxError(f"Cannot fill the cache {cache}: {error}. Set SGETOOLS_CACHE to another folder.") from error
    return unpacked


def _fill(unpacked: Path, packages: tuple[str, ...], workspace: Path) -> None:
    shutil.rmtree(workspace, ignore_errors=True)  # left by an interrupted download
    try:
        for folder in ("lists/partial", "cache", "tree"):
            (workspace / folder).mkdir(parents=True)
        # The hooks of an update refresh system-wide caches, which are not ours to touch.
        (workspace / "apt.conf").write_text(
            f'Dir::State::Lists "{workspace}/lists";\nDir::Cache "{workspace}/cache";\nDebug::NoLocking "true";\n'
            "#clear APT::Update::Pre-Invoke;\n#clear APT::Update::Post-Invoke;\n"
            "#clear APT::Update::Post-Invoke-Success;\n"
        )
        apt = ["apt-get", "--config-file", "apt.conf", "--quiet"]
        _run([*apt, "update"], workspace)
        plan = _run([*apt, "install", "--simulate", "--no-install-recommends", *packages], workspace)
        missing_libraries = re.findall(r"^Inst (lib\S+) \(", plan, re.MULTILINE)
        _run([*apt, "download", *packages, *missing_libraries], workspace)
        for package in workspace.glob("*.deb"):
            _run(["dpkg", "-x", package.name, "tree"], workspace)
        (workspace / "tree").rename(unpacked)  # atomic, so whoever sees the folder sees all of it
    finally:
        shutil.rmtree(workspace, ignore_errors=True)


def _run(argv: list[str], workspace: Path) -> str:
    done = subprocess.run(
        argv,
        cwd=workspace,
        env={**os.environ, "LC_ALL": "C"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        umask=0o022,
    )
    if done.returncode:
        raise SandboxError(
            f"Cannot get Debian's packages: `{' '.join(argv)}` said: {done.stderr.strip()}. "
            f"Check the network and that apt's sources carry them. {_WAY_OUT}"
        )
    return done.stdout
