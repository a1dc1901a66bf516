"""One finished run of one task."""

from __future__ import annotations

from typing import NamedTuple

from sgetools.diagnosis.accounted import record_from
from sgetools.diagnosis.peaks import highest
from sgetools.diagnosis.record import Record
from sgetools.diagnosis.verdict import COMPLETED, Outcome
from sgetools.gridengine.accounting import Entry
from sgetools.gridengine.failures import EXIT_TO_REQUEUE


class Attempt(NamedTuple):
    entry: Entry
    """From accounting, or else made up from the record."""
    outcome: Outcome = COMPLETED
    settled: Record | None = None
    """None where accounting alone decides. Most attempts are only counted, and never need their record."""
    path: str = ""
    """Its abort-reason file."""
    is_accounted: bool = True

    @classmethod
    def of(cls, record: Record, entry: Entry | None = None, path: str = "") -> Attempt:
        if not entry:
            return cls(_entry_for(record), record.outcome, record, path, is_accounted=False)
        # A rescheduled attempt's times and exit status are only in its file.
        timed = entry._replace(
            submission_time=entry.submission_time or record.submission_time or 0,
            start_time=entry.start_time or record.start_time or 0,
            end_time=entry.end_time or record.end_time or 0,
        )
        if not entry.end_time:
            timed = timed._replace(wallclock=record.wallclock or 0, exit_status=record.exit_status or 0)
        return cls(timed, record.outcome, record, path)

    @property
    def record(self) -> Record:
        return self.settled or record_from(self.entry)

    @property
    def peak_vmem(self) -> float:
        """As its record has it, and 0 if unknown."""
        if self.settled or self.is_abort:
            return self.record.peak_vmem or 0
        return highest(self.entry.max_vmem, self.entry.max_rss)

    @property
    def is_abort(self) -> bool:
        return self.outcome.reason != "completed"

    @property
    def was_dispatched(self) -> bool:
        """False for what only qmaster knows of: a deletion while it waited, or an error that is not yet accounted."""
        return self.is_accounted or bool(self.path)

    @property
    def was_sent_back(self) -> bool:
        """Whether it ran and then went back to the queue, on an order or by its own exit status."""
        reason = self.outcome.reason
        return reason == "rescheduled" or (reason == "exit_status" and self.entry.exit_status == EXIT_TO_REQUEUE)

    @property
    def may_run_again(self) -> bool:
        return self.entry.requeued or self.was_sent_back or self.outcome.reason == "start_failed"


def _entry_for(record: Record) -> Entry:
    return Entry(
        job_id=record.job_id,
        task_id=record.task_id or 0,
        pe_task="",
        name=record.job_name or "",
        owner=record.owner or "",
        project="",
        queue=record.queue or "",
        host=record.host or "",
        submission_time=record.submission_time or 0,
        start_time=record.start_time or 0,
        end_time=record.end_time or 0,
        failed=record.failed or 0,
        exit_status=record.exit_status or 0,
        wallclock=record.wallclock or 0,
        cpu=record.cpu or 0,
        max_rss=record.peak_rss or 0,
        max_vmem=record.peak_vmem or 0,
        slots=record.slots or 1,
        pe="",
        category="",
        reservation=record.reservation or 0,
        deleted_by="",
    )
