"""What has happened to a job, in order."""

from __future__ import annotations

from typing import Any

from sgetools.diagnosis.record import Record
from sgetools.views.rows import Row
from sgetools.views.story import Story

_MOST_ACTIVITY = 200


def activity_of(story: Story, task_id: int | None, row: Row, answers: list[Record]) -> list[dict[str, Any]]:
    """From accounting and the records, with what the job log adds where the site keeps one."""
    lines: list[tuple[Any, int | None, str, str]] = [(row["submission_time"], None, "submitted", "")]
    for answer in answers:
        task = answer.get("task_id")
        lines.append((answer.get("start_time"), task, "started", f"on {answer.get('queue')}@{answer.get('host')}"))
        if answer["reason"] not in ("running", "pending"):
            lines.append((answer.get("end_time"), task, "ended", answer.get("message", "")))
    for event in story.events:
        is_news = event.event in ("suspended", "unsuspended", "held", "released", "error", "restart", "migrate")
        if (is_news or event.is_deletion) and (not task_id or event.task_id in (0, task_id)):
            lines.append((event.time, event.task_id or None, event.event, f"{event.message} ({event.user})"))
    known = sorted((line for line in lines if line[0]), key=lambda line: (int(line[0]), line[2] == "ended"))
    shown = known if len(known) <= _MOST_ACTIVITY else [known[0], *known[-_MOST_ACTIVITY:]]
    return [dict(zip(("time", "task_id", "event", "detail"), line)) for line in shown]
