"""The jobs of the front page, in its four tables."""

from __future__ import annotations

import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sgetools.history.job import Job
from sgetools.history.period import search_period
from sgetools.history.queue import Queue
from sgetools.history.sources import Sources
from sgetools.views.job.allocation import slots_by_host
from sgetools.views.job_row import row_of
from sgetools.views.page.abort_history import DAY
from sgetools.views.page.row_filter import RowFilter
from sgetools.views.rows import Row

TABLES = ("running", "pending", "completed", "older")
_STARTED, _WAITING = {"running", "suspended"}, {"error", "pending", "held"}
_SEARCH_HOLDS_FOR = 60

Tables = dict[str, list[Row]]
"""By the names in TABLES."""


class Found(NamedTuple):
    tables: Tables
    reaches_back_to: float
    """0 if no earlier job is left out."""


def rows_with_all_hosts(sources: Sources, jobs: Iterable[Job], queue: Queue) -> Iterator[Row]:
    """Return the jobs' rows. qstat's list and accounting name only a parallel job's master host."""
    now: dict[int, list[str]] = defaultdict(list)
    for line in sources.qmaster.allocations():
        now[line.job_id].append(line.host)
    for job in jobs:
        if not (row := row_of(job, job.job_id in queue.deferred)):
            continue
        others = now.get(job.job_id, ()) if job.listed else ()
        if row["slots"] > 1 and not (job.listed or job.is_array):
            others = list(slots_by_host(sources, job, next(job.tasks())))
        hosts = row["hosts"] if job.is_array else row["hosts"][:1]  # An earlier attempt's are on the job's page.
        row["hosts"] = list(dict.fromkeys([*hosts, *others]))
        yield row


def into_tables(rows: Iterable[Row]) -> Tables:
    """An array with tasks that run and tasks that wait is in both tables, as it is in qstat."""
    tables: Tables = {name: [] for name in TABLES}
    recently = time.time() - DAY
    for row in rows:
        if row["state"] in ("failed", "completed", "unknown"):
            tables["completed" if (row["end_time"] or 0) >= recently else "older"].append(row)
            continue
        for name, states in (("running", _STARTED), ("pending", _WAITING)):
            if not states.isdisjoint(row["task_states"]):
                tables[name].append(row)
    return tables


class Searches:
    """Finds accounted jobs from further back than a round reads. The last search is kept for sorting and paging."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._last: tuple[object, float, Found] | None = None

    def find(self, sources: Sources, queue: Queue, wanted: RowFilter, before: float) -> Found:
        """`before` is 0 for now."""
        with self._lock:
            question = wanted.text, before
            if not (self._last and self._last[0] == question and time.monotonic() < self._last[1]):
                jobs, reached = search_period(sources, queue, wanted.since, before, wanted.may_pass)
                tables = into_tables(wanted.select(list(rows_with_all_hosts(sources, jobs, queue))))
                self._last = question, time.monotonic() + _SEARCH_HOLDS_FOR, Found(tables, reached)
            return self._last[2]


def with_what_was_found(latest: Tables, found: Tables, before: float) -> Tables:
    """Return the round's tables with the ended jobs of a search. Each may have read more of an array than the other."""
    rows: dict[object, Row] = {}
    for tables in (found,) if before else (latest, found):
        for row in (*tables["completed"], *tables["older"]):
            key = row["job_id"], row["owner"], row["end_time"]
            rows[key] = max(rows.get(key, row), row, key=lambda each: int(each["tasks"]))
    return into_tables(rows.values()) | {name: latest[name] for name in TABLES[:2]}
