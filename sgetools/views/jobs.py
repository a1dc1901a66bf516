"""`sgetools jobs` as data: pending, running and finished jobs in one list."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sgetools.diagnosis.accounted import deleted_while_pending
from sgetools.gridengine.job_details import JobDetails
from sgetools.gridengine.job_list import ListedJob
from sgetools.gridengine.journal import Span
from sgetools.views.history import read_entries
from sgetools.views.job_filter import Filter
from sgetools.views.job_rows import JobSummary, as_entry
from sgetools.views.outcomes import COMPLETED, Judge, outcome_of
from sgetools.views.rows import STATES, Row
from sgetools.views.sources import Sources

MOST_DETAILED = 500
"""Progress and the scheduler's words take `qstat -j`, which is asked once, about this many jobs."""


class Queue(NamedTuple):
    """What qmaster says now."""

    listed: dict[int, list[ListedJob]]
    details: dict[int, JobDetails]
    deferred: set[int]


def list_jobs(sources: Sources, wanted: Filter) -> list[Row]:
    """By job number."""
    plain_owners = () if any(set(owner) & set("*?[") for owner in wanted.owners) else wanted.owners
    queue = read_queue(sources, plain_owners)
    wanted = wanted._replace(hosts=sources.host_patterns(wanted.hosts))
    if wanted.resources:
        wanted = wanted.with_full_names(sources.qmaster.complexes())
    # An array that is still in the queue is counted from its beginning.
    since = min([wanted.since, *(details.submission_time for details in queue.details.values() if details.task_range)])
    summaries = summarise(sources, sources.accounting.spans_since(since), since, plain_owners)
    return [row for row in rows_of(summaries, queue) if wanted.passes(row)]


def read_queue(sources: Sources, owners: Sequence[str] = (), also: Iterable[int] = ()) -> Queue:
    """`also` are jobs whose details are wanted first."""
    listed: dict[int, list[ListedJob]] = defaultdict(list)
    for line in sources.qmaster.jobs(owners):
        listed[line.job_id].append(line)
    first = set(also)
    by_interest = sorted(
        listed, key=lambda job: (job not in first, min(STATES.index(line.state) for line in listed[job]))
    )
    details = sources.qmaster.details(by_interest[:MOST_DETAILED])
    return Queue(dict(listed), details, sources.qmaster.deferred(owners) if len(listed) > MOST_DETAILED else set())


def summarise(sources: Sources, spans: list[Span], since: float, owners: Sequence[str] = ()) -> list[JobSummary]:
    judge, latest, summaries = Judge(sources, since), dict[int, JobSummary](), []
    for entry in read_entries(sources, spans, owners):
        summary = latest.get(entry.job_id)
        if not summary or summary.is_over_before(entry.owner, entry.submission_time):
            summary = latest[entry.job_id] = JobSummary(entry.job_id)
            summaries.append(summary)
        summary.add(entry, COMPLETED if entry.pe_task else judge.outcome(entry))
    # What is deleted while it waits is never accounted. Only the job log has it.
    for event in judge.deletions:
        if event.time >= since and (not owners or event.owner in owners):
            if event.job_id not in latest:
                summaries.append(latest.setdefault(event.job_id, JobSummary(event.job_id)))
            answer = deleted_while_pending(event)
            if (event.task_id or 1) not in latest[event.job_id].ended:
                latest[event.job_id].add(as_entry(answer), outcome_of(answer))
    return summaries


def rows_of(summaries: Sequence[JobSummary], queue: Queue) -> list[Row]:
    continued = {}
    for summary in summaries:
        if lines := queue.listed.get(summary.job_id):
            details = queue.details.get(summary.job_id)
            submitted = details.submission_time if details else max(line.submission_time for line in lines)
            if not summary.is_over_before(lines[0].owner, submitted):
                continued[summary.job_id] = summary
    rows = [summary.row() for summary in summaries if summary.last and continued.get(summary.job_id) is not summary]
    for job, lines in queue.listed.items():
        rows.append(continued.get(job, JobSummary(job)).row(lines, queue.details.get(job), job in queue.deferred))
    return sorted(rows, key=lambda row: row["job_id"])
