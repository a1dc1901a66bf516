"""A job's history: its tasks, their attempts, and where each stands now. Every view selects from this."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from sgetools.diagnosis.record import Record
from sgetools.gridengine.accounting import CLOCK_SLACK, Entry
from sgetools.gridengine.accounting_search import OPEN_PAST
from sgetools.gridengine.job_details import JobDetails
from sgetools.gridengine.job_list import ListedJob
from sgetools.gridengine.reporting import JobEvent
from sgetools.gridengine.task_key import TaskKey
from sgetools.history.attempt import Attempt
from sgetools.records.progress import Progress, read_progress
from sgetools.records.reruns import Rerun

STATES = ("running", "suspended", "error", "pending", "held", "unknown", "failed", "completed")
"""A job is in the first of these that any of its tasks is in."""
_NEVER = 2**40


class Task(NamedTuple):
    key: TaskKey
    state: str
    attempts: Sequence[Attempt]
    """Those that have ended, oldest first."""
    line: ListedJob | None
    """Its line in qstat."""


class Job(NamedTuple):
    job_id: int
    is_array: bool
    ended: Mapping[int, Sequence[Attempt]]
    """By task number, in order. A job that is no array has task 1."""
    listed: Sequence[ListedJob] = ()
    details: JobDetails | None = None
    expected: Collection[int] = ()
    """Tasks that it is known to have, whether or not anything else is known of them."""
    parallel_entries: Sequence[Entry] = ()
    """Those of the tasks that `qrsh -inherit` started."""
    events: Sequence[JobEvent] = ()
    queue_is_away: bool = False
    only_task: int = 0
    """Set where all of this is about one task."""
    leaving: Collection[int] = ()
    """The tasks that have ended, and that qstat lists until their epilogs have."""
    rerun_of: Rerun | None = None
    reruns: Sequence[Rerun] = ()
    """Those that have taken tasks of this job, oldest first. Only the owner and root know these links."""
    parallel_records: Sequence[Record] = ()
    """What their hosts have filed on the tasks that `qrsh -inherit` started."""

    @property
    def owner(self) -> str:
        """Empty if nothing is known of the job."""
        return next((each.owner for each in self._sightings() if each.owner), "")

    @property
    def began_after(self) -> float:
        """What is dated before this time is about an earlier job with the same number."""
        submitted = min(filter(None, (each.submission_time for each in self._sightings())), default=0)
        # Sending a task back resets its job's submission time.
        was_reset = any(attempt.entry.requeued for own in self.ended.values() for attempt in own)
        return submitted - (OPEN_PAST if was_reset else CLOCK_SLACK)

    @property
    def last_end(self) -> float:
        return max((own[-1].entry.time for own in self.ended.values()), default=0)

    def tasks(self) -> Iterator[Task]:
        lines = {number: line for line in self.listed for number in line.task_numbers()}
        for number in sorted({*self.expected, *self.ended, *lines}):
            attempts, line = self.ended.get(number, ()), lines.get(number)
            yield Task(TaskKey(self.job_id, number), line.state if line else self._state_of(attempts), attempts, line)

    def progress_of(self, task: Task) -> Progress | None:
        """Return what the task's present attempt has said of its progress."""
        if not (self.details and self.details.context and task.line):
            return None
        has_run_before = task.attempts or "R" in task.line.code
        since = (task.line.start_time if task.line.has_started else _NEVER) if has_run_before else 0
        return read_progress(self.details.context, task.key.number if self.is_array else None, since)

    def count_states(self) -> dict[str, int]:
        """Return how many tasks are in each state, without going through those that wait."""
        counts = dict.fromkeys(STATES, 0)
        for attempts in self._left_the_queue():
            counts[self._state_of(attempts)] += 1
        for line in self.listed:
            counts[line.state] += line.task_count
        if self.expected:
            counts["unknown"] += max(0, len(self.expected) - sum(counts.values()))
        return {state: count for state, count in counts.items() if count}

    def last_aborts(self) -> list[Attempt]:
        """Return the last attempt of each task that has failed or is held in error."""
        in_error = (n for line in self.listed if line.state == "error" for n in line.task_numbers() if n in self.ended)
        stuck = [*self._left_the_queue(), *(self.ended[number] for number in in_error)]
        return [attempts[-1] for attempts in stuck if attempts[-1].is_abort]

    @property
    def may_have_more_tasks(self) -> bool:
        """Only qmaster knows how many tasks an array has."""
        return self.is_array and self.queue_is_away and not self.only_task

    @property
    def may_lack_successes(self) -> bool:
        """A task that succeeds leaves no file, so an array that has just left the queue is known only in part."""
        late = (own[-1].path and not own[-1].is_accounted for own in self.ended.values())
        return self.is_array and not (self.only_task or self.expected) and any(late)

    @property
    def task_step(self) -> int:
        """The step of `-t`: as qstat or an abort-reason file has it, or else the distance between the tasks."""
        if self.details and self.details.task_range:
            return self.details.task_range.step
        records = (attempt.settled for attempts in self.ended.values() for attempt in attempts)
        filed = next((record.task_step for record in records if record and record.task_step), 0)
        first = next(iter(self.ended), 0)
        return filed or math.gcd(*(number - first for number in self.ended)) or 1

    def _sightings(self) -> Iterator[JobDetails | ListedJob | Entry]:
        yield from filter(None, [self.details])
        yield from self.listed
        yield from (attempt.entry for attempts in self.ended.values() for attempt in attempts)

    def _left_the_queue(self) -> list[Sequence[Attempt]]:
        if not (self.listed and self.ended):
            return list(self.ended.values())
        in_queue = {number for line in self.listed for number in line.task_numbers()}
        return [attempts for number, attempts in self.ended.items() if number not in in_queue]

    def _state_of(self, attempts: Sequence[Attempt]) -> str:
        """Return the state of a task that qstat does not list."""
        if not attempts or (self.queue_is_away and attempts[-1].may_run_again):
            return "unknown"
        if attempts[-1].was_sent_back and not attempts[-1].is_accounted:  # Nor is a later success, then.
            return "unknown"
        return "failed" if attempts[-1].is_abort else "completed"
