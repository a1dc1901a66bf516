"""Telling apart the jobs that had one number. Numbers wrap at 9,999,999, and start again when a cell is set up anew.

Every fact shows that its job existed from some submission time to some later time. Facts whose times overlap are one
job's, unless their owners differ, or a task that had ended for good runs again. Submission times alone do not tell:
rescheduling one task resets that time for the whole job.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from sgetools.gridengine.accounting import CLOCK_SLACK
from sgetools.gridengine.accounting_search import OPEN_PAST
from sgetools.gridengine.failures import HELD_IN_ERROR
from sgetools.gridengine.reporting import DELETED
from sgetools.history.facts import Facts


class _Sighting(NamedTuple):
    begins: float
    ends: float
    source: str
    """The field of Facts that it is from, and then its place there."""
    place: int
    owner: str
    is_array: bool | None
    slack: float = 0
    """How long after the job's other facts it may begin."""
    lag: float = 0
    """How long after `ends` it may really have ended."""
    task: int = 0
    submitted: int = 0
    started: float = 0
    """Set for a run of `task`, which cannot follow that task's final one."""
    is_final: bool = False
    may_reset_submission: bool = False


class _Lineage:
    def __init__(self) -> None:
        self.owner = ""
        self.is_array: bool | None = None
        self.latest = 0.0
        self.places: dict[str, list[int]] = defaultdict(list)
        self._finals: dict[int, _Sighting] = {}
        self._sent_back: set[int] = set()

    def fits(self, seen: _Sighting) -> bool:
        if (self.owner and seen.owner and self.owner != seen.owner) or {self.is_array, seen.is_array} == {True, False}:
            return False
        final = self._finals.get(seen.task) if seen.started else None
        if final and (seen.submitted != final.submitted if seen.submitted else seen.started > final.ends):
            return False
        return seen.begins <= self.latest + max(seen.slack, CLOCK_SLACK if self._sent_back else 0)

    def add(self, seen: _Sighting) -> None:
        self.owner = self.owner or seen.owner
        self.is_array = seen.is_array if self.is_array is None else self.is_array
        self.latest = max(self.latest, seen.ends + seen.lag)
        self.places[seen.source].append(seen.place)
        if seen.is_final:
            self._finals[seen.task] = seen
            self._sent_back.discard(seen.task)
        elif seen.may_reset_submission and seen.task not in self._finals:
            self._sent_back.add(seen.task)


def split(facts: Facts) -> list[Facts]:
    """Return the facts of each job that had the number, oldest first."""
    if _is_plainly_one(facts):
        return [facts]
    lineages: list[_Lineage] = []
    for seen in sorted((*_of_entries(facts), *_of_files(facts), *_of_events(facts), *_of_queue(facts)), key=_order):
        # Two owners' jobs can overlap in files that were put together, or where a clock was set back.
        lineage = next((each for each in lineages[:-3:-1] if each.fits(seen)), None)
        if not lineage:
            lineages.append(lineage := _Lineage())
        lineage.add(seen)
    if len(lineages) < 2:
        return [facts] * len(lineages)
    return [_part(facts, each) for each in sorted(lineages, key=lambda each: ("listed" in each.places, each.latest))]


def _is_plainly_one(facts: Facts) -> bool:
    """Return whether every fact names one submission. For a large array that is much quicker to see."""
    marks = {(int(entry.submission_time), entry.owner, bool(entry.task_id)) for entry in facts.entries}
    if len(marks) != 1 or (facts.listed and not facts.details):
        return False
    ((submitted, owner, is_array),) = marks
    records, details = [file.record for file in facts.files], facts.details
    marks |= {(record.submission_time or 0, record.owner or "", bool(record.task_id)) for record in records}
    marks |= {(int(details.submission_time), details.owner, details.task_range is not None)} if details else set()
    are_its_own = all((int(event.submission_time), event.owner) == (submitted, owner) for event in facts.events)
    return bool(submitted and is_array and are_its_own and len(marks) == 1)


def _order(seen: _Sighting) -> tuple[int, float]:
    """Files have whole seconds, and some accounting has fractions."""
    return int(seen.begins), seen.ends


def _part(facts: Facts, lineage: _Lineage) -> Facts:
    own: dict[str, Any] = {
        source: [getattr(facts, source)[place] for place in sorted(lineage.places[source])]
        for source in ("entries", "files", "events")
    }
    return facts._replace(**own) if "listed" in lineage.places else facts._replace(**own, listed=(), details=None)


def _of_entries(facts: Facts) -> Iterator[_Sighting]:
    before = 0.0
    for place, entry in enumerate(facts.entries):
        following = facts.entries[place + 1].end_time if place + 1 < len(facts.entries) else 0
        ends = entry.end_time or min(entry.written_by, following or math.inf)
        begins = entry.submission_time or max(before, entry.written_about - OPEN_PAST)
        seen = _Sighting(min(begins, ends), ends, "entries", place, entry.owner, bool(entry.task_id))
        before = entry.end_time or before
        if entry.pe_task:
            yield seen
            continue
        yield seen._replace(
            lag=entry.may_end_later_by,
            task=entry.task_id or 1,
            submitted=int(entry.submission_time),
            started=(entry.start_time or ends) if entry.submission_time or entry.requeued else 0,
            is_final=not entry.requeued,
            may_reset_submission=entry.failed not in HELD_IN_ERROR,
        )


def _of_files(facts: Facts) -> Iterator[_Sighting]:
    for place, file in enumerate(facts.files):
        record, submitted = file.record, file.record.submission_time
        # A file that was made from a line of execd's log has no owner, and does not say whether its job is an array.
        is_array = bool(record.task_id) if record.owner else None
        seen = _Sighting(submitted or file.end_time, file.end_time, "files", place, record.owner or "", is_array)
        slack = 0 if submitted else CLOCK_SLACK
        yield seen._replace(slack=slack, task=record.task.number, may_reset_submission=not record.pe_task_id)


def _of_events(facts: Facts) -> Iterator[_Sighting]:
    for place, event in enumerate(facts.events):
        is_deletion = event.event == DELETED
        # Of the events that name no submission time, only a deletion can be all that there is of a job.
        slack = 0 if event.submission_time else CLOCK_SLACK if is_deletion else math.inf
        is_array = True if is_deletion and event.task_id else None
        yield _Sighting(event.submission_time or event.time, event.time, "events", place, event.owner, is_array, slack)


def _of_queue(facts: Facts) -> Iterator[_Sighting]:
    details, listed = facts.details, facts.listed
    if details or listed:
        owner = details.owner if details else listed[0].owner
        is_array = details.task_range is not None if details else bool(listed[0].tasks)
        submitted = details.submission_time if details else max(line.submission_time for line in listed)
        seen = _Sighting(submitted, math.inf, "listed", 0, owner, is_array)
        if submitted:
            yield seen
            return
        # qstat's list has no submission time for what runs.
        first = min(listed, key=lambda line: line.start_time) if listed else None
        started, task = (first.start_time, next(first.task_numbers())) if first else (0, 0)
        before = (entry.end_time for entry in facts.entries if not entry.pe_task and entry.end_time < started)
        yield seen._replace(begins=max([started - OPEN_PAST, *before]), task=task, started=started)
