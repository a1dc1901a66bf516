"""Reading accounting forwards, with a count of what could not be read."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator

from sgetools.gridengine.accounting import Entry, is_comment, parse_entry
from sgetools.gridengine.journal import Span
from sgetools.text import encode
from sgetools.views.sources import Sources


class Reader:
    def __init__(self) -> None:
        self.skipped = 0

    def entries(self, lines: Iterable[bytes]) -> Iterator[Entry]:
        for line in lines:
            if entry := parse_entry(line):
                yield entry
            elif not is_comment(line):
                self.skipped += 1


def note_skipped(sources: Sources, count: int) -> None:
    if count:
        sources.note(f"skipped {count} accounting record{'s' * (count > 1)} that could not be read.")


def read_entries(sources: Sources, spans: list[Span], owners: Collection[str] = ()) -> Iterator[Entry]:
    """Oldest first. With `owners`, most lines of other users are not even parsed."""
    reader, needles = Reader(), [encode(owner) for owner in owners if owner.isascii()]
    done, total = 0, sum(span.end - span.start for span in spans)
    for span in spans:
        for block in sources.accounting.blocks(span):
            lines = block.split(b"\n")
            if needles and len(needles) == len(owners):
                lines = [line for line in lines if any(needle in line for needle in needles) or line.count(b":") < 42]
            yield from reader.entries(lines)
            done += len(block)
            sources.progress(min(done, total), total)
    note_skipped(sources, reader.skipped)
