"""What has happened to a job, in order."""

from __future__ import annotations

from typing import Any

from sgetools.gridengine.reporting import DELETED
from sgetools.history.attempt import Attempt
from sgetools.history.job import Job
from sgetools.system.text import printable

_MOST_LINES = 200
_NEWS = (DELETED, "suspended", "unsuspended", "held", "released", "error", "restart", "migrate")


def activity_of(job: Job, submitted: float | None) -> list[dict[str, Any]]:
    """Return the job's starts and ends, with what the job log adds where the site keeps one."""
    lines: list[tuple[Any, int | None, str, str | Attempt]] = [(submitted, None, "submitted", "")]
    for attempt in (attempt for attempts in job.ended.values() for attempt in attempts):
        entry = attempt.entry
        lines.append((int(entry.start_time), entry.task_id or None, "started", f"on {entry.queue}@{entry.host}"))
        lines.append((int(entry.end_time), entry.task_id or None, "ended", attempt))
    for line in (line for line in job.listed if line.has_started):
        task = line.tasks[0].start if line.tasks else None
        lines.append((int(line.start_time), task, "started", f"on {line.queue}@{line.host}"))
    for event in job.events:
        if event.event in _NEWS and (not job.only_task or event.task_id in (0, job.only_task)):
            lines.append((event.time, event.task_id or None, event.event, f"{event.message} ({event.user})"))
    known = sorted((line for line in lines if line[0]), key=lambda line: (int(line[0]), line[2] == "ended"))
    shown = known if len(known) <= _MOST_LINES else [known[0], *known[-_MOST_LINES:]]
    return [
        {"time": time, "task_id": task, "event": event}
        | {"detail": printable(detail if isinstance(detail, str) else detail.record.verdict.message)}
        for time, task, event, detail in shown
    ]
