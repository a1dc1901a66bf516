"""Files that qmaster only appends to, such as accounting and reporting, with their rotated and compressed predecessors.

They grow to gigabytes, so they are read in blocks of whole lines, and only as far back in time as a question needs.
"""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from importlib import import_module
from io import BufferedIOBase
from itertools import chain
from typing import NamedTuple, TypeVar

T = TypeVar("T")

BLOCK = 1 << 20
PIECE = 4 * BLOCK
"""So much of a file has one entry in the cache."""
_READ = 1 << 16
_PROBE = 1 << 14
_PROBES = 64
# Records are written in about the order of their times.
DISORDER = 3600
# The standard library's module for each suffix. The last is there from Python 3.14 on.
_DECOMPRESSORS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": "compression.zstd"}
_ROTATED = re.compile(rf"([-.][-.\d]+)?({'|'.join(map(re.escape, _DECOMPRESSORS))})?")


class Span(NamedTuple):
    """The lines of a file that begin from `start` up to `end`. A compressed file is always one span."""

    path: str
    start: int
    end: int


def with_rotations(paths: Iterable[str]) -> list[str]:
    """Return the files and their rotations, each once."""
    found = (
        name for path in paths for name in glob.glob(glob.escape(path) + "*") if _ROTATED.fullmatch(name[len(path) :])
    )
    return list(dict.fromkeys(map(os.path.realpath, found)))


def read_blocks(span: Span) -> Iterator[bytes]:
    """Return a span in blocks of whole lines. A line longer than BLOCK comes in pieces, which are no records."""
    with _open(span.path) as file:
        if span.start:
            file.seek(span.start - 1)
            file.readline(BLOCK)
        left: float = float("inf") if is_compressed(span.path) else span.end - file.tell()
        # read1 gives less at a time, but loses nothing that comes before the damage in a compressed file.
        read = file.read1 if is_compressed(span.path) else file.read
        while left > 0 and (block := read(int(min(_READ, left)))):
            if not block.endswith(b"\n"):
                block += file.readline(BLOCK)
            left -= len(block)
            yield block


def pieces_of(span: Span) -> list[Span]:
    """They begin at the same places whatever the span, so that the cache serves any."""
    if is_compressed(span.path):
        return [span]
    starts = range(span.start - span.start % PIECE, span.end, PIECE)
    return [Span(span.path, max(start, span.start), min(start + PIECE, span.end)) for start in starts]


def is_compressed(path: str) -> bool:
    return path.endswith(tuple(_DECOMPRESSORS))


def _open(path: str) -> BufferedIOBase:
    if not is_compressed(path):
        return open(path, "rb")
    try:
        file: BufferedIOBase = import_module(_DECOMPRESSORS[os.path.splitext(path)[1]]).open(path, "rb")
    except ImportError:
        raise OSError("this Python cannot decompress it, so decompress it or use gzip") from None
    return file


