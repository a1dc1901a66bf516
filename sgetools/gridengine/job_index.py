"""Which job numbers each piece of an accounting file has, to the thousand. It is only a cache.

A piece is indexed when a search first passes through it.
"""

from __future__ import annotations

import contextlib
import re

from sgetools.gridengine.journal import Journal, Span, read_blocks

_IN_FIELDS, _IN_JSON = rb"\n(?:[^:\n]*:){5}0*(\d*?)\d{1,3}:", rb'"job_number": ?(\d*?)\d{1,3}\b'


class JobIndex:
    def __init__(self, accounting: Journal, job_id: int) -> None:
        self._accounting, self._thousand = accounting, (b"%d" % job_id)[:-3]
        self._pieces: dict[tuple[int, ...], dict[int, tuple[object, float, bytes]]] = {}
        """By file and by start: each one's fingerprint, time, and thousands."""
        self._changed: set[tuple[int, ...]] = set()

    def time_if_without(self, piece: Span) -> float | None:
        """Return the time at the piece's start if it does not have the job, and else None."""
        from sgetools.system.cache import Cache, fingerprint  # Late, since a recent job needs none of this.

        with contextlib.suppress(Exception):  # The search itself names a file that cannot be read.
            file = (mark := fingerprint(*piece))[:2]
            if file not in self._pieces:
                self._pieces[file] = Cache().get(("jobs", file)) or {}
            if (known := self._pieces[file].get(piece.start, (None, 0, b"")))[0] != mark:
                known = self._pieces[file][piece.start] = mark, self._accounting.time_at(piece), self._thousands(piece)
                self._changed.add(file)
            return None if b",%s," % self._thousand in known[2] else known[1]
        return None

    def save(self) -> None:
        if self._changed:
            from sgetools.system.cache import Cache

            cache = Cache()
            for file in self._changed:
                cache.put(("jobs", file), self._pieces[file])
            cache.trim()

    def _thousands(self, piece: Span) -> bytes:
        found: set[bytes] = set()
        for block in read_blocks(piece):
            found.update(re.findall(_IN_FIELDS, b"\n" + block))
            found.update(re.findall(_IN_JSON, block) if b"{" in block else ())
        return b",%s," % b",".join(found)
