"""`sgetools job` as data: one job in depth. Others than its owner and the managers get its row and its reasons."""

from __future__ import annotations

from typing import Any

from sgetools.diagnosis.record import Record
from sgetools.views.job_in_depth import InDepth
from sgetools.views.job_rows import JobSummary, as_entry
from sgetools.views.outcomes import COMPLETED, outcome_of
from sgetools.views.rows import Row
from sgetools.views.story import Story
from sgetools.views.why import UnknownJob, explain


def describe_job(story: Story, task_id: int | None = None) -> dict[str, Any]:
    """The parts that are about one attempt are empty for a whole array."""
    answers = explain(story, task_id)
    task = task_id or (None if story.is_array else 1)
    row = _row(story, task, answers)
    view = row | {"task_id": task if story.is_array else None, "attempts": answers}
    view["is_restricted"] = not story.sources.may_see_all_of(row["owner"])
    return view if view["is_restricted"] else view | InDepth(story, task, row, answers).parts()


def _row(story: Story, task: int | None, answers: list[Record]) -> Row:
    summary = JobSummary(story.job_id)
    for entry in story.entries:
        if entry.pe_task and task in (None, entry.task_id or 1):
            summary.add(entry, COMPLETED)
    attempts = (
        attempt for number, attempts in story.finished.items() if task in (None, number) for attempt in attempts
    )
    for answer, own in sorted(attempts, key=lambda attempt: attempt.answer.get("end_time", 0)):
        # A rescheduled attempt's times are only in its record.
        entry_times = {key: answer.get(key, 0) for key in ("submission_time", "start_time")}
        summary.add(own._replace(**entry_times) if own else as_entry(answer), outcome_of(answer))
    listed = story.listed
    if task:
        line = story.in_queue.get(task)
        listed = [line._replace(tasks=[range(task, task + 1)] if line.tasks else [])] if line else []
    if not (summary.last or listed):  # Between the queue and accounting.
        raise UnknownJob(f"job {story.job_id}: {answers[-1]['message']}")
    return summary.row(listed, story.details if listed else None)
