"""`sgetools wait`: following jobs to their end, and rerunning what another try may mend.

A look is one request to qmaster, however many jobs there are. A job's history is read only once it has left the queue.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sgetools.actions import throttle
from sgetools.actions.open_tasks import open_tasks_of
from sgetools.actions.rerun import one_rerun_at_a_time, submit
from sgetools.actions.rerun_plan import Plan, Wishes, plan_rerun
from sgetools.actions.standing import (
    COMPLETED,
    FAILED,
    QUEUED,
    UNDECIDED,
    accounting_delay,
    read_if_known,
    standing_of,
)
from sgetools.actions.stuck import StuckJobs
from sgetools.diagnosis.verdict import INFERRED
from sgetools.errors import SgetoolsError
from sgetools.gridengine.job_list import ListedJob
from sgetools.gridengine.ranges import format_ranges, parse_ranges
from sgetools.history.job import Job, Task
from sgetools.history.listed_qmaster import ListedQmaster
from sgetools.history.one_job import was_never_issued
from sgetools.history.queue import by_job
from sgetools.history.sources import Sources
from sgetools.records.reruns import Rerun
from sgetools.views.job_reference import Selection
from sgetools.views.remedies import Remedies
from sgetools.views.waiting.reasons import Waiting
from sgetools.views.why import Answer, explain

MOST_JOBS = 10_000


class Ending(NamedTuple):
    """How a job ended."""

    job_id: int
    answers: list[Answer]
    is_complete: bool
    """Whether each of its tasks completed, or was taken by a rerun that is waited for too."""
    remark: str = ""


@dataclass
class _Followed:
    selection: Selection
    retries: int
    seen: set[int] = field(default_factory=set)
    """The tasks that qstat first listed."""
    in_queue: int = 1
    gone_since: float | None = None


class Waiter:
    def __init__(
        self,
        sources: Sources,
        selections: Sequence[Selection],
        retries: int,
        on_rerun: Callable[[Plan, Rerun], None],
    ) -> None:
        if len(selections) > MOST_JOBS:
            raise SgetoolsError(f"at most {MOST_JOBS} jobs can be waited for at once. An array counts as one.")
        self._sources, self._remedies, self._on_rerun = sources, Remedies(sources), on_rerun
        self._follows_reruns = retries > 0
        self._followed = [_Followed(selection, retries) for selection in dict.fromkeys(selections)]
        self._owners: list[str] = []
        self._stuck, self._lasting = StuckJobs(), dict[str, object]()
        self._done, self._changed = 0, time.monotonic()
        throttle.resume(sources, self.unfinished)

    @property
    def unfinished(self) -> list[int]:
        return [each.selection.job_id for each in self._followed]

    @property
    def progress(self) -> tuple[int, int]:
        """The tasks that have left the queue, and all of them."""
        total = self._done + sum(len(each.seen) or 1 for each in self._followed)
        return total - sum(each.in_queue for each in self._followed), total

    @property
    def pause(self) -> float:
        is_nearly_over = any(each.gone_since for each in self._followed)
        return throttle.pause_after(0 if is_nearly_over else time.monotonic() - self._changed)

    def look(self) -> list[Ending]:
        """Return the jobs that have ended since the last look. While qmaster is away, none has."""
        sources = self._sources.afresh()
        listing = self._list(sources)
        if sources.qmaster.is_away:
            return []
        in_error = [job for job, lines in listing.items() if any(line.state == "error" for line in lines)]
        detailed = [*in_error, *listing.keys() & self.unfinished]
        sources.qmaster = ListedQmaster(sources, listing, detailed, self._lasting)
        stuck = self._stuck.among(waiting := Waiting(sources), listing, self.unfinished)
        endings = []
        for followed in list(self._followed):
            job_id = followed.selection.job_id
            lines = followed.selection.among(listing.get(job_id, ()))
            followed.seen = followed.seen or {number for line in lines for number in line.task_numbers()}
            followed.in_queue = sum(line.task_count for line in lines)
            if job_id not in stuck and any(line.state != "error" for line in lines):
                followed.gone_since = None
            elif ending := self._judge(sources, waiting, followed):
                self._followed.remove(followed)
                self._done, self._changed = self._done + (len(followed.seen) or 1), time.monotonic()
                endings.append(ending)
        return endings

    def _list(self, sources: Sources) -> dict[int, list[ListedJob]]:
        lines = sources.qmaster.jobs_quickly(self._owners or [sources.caller])
        if not (self._owners or sources.qmaster.is_away):
            others = sources.qmaster.details(sorted(set(self.unfinished) - {line.job_id for line in lines}))
            self._owners = sorted({sources.caller, *(job.owner for job in others.values())})
            lines = sources.qmaster.jobs_quickly(self._owners) if len(self._owners) > 1 else lines
        return by_job(lines)

    def _judge(self, sources: Sources, waiting: Waiting, followed: _Followed) -> Ending | None:
        """Return None while accounting may still have something to add."""
        selection, job = followed.selection, read_if_known(sources, followed.selection.job_id)
        followed.gone_since = followed.gone_since or time.monotonic()
        job = job and job._replace(expected=job.expected or followed.seen)
        tasks = list(filter(selection.has, job.tasks())) if job else []
        standings = {task.key.number: standing_of(job, task) for task in tasks} if job else {}
        is_too_soon = not tasks or UNDECIDED in standings.values() or (followed.retries and any(map(_is_vague, tasks)))
        is_nonsense = not job and was_never_issued(sources, selection.job_id)
        if is_too_soon and not is_nonsense and time.monotonic() - followed.gone_since < accounting_delay(sources):
            return None
        if not (job and tasks):
            return Ending(selection.job_id, [], False, f"Job {selection} is neither in the queue nor in accounting.")
        remark = f"Job {selection} stays in the queue." * (QUEUED in standings.values())
        taken: set[int] = set()
        if self._follows_reruns and FAILED in standings.values():
            earlier = {rerun.job_id for rerun in job.reruns}
            try:
                job = self._retry(sources, followed, job)
            except SgetoolsError as error:
                remark = str(error)
            failed = {number for number, standing in standings.items() if standing != COMPLETED}
            taken = self._follow_reruns(followed, job, failed, earlier)
        answers = [
            each for each in explain(job, sources, self._remedies, waiting) if each.record.task.number in standings
        ]
        is_complete = all(standing == COMPLETED or number in taken for number, standing in standings.items())
        return Ending(job.job_id, answers, is_complete, remark)

    def _retry(self, sources: Sources, followed: _Followed, job: Job) -> Job:
        """Rerun what is retryable or has a suggestion, and return the job with that link."""
        if not followed.retries or job.owner != sources.caller:
            return job
        with one_rerun_at_a_time(sources, job.job_id):
            job, tasks, _ = open_tasks_of(sources, job, followed.selection)
            if not (tasks := [task for task in tasks if self._remedies.may_be_mended(task.attempts[-1])]):
                return job
            plan = plan_rerun(sources, self._remedies, job, tasks, Wishes())
            rerun = submit(sources, plan)
        self._on_rerun(plan, rerun)
        return job._replace(reruns=[*job.reruns, rerun])

    def _follow_reruns(self, followed: _Followed, job: Job, failed: set[int], earlier: set[int]) -> set[int]:
        """Wait for the reruns of these tasks too. Return the tasks that have one. `earlier` ones use up no retry."""
        taken: set[int] = set()
        for rerun in reversed(job.reruns):
            if own := (rerun.task_numbers & failed) - taken:
                ranges = () if own == rerun.task_numbers else tuple(parse_ranges(format_ranges(own)))
                selection = Selection(rerun.job_id, ranges)
                if all(each.selection != selection for each in self._followed):
                    retries = followed.retries - (rerun.job_id not in earlier)
                    self._followed.append(_Followed(selection, max(0, retries), set(own), len(own)))
                    throttle.resume(self._sources, [rerun.job_id])
                taken |= own
        self._done -= len(taken)
        return taken


def _is_vague(task: Task) -> bool:
    """Return whether accounting may yet turn its reason into one that is worth another try."""
    last = task.attempts[-1] if task.attempts else None
    if not last or last.is_accounted:
        return False
    return last.record.verdict.confidence == INFERRED and last.record.reason in ("deleted", "unknown")
