"""What has happened to a job, in order."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from sgetools.gridengine.reporting import DELETED
from sgetools.history.attempt import Attempt
from sgetools.history.job import Job
from sgetools.system.text import printable

_MOST_LINES = 200
_NEWS = (DELETED, "suspended", "unsuspended", "held", "released", "error", "restart", "migrate")


class _Line(NamedTuple):
    time: float
    task_id: int | None
    event: str
    detail: str | Attempt = ""
    attempt: int | None = None
    """Its number, for a task that has had more than one."""


def activity_of(job: Job, submitted: float | None) -> dict[str, Any]:
    """Return the job's starts and ends, with what the job log adds where the site keeps one."""
    lines = [_Line(submitted or 0, None, "submitted"), *_starts_and_ends(job)]
    for event in job.events:
        if event.event in _NEWS and (not job.only_task or event.task_id in (0, job.only_task)):
            lines.append(_Line(event.time, event.task_id or None, event.event, f"{event.message} ({event.user})"))
    known = sorted((line for line in lines if line.time), key=lambda line: int(line.time))
    shown = known if len(known) <= _MOST_LINES + 1 else [known[0], *known[-_MOST_LINES:]]
    return {
        "activity": [line._asdict() | {"detail": _in_words(line.detail)} for line in shown],
        "activity_left_out": len(known) - len(shown),
    }


def _in_words(detail: str | Attempt) -> str:
    return printable(detail if isinstance(detail, str) else detail.record.verdict.message)


def _starts_and_ends(job: Job) -> Iterator[_Line]:
    """Return each task's in the order of its attempts, which two clocks or a late kill would otherwise upset."""
    running = {next(line.task_numbers()): line for line in job.listed if line.has_started}
    for task in sorted({*job.ended, *running}):
        attempts, task_id, latest = job.ended.get(task, ()), task if job.is_array else None, 0
        is_numbered, lines = len(attempts) + (task in running) > 1, []
        for number, attempt in enumerate(attempts, 1):
            entry, which = attempt.entry, number if is_numbered else None
            lines.append(_Line(entry.start_time, task_id, "started", f"on {entry.queue}@{entry.host}", which))
            lines.append(_Line(entry.end_time, task_id, "ended", attempt, which))
        if now := running.get(task):
            which = len(attempts) + 1 if is_numbered else None
            lines.append(_Line(now.start_time, task_id, "started", f"on {now.queue}@{now.host}", which))
        for line in (line for line in lines if line.time):
            yield line._replace(time=(latest := max(latest, int(line.time))))
