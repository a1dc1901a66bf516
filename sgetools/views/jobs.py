"""`sgetools jobs` as data: pending, running and finished jobs in one list."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from sgetools.diagnosis.accounted import deleted_while_pending
from sgetools.errors import SgetoolsError
from sgetools.gridengine.complexes import Complexes
from sgetools.gridengine.job_details import JobDetails
from sgetools.gridengine.job_list import ListedJob
from sgetools.gridengine.journal import Span
from sgetools.gridengine.reporting import deletions_since
from sgetools.gridengine.values import BadValue, parse_number
from sgetools.tables import suggestion
from sgetools.views.history import read_entries
from sgetools.views.job_rows import STATES, JobSummary, Row, as_entry
from sgetools.views.outcomes import COMPLETED, Judge, outcome_of
from sgetools.views.sources import Sources

MOST_DETAILED = 500
"""Progress and the scheduler's words take `qstat -j`, which is asked once, about this many jobs."""


class Queue(NamedTuple):
    """What qmaster says now."""

    listed: dict[int, list[ListedJob]]
    details: dict[int, JobDetails]
    deferred: set[int]


class Filter(NamedTuple):
    """Names are shell patterns. Within a field any value may match, and every field that is given must."""

    owners: Sequence[str] = ()
    names: Sequence[str] = ()
    states: Sequence[str] = ()
    queues: Sequence[str] = ()
    hosts: Sequence[str] = ()
    reasons: Sequence[str] = ()
    resources: Sequence[str] = ()
    """`name` or `name=value`, all of which the job must request."""
    since: float = 0
    until: float = math.inf

    def passes(self, row: Row) -> bool:
        hosts = [name for host in row["hosts"] for name in (host, host.partition(".")[0])]
        fields = (
            (self.owners, [row["owner"]]),
            (self.names, [row["name"]]),
            (self.states, row["task_states"]),
            (self.queues, row["queues"]),
            (self.hosts, hosts),
            (self.reasons, [row["reason"], *row["reasons"]]),
        )
        return (
            all(matches_any(words, patterns) for patterns, words in fields if patterns)
            and all(_requests(row["requests"], wanted) for wanted in self.resources)
            and (row["end_time"] or math.inf) >= self.since
            and (row["end_time"] or row["submission_time"] or row["start_time"] or 0) < self.until
        )


def matches_any(words: Iterable[str], patterns: Sequence[str]) -> bool:
    return any(word == pattern or fnmatchcase(word, pattern) for word in words for pattern in patterns)


def _requests(requests: dict[str, str], wanted: str) -> bool:
    name, _, value = wanted.partition("=")
    if name not in requests or not value:
        return name in requests
    try:
        return parse_number(requests[name]) == parse_number(value)
    except BadValue:
        return fnmatchcase(requests[name], value)


def list_jobs(sources: Sources, wanted: Filter) -> list[Row]:
    """By job number."""
    plain_owners = () if any(set(owner) & set("*?[") for owner in wanted.owners) else wanted.owners
    queue = read_queue(sources, plain_owners)
    if wanted.resources:
        complexes = sources.qmaster.complexes()
        wanted = wanted._replace(resources=[_with_full_name(text, complexes) for text in wanted.resources])
    # An array that is still in the queue is counted from its beginning.
    since = min([wanted.since, *(details.submission_time for details in queue.details.values() if details.task_range)])
    summaries = summarise(sources, sources.accounting.spans_since(since), since, plain_owners)
    return [row for row in rows_of(summaries, queue) if wanted.passes(row)]


def _with_full_name(request: str, complexes: Complexes) -> str:
    name, equals, value = request.partition("=")
    entry, known = complexes.get(name), [entry.name for entry in complexes]
    if known and not entry:
        raise SgetoolsError(f"the cell has no resource {name}.{suggestion(name, known)}")
    return (entry.name if entry else name) + equals + value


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
    for event in deletions_since(sources.reporting, since):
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


def count_states(rows: Iterable[Row]) -> dict[str, int]:
    counts = Counter(row["state"] for row in rows)
    return {state: counts[state] for state in (*STATES, "unknown") if counts[state]}


def sort_rows(rows: Iterable[Row], key: str, descending: bool = False) -> list[Row]:
    """Rows without a value come last either way."""
    rows = list(rows)
    known = [row for row in rows if row[key] is not None]
    is_plain = not known or not isinstance(known[0][key], (dict, list))
    known.sort(key=(lambda row: row[key]) if is_plain else (lambda row: str(row[key])), reverse=descending)
    return known + [row for row in rows if row[key] is None]
