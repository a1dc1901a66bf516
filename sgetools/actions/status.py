"""`sgetools status`: a job in one of three words, for workflow managers."""

from __future__ import annotations

import contextlib
import os
import time

from sgetools.actions.standing import (
    COMPLETED,
    FAILED,
    LEAVING,
    QUEUED,
    UNDECIDED,
    accounting_delay,
    read_if_known,
    standing_of,
)
from sgetools.history.one_job import was_never_issued
from sgetools.history.sources import Sources
from sgetools.system.files import list_if_present
from sgetools.views.job_reference import JobReference

RUNNING, SUCCESS = "running", "success"
# A watcher delivers once a second what it saw of a job that is in error.
_SECOND_LOOK_AFTER = 2
_FORGET_AFTER = 7 * 86400


def job_status(sources: Sources, reference: JobReference, *, may_look_again: bool = True) -> str:
    """Return `running` also where it is too soon to say, since a workflow manager then simply asks again."""
    if _is_plainly_in_the_queue(sources, reference):
        return RUNNING
    job = read_if_known(sources, *reference)
    tasks = [(task.state, standing_of(job, task)) for task in job.tasks()] if job else [("", UNDECIDED)]
    standings = {standing for _, standing in tasks}
    if standings & {QUEUED, LEAVING}:
        return RUNNING
    if ("error", UNDECIDED) in tasks:
        if not may_look_again:
            return FAILED
        time.sleep(_SECOND_LOOK_AFTER)
        return job_status(sources.afresh(), reference, may_look_again=False)
    if sources.qmaster.is_away and (UNDECIDED in standings or (job and job.may_have_more_tasks)):
        return RUNNING
    if standings == {COMPLETED}:
        return SUCCESS
    if FAILED in standings:
        return FAILED
    sources.note(f"job {reference} is not in the queue, and not all of it is in accounting.")
    if not job and was_never_issued(sources, reference.job_id):
        return FAILED
    return FAILED if _missing_for(sources, reference) > accounting_delay(sources) else RUNNING


def _is_plainly_in_the_queue(sources: Sources, reference: JobReference) -> bool:
    """One request and no file, for what is asked most often."""
    if not (details := sources.qmaster.details([reference.job_id]).get(reference.job_id)):
        return False
    tasks = [task for number, task in details.tasks.items() if reference.task_id in (None, number)]
    is_plain_and_waits = not (details.task_range or details.tasks)
    return is_plain_and_waits or any(not (task.is_finished or task.errors) for task in tasks)


def _missing_for(sources: Sources, reference: JobReference) -> float:
    """Return the seconds since a call first found the job gone. One deleted while it waited leaves no trace."""
    directory = sources.own_state.missing
    os.makedirs(directory, exist_ok=True)
    for name in list_if_present(directory):
        with contextlib.suppress(FileNotFoundError):
            if time.time() - os.path.getmtime(f"{directory}/{name}") > _FORGET_AFTER:
                os.unlink(f"{directory}/{name}")
    os.close(os.open(path := f"{directory}/{reference}", os.O_WRONLY | os.O_CREAT, 0o600))
    return time.time() - os.path.getmtime(path)
