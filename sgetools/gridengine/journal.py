"""Files that qmaster only appends to, such as accounting and reporting, with their rotated and gzipped predecessors.

They grow to gigabytes, so they are read in blocks of whole lines, and only as far back in time as a question needs.
"""

from __future__ import annotations

import glob
import gzip
import os
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from io import BufferedIOBase
from typing import NamedTuple

BLOCK = 1 << 20
_READ = 1 << 16
_PROBE = 1 << 14
_PROBES = 64
# Records are written in about the order of their times.
_DISORDER = 3600
_ROTATED = re.compile(r"([-.][-.\d]+)?(\.gz)?")
_UNREADABLE = (OSError, EOFError, zlib.error)


class Span(NamedTuple):
    """The lines of a file that begin from `start` up to `end`. A gzipped file is always one span."""

    path: str
    start: int
    end: int


def with_rotations(paths: Iterable[str]) -> list[str]:
    found = (
        name for path in paths for name in glob.glob(glob.escape(path) + "*") if _ROTATED.fullmatch(name[len(path) :])
    )
    return list(dict.fromkeys(map(os.path.realpath, found)))


def read_blocks(span: Span) -> Iterator[bytes]:
    """Forwards. A line longer than BLOCK comes in pieces, none of which is a record."""
    with _open(span.path) as file:
        if span.start:
            file.seek(span.start - 1)
            file.readline(BLOCK)
        left: float = float("inf") if is_gzipped(span.path) else span.end - file.tell()
        # read1 gives less at a time, but loses nothing that comes before the damage in a gzipped file.
        read = file.read1 if is_gzipped(span.path) else file.read
        while left > 0 and (block := read(int(min(_READ, left)))):
            if not block.endswith(b"\n"):
                block += file.readline(BLOCK)
            left -= len(block)
            yield block


def is_gzipped(path: str) -> bool:
    return path.endswith(".gz")


def _open(path: str) -> BufferedIOBase:
    return gzip.open(path, "rb") if is_gzipped(path) else open(path, "rb")


class Journal:
    def __init__(self, paths: Iterable[str], time_of: Callable[[bytes], float], problems: list[str]) -> None:
        """`time_of` gives a line's time, or 0. A file that cannot be read to its end is named in `problems`."""
        self._paths = with_rotations(paths)
        self._time_of = time_of
        self._problems = problems

    @cached_property
    def files(self) -> list[tuple[float, str]]:
        """When each begins, oldest first. Names and modification times do not survive copying."""
        return sorted((self._time_at(path, 0) or os.path.getmtime(path), path) for path in self._paths)

    def blocks(self, span: Span) -> Iterator[bytes]:
        try:
            yield from read_blocks(span)
        except _UNREADABLE as error:
            if (problem := f"cannot read all of {span.path}: {error}") not in self._problems:
                self._problems.append(problem)

    def spans_since(self, since: float) -> list[Span]:
        """Oldest first. They hold every line from `since` on, and a few before."""
        since -= _DISORDER
        next_begins = [*(begins for begins, _ in self.files[1:]), float("inf")]
        paths = [
            path for (_, path), ends in zip(self.files, next_begins) if ends >= since or self._outlasts(path, since)
        ]
        return [Span(path, self._offset_of(path, since), os.path.getsize(path)) for path in paths]

    def search_backwards(self, number: int, patterns: Iterable[bytes]) -> Iterator[tuple[float, list[bytes]]]:
        """For each block, newest first: the time at its start, and its lines that match, newest first.

        Each pattern has a `%d` for the number, which is looked for first because that is ten times faster.
        """
        digits = b"%d" % number
        compiled = [re.compile(pattern % number) for pattern in patterns]
        for begins, path in reversed(self.files):
            size = os.path.getsize(path)
            starts = [0] if is_gzipped(path) else range(0, size, BLOCK)
            for start in reversed(starts):
                lines: list[bytes] = []
                for block in self.blocks(Span(path, start, min(start + BLOCK, size))):
                    if digits in block:
                        lines += matching_lines(block, compiled)
                yield self._time_at(path, start) if start else begins, lines[::-1]

    def time_at(self, span: Span) -> float:
        return self._time_at(span.path, span.start)

    def _outlasts(self, path: str, since: float) -> bool:
        """Files that the user names may overlap in time."""
        if is_gzipped(path):
            return os.path.getmtime(path) >= since
        return self._time_at(path, max(0, os.path.getsize(path) - _PROBE)) >= since

    def _offset_of(self, path: str, since: float) -> int:
        low, high = 0, 0 if is_gzipped(path) or since <= 0 else os.path.getsize(path)
        while high - low > BLOCK:
            # Not a bisection: the first late probe decides, so that a file put together out of order loses nothing.
            step = (high - low) // _PROBES
            late = next((at for at in range(low, high, step) if self._time_at(path, at) >= since), high)
            low, high = max(low, late - step), late
        return low

    def _time_at(self, path: str, offset: int) -> float:
        """The latest time among a few lines there, since single records can be late or have no time."""
        try:
            with _open(path) as file:
                file.seek(offset)
                lines = file.read(_PROBE).split(b"\n")
        except _UNREADABLE:
            return 0
        return max(map(self._time_of, lines[1 if offset else 0 :][:8]), default=0)


def matching_lines(block: bytes, patterns: list[re.Pattern[bytes]]) -> list[bytes]:
    starts = {block.rfind(b"\n", 0, match.start()) + 1 for pattern in patterns for match in pattern.finditer(block)}
    return [block[start : block.find(b"\n", start) + 1 or None] for start in sorted(starts)]
