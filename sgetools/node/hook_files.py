"""The files in `prolog.d/` and `epilog.d/`, and what keeps one from running. The hooks and `doctor` ask alike."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterable, Iterator, Mapping

from sgetools.settings.hook_work import HookSettings

_LEFTOVERS = ("~", ".bak", ".orig", ".swp", ".disabled", ".rpmnew", ".rpmsave", ".dpkg-old", ".dpkg-new", ".dpkg-dist")
_FOR_ALL = stat.S_IROTH | stat.S_IXOTH


def is_leftover(name: str) -> bool:
    return name.endswith(_LEFTOVERS)


def is_program(path: str) -> bool:
    return os.path.isfile(path) and bool(os.stat(path).st_mode & 0o111)


def hooks_to_try(
    directory: str, names: Iterable[str], configured: Mapping[str, HookSettings]
) -> Iterator[tuple[str, str, HookSettings]]:
    """Return each hook's name, path and settings, in running order. One that is configured is tried even if missing."""
    for name in sorted({*names, *configured}):
        path = f"{directory}/{name}"
        if name in configured or (not is_leftover(name) and is_program(path)):
            yield name, path, configured.get(name, HookSettings())


def first_line(path: str) -> bytes:
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return file.readline(300)
    return b""


def obstacle(path: str, settings: HookSettings, admin_uid: int) -> str:
    """Return why a hook cannot run, as the rest of a sentence that begins with its name, or nothing."""
    if not os.path.isfile(path):
        return "is missing"
    if not is_program(path):
        return "is not executable: chmod +x it"
    for status in (os.stat(path), os.stat(os.path.dirname(path))):
        if status.st_uid not in (0, admin_uid) or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
            return "is not run, because others than root and the admin user may change it"
    if settings.user == "owner" and os.stat(path).st_mode & _FOR_ALL != _FOR_ALL:
        return "runs as the job's owner, who may not read it: chmod a+rx it"
    line = first_line(path)
    if line.startswith(b"\xef\xbb\xbf#!") or (line.startswith(b"#!") and line.endswith(b"\r\n")):
        return "has Windows line ends or a byte-order mark: run dos2unix on it"
    return ""
