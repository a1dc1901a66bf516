"""Everything that is known of one job, gathered once for `why`, `job` and `tasks`."""

from __future__ import annotations

from functools import cached_property

from sgetools.diagnosis.accounted import deleted_while_pending
from sgetools.diagnosis.lookup import find_records
from sgetools.diagnosis.record import Record
from sgetools.gridengine.accounting import Entry
from sgetools.gridengine.accounting_search import Lineage, entries_of
from sgetools.gridengine.job_list import ListedJob
from sgetools.gridengine.reporting import JobEvent, job_events, logged_events
from sgetools.views.attempts import Finished, reconcile
from sgetools.views.sources import Sources

_SLACK = 120


class Story:
    def __init__(self, sources: Sources, job_id: int) -> None:
        self.sources, self.job_id = sources, job_id
        # The queue first: a job that ends meanwhile is then seen twice rather than not at all.
        self.details = sources.qmaster.details([job_id]).get(job_id)
        owners_jobs = sources.qmaster.jobs([self.details.owner]) if self.details else []
        self.listed = [line for line in owners_jobs if line.job_id == job_id]
        live = self.details
        self._lineage = Lineage(live.owner, live.submission_time, bool(live.task_range)) if live else Lineage()
        self.entries: list[Entry] = entries_of(sources.accounting, job_id, self._lineage)
        self.records = self._own_records()

    def _own_records(self) -> list[Record]:
        """Without those of an older job with this number. If the newest record is no entry's, it is a newer job's."""
        store = self.sources.store
        records = find_records(store, self.job_id, None, self.sources.problems) if store else []
        if not records:
            return []
        newest = records[-1]
        last = self.entries[-1] if self.entries else None
        if last and not self.details and not last.requeued and newest.get("submission_time", 0) > last.time + _SLACK:
            self.entries = []
        if self.entries or self.details:
            return [record for record in records if record["end_time"] >= self._lineage.earliest]
        since = newest.get("submission_time", 0) - _SLACK
        kept: list[Record] = []
        for record in reversed(records):
            if record["end_time"] < since:
                break
            kept.append(record)
            since = min(since, record.get("submission_time", since + _SLACK) - _SLACK)
        return kept[::-1]

    @cached_property
    def events(self) -> list[JobEvent]:
        sources = self.sources
        events = job_events(sources.reporting, self.job_id, self._lineage.earliest)
        if sources.qmaster_spool and not any(event.is_deletion for event in events):
            events += [e for e in logged_events(sources.qmaster_spool, self.job_id) if e.time >= self._lineage.earliest]
        return sorted(events, key=lambda event: event.time)

    @cached_property
    def finished(self) -> dict[int, list[Finished]]:
        all_is_well = (
            (self.entries or self.details) and not self.records and not (self.details and self.details.task_range)
        )
        all_is_well = all_is_well and not any(e.failed or e.task_id or e.was_forced for e in self.entries)
        events = [] if all_is_well else self.events
        finished = reconcile(self.entries, self.records, events)
        for event in events:
            task = event.task_id or 1
            if event.is_deletion and task not in finished and task not in self.in_queue and task not in self._sent:
                finished[task] = [Finished(deleted_while_pending(event), None)]
        return finished

    @cached_property
    def _sent(self) -> set[int]:
        return {event.task_id or 1 for event in self.events if event.event == "sent"}

    @cached_property
    def in_queue(self) -> dict[int, ListedJob]:
        return {task: row for row in self.listed for task in row.task_numbers()}

    @property
    def is_array(self) -> bool:
        if self.details:
            return self.details.task_range is not None
        return any("task_id" in attempts[-1].answer for attempts in self.finished.values())

    def task_numbers(self) -> list[int]:
        declared = (self.details.task_range or [1]) if self.details else ()
        return sorted({*declared, *self.finished, *self.in_queue})
