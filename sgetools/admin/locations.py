"""Whether the files that root runs are where users cannot change them and every host can reach them."""

from __future__ import annotations

import os
import stat
from collections.abc import Collection
from pathlib import Path

from sgetools.system.privileges import Account

_ONE_HOSTS_OWN = ("/tmp/", "/var/tmp/", "/run/", "/dev/shm/", "/root/")


def writable_by_users(path: str, trusted: Collection[int]) -> str:
    """The first part of the path, or of where its links lead, that someone else could change."""
    trusted = {*trusted, 0, os.stat("/").st_uid}  # In a user namespace root has another number.
    for part in _with_parents(path):
        status = part.stat()
        is_sticky_parent = status.st_mode & stat.S_ISVTX and str(part) != path
        is_open = status.st_mode & stat.S_IWOTH or (status.st_mode & stat.S_IWGRP and status.st_gid != 0)
        if status.st_uid not in trusted or (is_open and not is_sticky_parent):
            return str(part)
    return ""


def closed_to(path: str, account: Account, needs: int = os.X_OK) -> str:
    """The first directory on the path that this account cannot enter, or the file if it lacks what it `needs`."""
    for part in _with_parents(path) if account.uid else ():
        status = part.stat()
        shift = 6 if status.st_uid == account.uid else 3 if status.st_gid in (account.gid, *account.groups) else 0
        wanted = os.X_OK if part.is_dir() else needs
        if status.st_mode >> shift & wanted != wanted:
            return str(part)
    return ""


def is_one_hosts_own(path: str) -> bool:
    return any(f"{name}/".startswith(_ONE_HOSTS_OWN) for name in (path, os.path.realpath(path)))


def _with_parents(path: str) -> list[Path]:
    names = (Path(path), Path(path).resolve())
    return [part for name in names for part in (*reversed(name.parents), name) if part.exists()]


def doubts(home: str, python: str, admin: Account) -> list[str]:
    found = []
    for what, path in (("the home", home), ("the interpreter", python)):
        if part := writable_by_users(path, [admin.uid]):
            found.append(f"root will run {what}, {path}, and users other than the admin can change {part}.")
        if part := closed_to(path, admin):
            found.append(f"the cell's admin user, who runs the JSV, cannot get past {part} to {what}.")
        if is_one_hosts_own(path):
            found.append(f"{what}, {path}, is in a place that other hosts do not usually share.")
    return found
