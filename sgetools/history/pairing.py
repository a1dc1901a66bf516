"""Matching one task's abort-reason files with its accounting entries."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Optional

from sgetools.gridengine.accounting import Entry
from sgetools.gridengine.failures import EXIT_TO_REQUEUE, REQUEUED
from sgetools.gridengine.host_names import short_name
from sgetools.records.lookup import ReasonFile

Pair = tuple[Optional[Entry], Optional[ReasonFile]]
# The host's clock and qmaster's each drop fractions of a second.
_SLACK = 2


def pair_up(entries: Sequence[Entry], files: Sequence[ReasonFile]) -> list[Pair]:
    """Return a pair for each attempt, oldest first. Either side may be missing.

    Those with the same times are matched first. The rest are matched in order, since an entry that qmaster wrote by
    itself has its own times or none, and a file has no start if the host was lost.
    """
    entries = [entry for entry, after in zip(entries, [*entries[1:], None]) if not _is_told_again(entry, after)]
    if not files:
        return [(entry, None) for entry in entries]
    partners = _with_the_same_times(entries, files)
    taken = set(map(id, partners.values()))
    left = [file for file in files if id(file) not in taken]
    ends = [file.end_time for file in left]
    for at, entry in enumerate(entries):
        if at not in partners and not entry.succeeded and (place := _first_that_fits(entry, left, ends)) is not None:
            partners[at] = left.pop(place)
            del ends[place]
    # A file that was made from a log line has no owner, and on a parallel job's other host it is no attempt.
    alone = deque(file for file in left if file.record.owner or not entries)
    pairs: list[Pair] = []
    for at, entry in enumerate(entries):
        started = entry.start_time or (partners[at].dispatched if at in partners else 0)
        while alone and alone[0].end_time <= started:
            pairs.append((None, alone.popleft()))
        pairs.append((entry, partners.get(at)))
    return [*pairs, *((None, file) for file in alone)]


def _is_told_again(entry: Entry, after: Entry | None) -> bool:
    """A hook sends a job over several hosts back by qmod and by its status. qmaster may account both."""
    if not (after and after.pe and after.end_time and not entry.end_time and entry.host == after.host):
        return False
    return entry.failed == after.failed == REQUEUED and after.exit_status != EXIT_TO_REQUEUE


def _with_the_same_times(entries: Sequence[Entry], files: Sequence[ReasonFile]) -> dict[int, ReasonFile]:
    by_times: dict[object, list[ReasonFile]] = defaultdict(list)
    for file in files:
        by_times[file.record.start_time, file.end_time].append(file)
    partners = {}
    for at, entry in enumerate(entries):
        alike = by_times.get((int(entry.start_time), int(entry.end_time)), [])
        if found := next((file for file in alike if _is_on_its_host(file, entry)), None):
            alike.remove(found)
            partners[at] = found
    return partners


def _first_that_fits(entry: Entry, files: list[ReasonFile], ends: list[int]) -> int | None:
    """Return the place of the first file that overlaps the entry, on its host."""
    since = (entry.start_time or entry.submission_time) - _SLACK
    for place in range(bisect_left(ends, since), len(files)):
        if _is_on_its_host(files[place], entry):
            latest = (entry.end_time or entry.written_by) + entry.may_end_later_by + _SLACK
            is_in_time = entry.was_forced or files[place].dispatched <= latest
            return place if is_in_time else None
    return None


def _is_on_its_host(file: ReasonFile, entry: Entry) -> bool:
    return not entry.host or short_name(file.record.host or "") == short_name(entry.host)