class Journal:
    def __init__(self, paths: Iterable[str], time_of: Callable[[bytes], float], problems: list[str]) -> None:
        """`time_of` gives a line's time, or 0. A file that cannot be read to its end is named in `problems`."""
        self._paths = with_rotations(paths)
        self._time_of = time_of
        self._problems = problems

    @cached_property
    def files(self) -> list[tuple[float, str]]:
        """Each file with the time of its first line, oldest first. Names and mtimes do not survive copying."""
        files, heads = [], set()
        for path in sorted(self._paths, key=is_compressed):
            head = self._head_of(path)
            # A compressed file that begins like another is its copy, as while logrotate is at work.
            if head and not (is_compressed(path) and head in heads):
                heads.add(head)
                files.append((self._time_at(path, 0) or os.path.getmtime(path), path))
        return sorted(files)

    def _head_of(self, path: str) -> bytes:
        """Return the file's first bytes. Empty for a file of no use, which is then named."""
        head = b""
        for block in self.blocks(Span(path, 0, _PROBE)):
            if len(head := head + block) >= _PROBE:
                break
        if b"\n" not in head and head.count(b"\r") > 1:
            self._problems.append(f"skipped {path}: its lines end in CR alone. Convert it with mac2unix.")
            return b""
        return head[:_PROBE]

    def blocks(self, span: Span) -> Iterator[bytes]:
        try:
            yield from read_blocks(span)
        except Exception as error:  # Each decompressor has errors of its own.
            if (problem := f"cannot read all of {span.path}: {error}") not in self._problems:
                self._problems.append(problem)

    def spans_since(self, since: float) -> list[Span]:
        """Return the spans that hold every line from `since` on, and a few before, oldest first."""
        since -= DISORDER
        next_begins = [*(begins for begins, _ in self.files[1:]), float("inf")]
        paths = [
            path for (_, path), ends in zip(self.files, next_begins) if ends >= since or self._outlasts(path, since)
        ]
        return [Span(path, self._offset_of(path, since), os.path.getsize(path)) for path in paths]

    def spans_between(self, since: float, later: list[Span]) -> list[Span]:
        """Return the spans from `since` on that come before those that were already read."""
        read_from = {span.path: span.start for span in later}
        spans = (span._replace(end=read_from.get(span.path, span.end)) for span in self.spans_since(since))
        return [span for span in spans if span.start < span.end]

    def search_backwards(
        self,
        number: int,
        patterns: Iterable[bytes],
        parse: Callable[[bytes, list[bytes]], Iterable[T]],
        time_if_without: Callable[[Span], float | None] = lambda piece: None,
    ) -> Iterator[tuple[float, list[T]]]:
        """For each part, newest first: the time at its start, and what `parse` makes of its lines that match.

        `parse` gets each block with its lines, the newest block first. Each pattern has a `%d` for the number, which is
        looked for first because that is ten times faster. `time_if_without` can rule out all but the newest pieces.
        """
        digits = b"%d" % number
        compiled = [re.compile(pattern % number) for pattern in patterns]
        searched = 0
        for begins, piece in self._pieces_backwards():
            if searched >= PIECE and (time := time_if_without(piece)) is not None:
                yield time if piece.start else begins, []
                continue
            path, searched = piece.path, searched + piece.end - piece.start
            for start in reversed([0] if is_compressed(path) else range(piece.start, piece.end, BLOCK)):
                blocks = (
                    each for each in self.blocks(Span(path, start, min(start + BLOCK, piece.end))) if digits in each
                )
                matches = [(block, lines) for block in blocks if (lines := matching_lines(block, compiled))]
                found = [list(parse(block, lines)) for block, lines in reversed(matches)]
                yield self._time_at(path, start) if start else begins, list(chain.from_iterable(reversed(found)))

    def _pieces_backwards(self) -> Iterator[tuple[float, Span]]:
        """Return each with the time at which its file begins."""
        for begins, path in reversed(self.files):
            yield from ((begins, piece) for piece in reversed(pieces_of(Span(path, 0, os.path.getsize(path)))))

    @cached_property
    def latest_time(self) -> float:
        """The time of its last lines, or 0. For a compressed file, when it begins."""
        begins, path = self.files[-1] if self.files else (0, "")
        if not path or is_compressed(path):
            return begins
        size = os.path.getsize(path)
        last = b"".join(self.blocks(Span(path, max(0, size - _PROBE), size)))
        return max(map(self._time_of, last.split(b"\n")[-9:]))

    def time_at(self, span: Span) -> float:
        return self._time_at(span.path, span.start)

    def _outlasts(self, path: str, since: float) -> bool:
        """Return whether a file has lines from `since` on. Files that the user names may overlap in time."""
        if is_compressed(path):
            return os.path.getmtime(path) >= since
        return self._time_at(path, max(0, os.path.getsize(path) - _PROBE)) >= since

    def _offset_of(self, path: str, since: float) -> int:
        low, high = 0, 0 if is_compressed(path) or since <= 0 else os.path.getsize(path)
        while high - low > BLOCK:
            # Not a bisection: the first late probe decides, so that a file put together out of order loses nothing.
            step = (high - low) // _PROBES
            late = next((at for at in range(low, high, step) if self._time_at(path, at) >= since), high)
            low, high = max(low, late - step), late
        return low

    def _time_at(self, path: str, offset: int) -> float:
        """Return the latest time among a few lines there, since single records can be late or have no time."""
        try:
            with _open(path) as file:
                file.seek(offset)
                lines = file.read(_PROBE).split(b"\n")
        except Exception:  # `blocks` names it.
            return 0
        return max(map(self._time_of, lines[1 if offset else 0 :][:8]), default=0)


def matching_lines(block: bytes, patterns: list[re.Pattern[bytes]]) -> list[bytes]:
    starts = {block.rfind(b"\n", 0, match.start()) + 1 for pattern in patterns for match in pattern.finditer(block)}
    return [block[start : block.find(b"\n", start) + 1 or None] for start in sorted(starts)]
