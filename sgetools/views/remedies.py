"""What to do about an attempt: its advice, held against what the cell allows, and the lines that its cause rests on."""

from __future__ import annotations

from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from sgetools.diagnosis.advice import advise, is_retryable
from sgetools.diagnosis.output import lines_shown
from sgetools.diagnosis.record import Record
from sgetools.diagnosis.suggestion import Fit, Suggestion, suggest
from sgetools.history.attempt import Attempt
from sgetools.history.sources import Sources
from sgetools.system.files import read_range
from sgetools.system.text import decode, printable

if TYPE_CHECKING:
    from sgetools.views.room import Cluster, Requests

_MOST_ALIKE_WITH_LINES = 20
_AROUND_BYTES = 8 << 10


class Remedy(NamedTuple):
    advice: str = ""
    suggestion: dict[str, int] = {}
    """Empty unless these requests are all that has to change."""
    retryable: bool = False
    lines: tuple[str, ...] = ()


class Remedies:
    """The remedies for attempts. qmaster is asked about the cell once, and only if one of them reached a limit."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._fits: dict[object, Fit] = {}
        self._shown: Counter[object] = Counter()

    def for_attempt(self, attempt: Attempt, *, is_in_error: bool = False) -> Remedy:
        if not (attempt.is_abort or attempt.settled):
            return Remedy()
        record, site = attempt.record, self._sources.site_words
        suggested = self.suggestion_for(attempt)
        return Remedy(
            advise(record, site, suggested, is_in_error=is_in_error),
            _complete(suggested),
            is_retryable(record, site),
            self._lines(record),
        )

    def suggestion_for(self, attempt: Attempt) -> Suggestion:
        return suggest(attempt.record, lambda requests: self._fit(attempt, requests))

    def may_be_mended(self, attempt: Attempt) -> bool:
        """Return whether it is retryable or has a suggestion."""
        return is_retryable(attempt.record, self._sources.site_words) or bool(_complete(self.suggestion_for(attempt)))

    @cached_property
    def cluster(self) -> Cluster:
        from sgetools.views.room import Cluster  # It brings the whole JSV along.

        return Cluster(self._sources)

    def _fit(self, attempt: Attempt, requests: Requests) -> Fit:
        from sgetools.views.room import Room

        entry = attempt.entry
        if not attempt.is_accounted:
            # Nothing says yet whether it named its queue.
            entry = entry._replace(category=f"-q {entry.queue} -l {attempt.record.limits or 'slots=1'}")
        key = (
            entry.owner,
            entry.name,
            entry.project,
            entry.queue,
            entry.category,
            entry.slots,
            *requests.items(),
        )
        if key not in self._fits:
            self._fits[key] = Room(self.cluster, entry, entry.slots)(requests)
        return self._fits[key]

    def _lines(self, record: Record) -> tuple[str, ...]:
        """Return them to the job's owner alone, whose own process reads them."""
        if not (record.output_file and self._sources.caller == record.owner):
            return ()
        kind = record.job_id, record.outcome, record.verdict.signature
        self._shown[kind] += 1
        if self._shown[kind] > _MOST_ALIKE_WITH_LINES:
            return ()
        offset = int(record.output_offset or 0)
        start = max(0, offset - _AROUND_BYTES)
        try:
            data = read_range(record.output_file, start, 2 * _AROUND_BYTES)
        except OSError:
            return ()
        position, table = len(decode(data[: offset - start])), self._sources.site_words.additions.table
        return tuple(map(printable, lines_shown(decode(data), position, record.verdict.signature or "", table)))


def _complete(suggested: Suggestion) -> dict[str, int]:
    return {} if suggested.other_queue else suggested.requests
