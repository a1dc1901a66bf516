"""What qmaster says of a hook's own job."""

from __future__ import annotations

import time
from collections.abc import Iterable

from sgetools.gridengine.job_details import JobDetails, fetch_many_details
from sgetools.gridengine.task_key import TaskKey
from sgetools.home.installation import read_installation
from sgetools.hooks.context import HookContext

# Open Cluster Scheduler answers from a copy of its data, which by default may be a second behind.
_CATCHES_UP_WITHIN, _ASK_EVERY = 3, 0.5


def fetch_with_own(context: HookContext, timeout: float, others: Iterable[int] = ()) -> dict[int, JobDetails]:
    """Return this job and these others. An answer from before this task's start is asked for again, for a while."""
    spool, cell = context.spool, read_installation(context.home).cell
    job_ids, give_up = sorted({spool.job_id, *others}), time.monotonic() + min(timeout / 2, _CATCHES_UP_WITHIN)
    while True:
        jobs = fetch_many_details(cell, job_ids, timeout)
        if is_running(jobs, spool.task) or time.monotonic() >= give_up:
            return jobs
        time.sleep(_ASK_EVERY)


def is_running(jobs: dict[int, JobDetails], key: TaskKey) -> bool:
    task = jobs[key.job_id].tasks.get(key.number) if key.job_id in jobs else None
    return bool(task and task.start_time and not task.is_finished)
