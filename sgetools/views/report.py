"""`sgetools report` as data: attempts, aborts and core time lost, by group."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from sgetools.diagnosis.reasons import reason_named
from sgetools.diagnosis.verdict import Outcome
from sgetools.errors import SgetoolsError
from sgetools.gridengine.accounting import requests_in
from sgetools.history.query import KEYS, TIME_KEYS, Group, Query, Selection
from sgetools.history.sources import Sources
from sgetools.history.tally import tally
from sgetools.system.text import suggestion
from sgetools.views.job_filter import Filter
from sgetools.views.rows import Row, matches_any

AMOUNTS = ("jobs", "aborts", "core_seconds", "core_seconds_lost")


def parse_keys(text: str) -> tuple[str, ...]:
    """Return the keys of `--by`."""
    keys = tuple(dict.fromkeys(text.replace(",", " ").lower().split()))
    for key in (key for key in keys or [""] if key not in KEYS):
        raise SgetoolsError(f"a report cannot be by {key!r}.{suggestion(key, KEYS)} The keys are {', '.join(KEYS)}.")
    return keys


def report(sources: Sources, by: Sequence[str], wanted: Filter, *, in_parallel: bool = True) -> dict[str, Any]:
    """Return a row for each group, and the total. Each attempt of each task counts as a job, as in qacct."""
    totals, skipped = tally(sources, query_for(sources, by, wanted), in_parallel=in_parallel)
    rows = [names_of(by, group) | dict(zip(AMOUNTS, map(round, own))) for group, own in totals.counted.items()]
    rows.sort(key=lambda row: (-row["core_seconds_lost"], -row["aborts"], -row["jobs"], str(row)))
    total = {key: round(sum(own[at] for own in totals.counted.values())) for at, key in enumerate(AMOUNTS)}
    return as_report(by, wanted, rows, total, skipped)


def as_report(by: Sequence[str], wanted: Filter, rows: list[Row], total: Row, skipped: int) -> dict[str, Any]:
    """`rows` are the worst first. They stay so within each day, week or month."""
    if by[0] in TIME_KEYS:
        rows.sort(key=lambda row: row[by[0]])
    period = {"since": wanted.since or None, "until": wanted.until if math.isfinite(wanted.until) else None}
    return {"by": ",".join(by), **period, "rows": rows, "total": total, "skipped_records": skipped}


def names_of(by: Sequence[str], group: Group) -> Row:
    names: Row = {}
    for key, value in zip(by, group):
        if key == "reason":
            names |= {key: value[0], "limit": value[1] or None, "fault": reason_named(value[0]).fault or None}
        else:
            names[key] = value or None if key == "cause" else value
    return names


def query_for(sources: Sources, by: Sequence[str], wanted: Filter) -> Query:
    if set(wanted.states) - {"completed", "failed"}:
        raise SgetoolsError("a report has only what has ended: --state is completed or failed.")
    wanted = wanted._replace(hosts=sources.host_patterns(wanted.hosts))
    wanted = wanted.with_full_names(sources.qmaster.complexes()) if wanted.resources else wanted
    own = wanted._replace(names=(), since=0, until=math.inf)
    fields = {"owner": own.owners, "queue": own.queues, "host": own.hosts, "category": own.resources}

    def takes(values: Mapping[str, str], outcome: Outcome) -> bool:
        row: Row = {"owner": values.get("owner", ""), "name": "", "requests": requests_in(values.get("category", ""))}
        row |= {"queues": [values.get("queue", "")], "hosts": [values.get("host", "")]}
        row |= {"reason": outcome.reason, "reasons": [outcome.limit], "end_time": 1}
        return own.passes(row | {"task_states": ["completed" if outcome.reason == "completed" else "failed"]})

    selection = Selection(
        repr([sorted(patterns) for patterns in wanted[:-2]]),
        tuple(column for column, patterns in fields.items() if patterns),
        takes,
        (lambda name: matches_any([name], wanted.names)) if wanted.names else None,
    )
    return Query(tuple(by), wanted.since, wanted.until, selection)
