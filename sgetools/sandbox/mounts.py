"""The sandbox's view of the file system. Everything here runs inside its private mount namespace."""

from __future__ import annotations

import os
import stat
import subprocess
from collections.abc import Container
from pathlib import Path

from sgetools.sandbox import linux

# The daemons log to fixed names in /tmp until they have read their configuration.
_PRIVATE_TMP = Path("/tmp")
# Debian's qmaster loads its spooling library from here, whatever $SGE_ROOT is.
_DEBIAN_FOLDER = Path("/usr/lib/gridengine")
# Jobs get a built-in PATH, whatever execd's is.
_FIRST_ON_JOB_PATH = Path("/usr/local/bin")


def arrange(etc: Path, commands: Path, needed: list[Path], engine_libraries: Path, ldconfig: str) -> None:
    """Lay the files in `etc` over the system's, and keep the `needed` paths reachable."""
    linux.mount("none", "/", flags=linux.MS_REC | linux.MS_PRIVATE)
    linux.mount("proc", "/proc", "proc", linux.MS_NOSUID_NODEV_NOEXEC)
    _expose(needed, for_other_users=os.geteuid() == 0)
    _provide_debian_folder(engine_libraries)
    _provide_commands(commands)
    # nscd would answer with the system's users and hosts, and ldconfig would rewrite the system's helper cache.
    for folder in map(Path, ("/var/run/nscd", "/var/cache/ldconfig")):
        if folder.is_dir():
            _cover(folder)
    # Unlike LD_LIBRARY_PATH, the loader's cache also serves programs that start with an empty environment.
    build_cache = [ldconfig, "-X", "-f", str(etc / "ld.so.conf"), "-C", str(etc / "ld.so.cache")]
    subprocess.run(build_cache, stdout=subprocess.DEVNULL, check=True)
    for ours in etc.iterdir():
        if Path("/etc", ours.name).exists():
            linux.mount(str(ours), f"/etc/{ours.name}", flags=linux.MS_BIND)


def _expose(needed: list[Path], for_other_users: bool) -> None:
    # Real paths go first, so that the symbolic links among the others have something to point to.
    paths = dict.fromkeys([*sorted(path.resolve() for path in needed), *sorted(needed)])
    handles = {path: os.open(path, os.O_PATH) for path in paths if path != _PRIVATE_TMP}
    _cover(_PRIVATE_TMP, mode="1777")
    for path, handle in handles.items():
        if for_other_users:
            _cover_closed_ancestor(path)
        if not path.exists():
            _bind_back(handle, path)
        os.close(handle)


def _provide_debian_folder(engine_libraries: Path) -> None:
    if not _DEBIAN_FOLDER.is_dir():
        _rebuild_on_tmpfs(_DEBIAN_FOLDER.parent)
        _DEBIAN_FOLDER.mkdir()
    linux.mount(str(engine_libraries), _DEBIAN_FOLDER, flags=linux.MS_BIND)


def _provide_commands(commands: Path) -> None:
    if _FIRST_ON_JOB_PATH.is_dir():
        ours = list(commands.iterdir())
        _rebuild_on_tmpfs(_FIRST_ON_JOB_PATH, leave_out={command.name for command in ours})
        for command in ours:
            (_FIRST_ON_JOB_PATH / command.name).symlink_to(command)


def _rebuild_on_tmpfs(folder: Path, leave_out: Container[str] = ()) -> None:
    """Show the same entries in a folder that can take new ones without the real one changing."""
    entries = [entry for entry in folder.iterdir() if entry.name not in leave_out]
    links = {entry: os.readlink(entry) for entry in entries if entry.is_symlink()}
    handles = {entry: os.open(entry, os.O_PATH) for entry in entries if entry not in links}
    _cover(folder)
    for entry, target in links.items():
        entry.symlink_to(target)
    for entry, handle in handles.items():
        _bind_back(handle, entry)
        os.close(handle)


def _cover_closed_ancestor(path: Path) -> None:
    for ancestor in reversed(path.parents):
        if ancestor.exists() and not ancestor.stat().st_mode & stat.S_IXOTH:
            _cover(ancestor)


def _bind_back(handle: int, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if stat.S_ISDIR(os.fstat(handle).st_mode):
        path.mkdir()
    else:
        path.touch()
    linux.mount(f"/proc/self/fd/{handle}", path, flags=linux.MS_BIND | linux.MS_REC)


def _cover(folder: Path, mode: str = "755") -> None:
    linux.mount("tmpfs", folder, "tmpfs", options=f"mode={mode}")
