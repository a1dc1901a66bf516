"""Which of a tightly integrated job's tasks ended the job."""

from __future__ import annotations

from collections.abc import Iterable

from sgetools.diagnosis.record import Record
from sgetools.diagnosis.verdict import INFERRED, Verdict

MAY_FOLLOW_A_TASKS_DEATH = ("deleted", "signal", "exit_status")
"""What the master task's own host sees when a task on another host has died."""
# A task is reported to qmaster with its next load report at the latest.
_KILL_FOLLOWS = 120


def failed_task_among(records: Iterable[Record], start: float, end: float, was_killed: bool) -> Record | None:
    """Return the record of the first parallel task to die during an attempt.

    qmaster kills a job at once when a task dies of a signal. So a job that was killed long after did not die of it.
    """
    earliest = max(start, end - _KILL_FOLLOWS) if was_killed else start
    tasks = (record for record in records if record.pe_task_id and earliest <= (record.end_time or 0) <= end + 1)
    return min(tasks, key=lambda record: (record.reason == "signal", record.end_time), default=None)


def blame(task: Record) -> Verdict:
    """Return the verdict on a job that ended because this task of it died."""
    there = task.verdict
    message = f"Its parallel task on {task.host or 'another host'} died, which ended the job. There: {there.message}"
    verdict = Verdict("parallel_task_failed", there.confidence or INFERRED, message, there.evidence)
    return verdict._replace(task_host=task.host, task_reason=task.reason, cause=there.cause).with_limit_of(there)
