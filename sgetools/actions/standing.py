"""Where each task of a job stands, for whoever must act on that."""

from __future__ import annotations

import re

from sgetools.diagnosis.verdict import INFERRED
from sgetools.gridengine.failures import is_about_a_path
from sgetools.gridengine.job_details import TaskDetails
from sgetools.gridengine.values import parse_number
from sgetools.history.job import Job, Task
from sgetools.history.kept import read_submission
from sgetools.history.one_job import UnknownJob, find_job
from sgetools.history.sources import Sources
from sgetools.records.reruns import CONTEXT_KEY

COMPLETED, FAILED, QUEUED = "completed", "failed", "queued"
LEAVING = "leaving"
"""It has ended, and its epilog may yet send it back."""
UNDECIDED = "undecided"
"""It has left the queue or is in error, and nothing says yet whether it ran. After `accounting_delay`, it did not."""
_USUAL_FLUSH_TIME, _FLUSH_SLACK = "15", 5


def standing_of(job: Job, task: Task) -> str:
    if task.state == "error":
        last, number = task.attempts[-1], task.key.number
        errors = job.details.tasks.get(number, TaskDetails()).errors if job.details else ()
        if errors and is_about_a_path(errors[-1]) and not last.is_abort:  # It removed its directory, and succeeded.
            return COMPLETED
        return UNDECIDED if not last.was_dispatched and last.record.verdict.confidence == INFERRED else FAILED
    if task.line:
        return QUEUED
    if task.key.number in job.leaving:
        return LEAVING
    return {"completed": COMPLETED, "failed": FAILED}.get(task.state, UNDECIDED)


def read_whole_job(sources: Sources, job_id: int, task: int | None = None) -> Job:
    """Return a job with the tasks too that only its kept submission knows of, since they never started."""
    job = find_job(sources, job_id, task)
    submission = read_submission(sources, job) if job.is_array and not (job.expected or task) else None
    # Of a rerun's range, only its link says which tasks are its own.
    return job._replace(expected=submission.task_range) if submission and CONTEXT_KEY not in submission.context else job


def read_if_known(sources: Sources, job_id: int, task: int | None = None) -> Job | None:
    try:
        return read_whole_job(sources, job_id, task)
    except UnknownJob:
        return None


def accounting_delay(sources: Sources) -> float:
    """Return the seconds within which a task that has left the queue is in accounting, if it ran."""
    times = dict(re.findall(r"(\w*flush_time)=([\d:]+)", sources.qmaster.configuration().get("reporting_params", "")))
    return parse_number(times.get("accounting_flush_time", times.get("flush_time", _USUAL_FLUSH_TIME))) + _FLUSH_SLACK
