"""`sgetools jobs` as data: pending, running and finished jobs in one list."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from sgetools.history.job import Job
from sgetools.history.period import read_period
from sgetools.history.queue import Queue, read_queue
from sgetools.history.sources import Sources
from sgetools.views.job_filter import Filter
from sgetools.views.job_row import row_of
from sgetools.views.rows import Row


def list_jobs(sources: Sources, wanted: Filter) -> list[Row]:
    """Return the rows that pass the filter, by job number."""
    plain_owners = () if any(set(owner) & set("*?[") for owner in wanted.owners) else wanted.owners
    queue = read_queue(sources.qmaster, plain_owners)
    wanted = wanted._replace(hosts=sources.host_patterns(wanted.hosts))
    if wanted.resources:
        wanted = wanted.with_full_names(sources.qmaster.complexes())
    return list(filter(wanted.passes, rows_of(read_period(sources, queue, wanted.since, plain_owners), queue)))


def rows_of(jobs: Iterable[Job], queue: Queue) -> Iterator[Row]:
    return filter(None, (row_of(job, job.job_id in queue.deferred) for job in jobs))
