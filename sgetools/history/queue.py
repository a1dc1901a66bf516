"""Reading the whole queue from qmaster, in a number of requests that does not grow with it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sgetools.gridengine.job_details import JobDetails
from sgetools.gridengine.job_list import ListedJob
from sgetools.history.job import STATES
from sgetools.history.qmaster import Qmaster

MOST_DETAILED = 500
"""Progress and the scheduler's words take `qstat -j`, which is asked once, about this many jobs."""


class Queue(NamedTuple):
    """What qmaster says now, by job number."""

    listed: dict[int, list[ListedJob]]
    details: dict[int, JobDetails]
    deferred: set[int]
    """Those that wait for their `-a` time, where not all have details."""


def read_queue(qmaster: Qmaster, owners: Sequence[str] = (), also: Iterable[int] = ()) -> Queue:
    """Return these owners' jobs, or everyone's. `also` are jobs whose details are wanted first."""
    listed, first = by_job(qmaster.jobs(owners)), set(also)
    by_interest = sorted(
        listed, key=lambda job: (job not in first, min(STATES.index(line.state) for line in listed[job]))
    )
    details = qmaster.details(by_interest[:MOST_DETAILED])
    return Queue(listed, details, qmaster.deferred(owners) if len(listed) > MOST_DETAILED else set())


def by_job(lines: Iterable[ListedJob]) -> dict[int, list[ListedJob]]:
    listed: dict[int, list[ListedJob]] = defaultdict(list)
    for line in lines:
        listed[line.job_id].append(line)
    return dict(listed)


def outline(lines: Sequence[ListedJob]) -> JobDetails:
    """Return as much of a job's details as qstat's list has."""
    line = lines[0]
    tasks = line.tasks[0] if line.tasks else None
    hard = {"global": line.requests}
    return JobDetails(
        line.job_id, line.name, line.owner, line.project, line.submission_time, hard=hard, task_range=tasks
    )
