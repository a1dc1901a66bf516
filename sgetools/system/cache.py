"""What a command has worked out from large files, kept for the user's next one. It is always safe to delete."""

from __future__ import annotations

import contextlib
import os
import pickle
import zlib
from functools import cached_property
from typing import Any

from sgetools.system.files import read_range, write_atomically

_MOST_BYTES = 512 << 20
_SAMPLE = 4096
_PACKAGE = os.path.dirname(os.path.dirname(__file__))


def fingerprint(path: str, start: int, end: int) -> tuple[int, ...]:
    """Return what tells this part of a file that is only appended to from any other. It outlasts a renaming."""
    status, ends = (
        os.stat(path),
        (read_range(path, at, min(_SAMPLE, end - start)) for at in (start, max(start, end - _SAMPLE))),
    )
    return status.st_dev, status.st_ino, start, end, *map(zlib.crc32, ends)


class Cache:
    """`~/.cache/sgetools`. Whatever goes wrong with it only costs time."""

    def __init__(self) -> None:
        self._directory = os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "sgetools")
        self._has_grown = False

    def get(self, key: object) -> Any:
        """Return the value, or None."""
        try:
            with open(path := self._path_of(key), "rb") as file:
                status = os.fstat(file.fileno())
                # Unpickling runs code, so nobody else may have written it.
                if status.st_uid != os.geteuid() or status.st_mode & 0o022 or not os.path.isabs(path):
                    return None
                stored_key, value = pickle.loads(zlib.decompress(file.read()))
            os.utime(path)
        except Exception:  # A damaged file can raise anything.
            return None
        return value if stored_key == (self._code, key) else None

    def put(self, key: object, value: object) -> None:
        with contextlib.suppress(OSError):
            existing = self._directory
            while existing and not os.path.exists(existing):
                existing = os.path.dirname(existing)
            if os.stat(existing).st_uid == os.geteuid():  # Under sudo, the home may be another user's.
                os.makedirs(self._directory, 0o700, exist_ok=True)
                data = zlib.compress(pickle.dumps(((self._code, key), value)), 1)
                write_atomically(self._path_of(key), data, mode=0o600)
                self._has_grown = True

    def trim(self) -> None:
        """Remove what was used least lately, down to the limit."""
        with contextlib.suppress(OSError):
            files = [(each.stat(), each.path) for each in os.scandir(self._directory)] if self._has_grown else []
            size = 0
            for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
                if (size := size + status.st_blocks * 512) > _MOST_BYTES:
                    os.unlink(path)

    def _path_of(self, key: object) -> str:
        text = ascii(key).encode()
        return f"{self._directory}/{zlib.crc32(text):08x}{zlib.adler32(text):08x}"

    @cached_property
    def _code(self) -> int:
        """Other code may make something else of the same files."""
        parts = ("diagnosis", "gridengine", "history", "records", "views")
        files = (each for part in parts for each in os.scandir(f"{_PACKAGE}/{part}") if each.name.endswith(".py"))
        return sum(each.stat().st_mtime_ns for each in files)
