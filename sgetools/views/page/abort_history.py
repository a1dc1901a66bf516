"""The last week's aborts, by the hour."""

from __future__ import annotations

import time
from collections import Counter
from typing import Any, NamedTuple

from sgetools.diagnosis.verdict import Outcome
from sgetools.history import query
from sgetools.history.query import Query
from sgetools.history.sources import Sources
from sgetools.history.tally import tally

HOUR, DAY = 3600, 86400
HISTORY_DAYS = 7


class AbortHistory(NamedTuple):
    origin: float
    """The midnight that the hours are counted from."""
    counts: dict[tuple[int, Outcome], int]


def read_abort_history(sources: Sources) -> AbortHistory:
    origin = time.mktime((*time.localtime(time.time() - (HISTORY_DAYS - 1) * DAY)[:3], 0, 0, 0, 0, 0, -1))
    totals, _ = tally(sources, Query((query.HOUR, "reason"), origin), in_parallel=False)
    counts = {(int((hour - origin) // HOUR), Outcome(*why)): int(own[0]) for (hour, why), own in totals.counted.items()}
    return AbortHistory(origin, counts)


def aborts_over_time(history: AbortHistory) -> dict[str, Any]:
    """Return the aborts by the hour while the cell's history is short, and else by six hours."""
    now = int((time.time() - history.origin) // HOUR)
    is_short = all(hour > now - 24 for hour, _ in history.counts)
    first, step = (now - 23, 1) if is_short else (0, 6)
    periods: list[Counter[str]] = [Counter() for _ in range(first, now + 1, step)]
    for (hour, outcome), count in history.counts.items():
        if outcome.reason != "completed" and first <= hour <= now:
            periods[(hour - first) // step][outcome.reason] += count
    starts = (history.origin + (first + at * step) * HOUR for at in range(len(periods)))
    return {
        "period": step * HOUR,
        "periods": [{"start": start, "aborts": dict(n)} for start, n in zip(starts, periods)],
    }
