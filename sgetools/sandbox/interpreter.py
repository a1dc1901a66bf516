"""What it takes to run this Python and this copy of sgetools inside the sandbox."""

from __future__ import annotations

import os
import site
import stat
import subprocess
import sys
import sysconfig
from pathlib import Path

PACKAGE = Path(__file__).absolute().parent.parent


def needed_paths() -> list[Path]:
    """The files and folders that must stay reachable for every user."""
    paths = [PACKAGE]
    for folder in (PACKAGE.parent, Path(sys.prefix), Path(sys.base_prefix)):
        # A private folder (from `mktemp -d`, say) cannot be opened up, but its entries can be shown in a new one.
        paths += [folder] if _is_public(folder) else folder.iterdir()
    paths += [Path(entry) for entry in sys.path if os.path.isabs(entry) and _is_public(Path(entry))]
    link = Path(sys.executable)
    paths.append(link.parent)
    while link.is_symlink():
        link = Path(os.path.normpath(link.parent / os.readlink(link)))
        paths.append(link.parent)
    return [path for path in paths if path.exists()]


def command_folders() -> list[str]:
    """Where `python` and the installed `sgetools` command are."""
    return list(dict.fromkeys([os.path.dirname(sys.executable), sysconfig.get_path("scripts")]))


def import_environment() -> dict[str, str]:
    """A PYTHONPATH, if the interpreter would not find this copy of sgetools by itself."""
    probe = [sys.executable, "-I", "-c", "import sgetools; print(sgetools.__path__[0])"]
    found = subprocess.run(probe, stdin=subprocess.DEVNULL, capture_output=True, text=True).stdout.strip()
    if found and Path(found).resolve() == PACKAGE.resolve():
        return {}
    user_site = [entry for entry in sys.path if entry == site.getusersitepackages()]
    return {"PYTHONPATH": os.pathsep.join([str(PACKAGE.parent), *user_site])}


def _is_public(path: Path) -> bool:
    return os.path.exists(path) and bool(path.stat().st_mode & stat.S_IXOTH)
