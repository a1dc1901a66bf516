"""Linux's inotify. A spool directory can be gone milliseconds after its job, which polling would miss."""

from __future__ import annotations

import ctypes
import errno
import os
import select
import struct

_CLOSE_WRITE, _MOVED_FROM, _MOVED_TO, _CREATE, _DELETE, _IGNORED = 0x8, 0x40, 0x80, 0x100, 0x200, 0x8000
_HEADER = struct.Struct("iIII")


class Notifier:
    """Best effort: where the kernel refuses a watch, the caller's periodic scan has to do."""

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None, use_errno=True)
        self._descriptor: int = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self._directories: dict[int, str] = {}
        self.was_refused = False

    def watch(self, directory: str) -> None:
        mask = _CLOSE_WRITE | _MOVED_FROM | _MOVED_TO | _CREATE | _DELETE
        watch = self._libc.inotify_add_watch(self._descriptor, os.fsencode(directory), mask)
        if watch >= 0:
            self._directories[watch] = directory
        elif ctypes.get_errno() not in (errno.ENOENT, errno.ENOTDIR):
            self.was_refused = True

    def forget(self, directory: str) -> None:
        for watch in [watch for watch, watched in self._directories.items() if watched == directory]:
            self._libc.inotify_rm_watch(self._descriptor, watch)

    def changes(self, wait: float) -> set[tuple[str, str]]:
        """The directory and name of each entry that was written, made or removed."""
        if not select.select([self._descriptor] if self._descriptor >= 0 else [], [], [], wait)[0]:
            return set()
        data = os.read(self._descriptor, 1 << 18)
        changed = set()
        at = 0
        while at < len(data):
            watch, mask, _, length = _HEADER.unpack_from(data, at)
            at += _HEADER.size + length
            if mask & _IGNORED:
                self._directories.pop(watch, None)
            elif watch in self._directories:
                changed.add((self._directories[watch], os.fsdecode(data[at - length : at].rstrip(b"\0"))))
        return changed
