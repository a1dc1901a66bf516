"""`sgetools tasks` as data: one row for each task of a job, by its latest attempt."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from sgetools.diagnosis.record import Record
from sgetools.progress import read_progress
from sgetools.views.outcomes import label_of
from sgetools.views.rows import Row, matches_any
from sgetools.views.story import Story
from sgetools.views.why import explain

_COPIED = ("limit", "exit_status", "queue", "host", "start_time", "end_time", "wallclock", "cpu", "message")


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


def list_tasks(story: Story, wanted: TaskFilter) -> list[Row]:
    by_task = groupby(explain(story), key=lambda answer: answer.get("task_id", 1))
    return [row for task, attempts in by_task if wanted.passes(row := _row(story, task, list(attempts)))]


def _row(story: Story, task: int, attempts: list[Record]) -> Row:
    last, details = attempts[-1], story.details
    is_unaccounted = last["reason"] == "unknown" and "end_time" not in last
    state = last.get("state") or (
        "completed" if last["reason"] == "completed" else "unknown" if is_unaccounted else "failed"
    )
    progress = read_progress(details.context, last.get("task_id")) if details and state == "running" else None
    return {
        "job_id": story.job_id,
        "task_id": task,
        "name": f"{last.get('job_name', '')}.{task}",
        "state": state,
        "reason": last["reason"],
        "diagnosis": label_of(last) if state in ("failed", "error") else None,
        "percent": progress.percent if progress else None,
        "attempts": sum(attempt["reason"] != "pending" for attempt in attempts),
        "memory": last.get("peak_vmem"),
        **{key: last.get(key) for key in _COPIED},
    }
