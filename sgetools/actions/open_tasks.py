"""Which tasks of a job are to be run again: not one that succeeded, is in the queue or was taken by a rerun."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from sgetools.actions.standing import (
    COMPLETED,
    FAILED,
    LEAVING,
    QUEUED,
    UNDECIDED,
    accounting_delay,
    read_if_known,
    read_whole_job,
    standing_of,
)
from sgetools.errors import SgetoolsError
from sgetools.history.job import Job, Task
from sgetools.history.kept import with_its_reruns
from sgetools.history.sources import Sources
from sgetools.views.job_reference import Selection

_LEFT_BECAUSE = {
    COMPLETED: "completed",
    QUEUED: "still in the queue",
    LEAVING: "still in the queue",
    UNDECIDED: "not in accounting, which may lack successes too",
}


class OpenTasks(NamedTuple):
    job: Job
    tasks: list[Task]
    left: Counter[str]
    """How many of the others there are, by the words for why they are left."""


def find_open_tasks(sources: Sources, selection: Selection, say: Callable[[str], None]) -> OpenTasks:
    """Return them. This waits for accounting, if nothing else can tell a success from a task that never ran."""
    job = _own_job(sources, selection)
    doubtful = _doubtful(sources, job, selection)
    if doubtful:
        delay, began, is_said = accounting_delay(sources), time.monotonic(), False
        while doubtful and (waited := time.monotonic() - began) < delay:
            if waited > 1.5 and not is_said:
                say(f"waiting up to {delay:.0f} s for accounting, to be sure of which tasks have run.")
                is_said = True
            time.sleep(min(1 + waited / 2, delay - waited))
            job = _own_job(sources := sources.afresh(), selection)
            doubtful &= _doubtful(sources, job, selection)
    return _sorted_out(job, selection, never_ran=doubtful if doubtful and _is_all_on_record(sources, job) else set())


def _is_all_on_record(sources: Sources, job: Job) -> bool:
    """Return whether a task of which nothing is known never started. Accounting's older files may be gone."""
    if not (sources.settings and any(attempt.is_accounted for own in job.ended.values() for attempt in own)):
        return False
    days = sources.settings.submission_days
    has_its_runs = sources.settings.keeps_submissions and (not days or time.time() - job.began_after < days * 86400)
    return has_its_runs or sources.accounting.files[0][0] < job.began_after


def open_tasks_of(sources: Sources, job: Job, selection: Selection) -> OpenTasks:
    """Return those that are known to have failed, and that no rerun has taken by now."""
    return _sorted_out(with_its_reruns(sources, job), selection, never_ran=set())


def _sorted_out(job: Job, selection: Selection, never_ran: set[int]) -> OpenTasks:
    takers = {task: rerun.job_id for rerun in job.reruns for task in rerun.task_numbers if task not in never_ran}
    found = OpenTasks(job, [], Counter())
    for task in filter(selection.has, job.tasks()):
        standing, number = standing_of(job, task), task.key.number
        if number in takers and standing != COMPLETED:
            found.left[f"taken by job {takers[number]}"] += 1
        elif standing == FAILED or (standing == UNDECIDED and number in never_ran):
            found.tasks.append(task)
        else:
            found.left[_LEFT_BECAUSE[standing]] += 1
    return found


def _own_job(sources: Sources, selection: Selection) -> Job:
    job = read_whole_job(sources, selection.job_id)
    if sources.qmaster.is_away or not sources.cell:
        raise SgetoolsError("qmaster cannot be asked, so nothing was submitted.")
    if job.owner not in ("", sources.caller):
        raise SgetoolsError(f"job {job.job_id} belongs to {job.owner}, and only its owner can rerun it.")
    return job


def _doubtful(sources: Sources, job: Job, selection: Selection) -> set[int]:
    """Return the tasks that may or may not have run, here or in the last rerun that took them."""
    doubtful: set[int] = set()
    taken: set[int] = set()
    for rerun in reversed(job.reruns):
        new = read_if_known(sources, rerun.job_id)
        if not (new and (new.listed or any(own[0].was_dispatched or new.reruns for own in new.ended.values()))):
            doubtful |= rerun.task_numbers - taken
        taken |= rerun.task_numbers
    return {
        task.key.number
        for task in filter(selection.has, job.tasks())
        if task.key.number in doubtful
        or (task.key.number not in taken and standing_of(job, task) in (UNDECIDED, LEAVING))
    }
