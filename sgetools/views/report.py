"""`sgetools report` as data: attempts, aborts and core time lost, by group."""

from __future__ import annotations

import math
from typing import Any

from sgetools.diagnosis.reasons import reason_named
from sgetools.diagnosis.verdict import Outcome
from sgetools.gridengine.accounting_totals import Grouping
from sgetools.history.sources import Sources
from sgetools.history.tally import tally

GROUPINGS = {"reason": Grouping(), "user": Grouping("owner")} | {
    key: Grouping(key) for key in ("queue", "host", "project")
}


def report(sources: Sources, by: str, since: float, until: float = math.inf) -> dict[str, Any]:
    """Return a row for each group, and the total. Each attempt of each task counts as a job, as in qacct."""
    counted, skipped = tally(sources, GROUPINGS[by], since, until, in_parallel=True)
    rows: dict[object, dict[str, Any]] = {}
    total = _row({})
    for (group, outcome), (count, core_seconds) in counted.items():
        names = _names_of(outcome) if by == "reason" else {by: group}
        for row in (total, rows.setdefault(tuple(names.values()), _row(names))):
            row["jobs"] += int(count)
            row["core_seconds"] += round(core_seconds)
            if outcome.reason != "completed":
                row["aborts"] += int(count)
                row["core_seconds_lost"] += round(core_seconds)
    ordered = sorted(rows.values(), key=lambda row: (-row["core_seconds_lost"], -row["aborts"], -row["jobs"], str(row)))
    period = {"since": since or None, "until": until if math.isfinite(until) else None}
    return {"by": by, **period, "rows": ordered, "total": total, "skipped_records": skipped}


def _names_of(outcome: Outcome) -> dict[str, Any]:
    return {
        "reason": outcome.reason,
        "limit": outcome.limit or None,
        "fault": reason_named(outcome.reason).fault or None,
    }


def _row(names: dict[str, Any]) -> dict[str, Any]:
    return names | {"jobs": 0, "aborts": 0, "core_seconds": 0, "core_seconds_lost": 0}
