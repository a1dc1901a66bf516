"""`sgetools tasks` as data: one row for each task of a job, by its latest attempt."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sgetools.gridengine.values import whole
from sgetools.history.job import Job, Task
from sgetools.system.text import printable
from sgetools.views.rows import Row, matches_any
from sgetools.views.why import latest_record


class TaskFilter(NamedTuple):
    ranges: Sequence[range] = ()
    states: Sequence[str] = ()
    names: Sequence[str] = ()
    exit_statuses: Sequence[int] = ()
    reasons: Sequence[str] = ()

    def passes(self, row: Row) -> bool:
        return (
            (not self.ranges or any(row["task_id"] in tasks for tasks in self.ranges))
            and (not self.states or row["state"] in self.states)
            and (not self.names or matches_any([row["name"], row["name"].rpartition(".")[0]], self.names))
            and (not self.exit_statuses or row["exit_status"] in self.exit_statuses)
            and (not self.reasons or row["reason"] in self.reasons or row["limit"] in self.reasons)
        )


def list_tasks(job: Job, wanted: TaskFilter) -> list[Row]:
    return list(each_task(job, wanted))


def each_task(job: Job, wanted: TaskFilter) -> Iterator[Row]:
    rows = (_row(job, task) for task in job.tasks() if not wanted.states or task.state in wanted.states)
    return filter(wanted.passes, rows) if any(wanted) else rows


def _row(job: Job, task: Task) -> Row:
    record = latest_record(job, task)
    progress = job.progress_of(task) if task.state == "running" else None
    has_stopped = task.attempts and (task.state == "error" or not task.line)
    return {
        "job_id": job.job_id,
        "task_id": task.key.number,
        "name": f"{printable(record.job_name or '')}.{task.key.number}",
        "state": task.state,
        "reason": record.reason,
        "diagnosis": record.outcome.label if has_stopped and task.attempts[-1].is_abort else None,
        "percent": progress.percent if progress else None,
        "attempts": len(task.attempts) + (task.state in ("running", "suspended")),
        "memory": record.peak_vmem,
        "limit": record.verdict.limit,
        "exit_status": record.exit_status,
        "queue": record.queue and printable(record.queue),
        "host": record.host and printable(record.host),
        "start_time": record.start_time,
        "end_time": record.end_time,
        "wallclock": record.wallclock,
        "cpu": record.cpu and whole(record.cpu),
        "message": printable(record.verdict.message),
    }
