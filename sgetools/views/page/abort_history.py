"""The last week's aborts, by the hour."""

from __future__ import annotations

import math
import time
from collections import Counter
from typing import Any, NamedTuple

from sgetools.diagnosis.verdict import Outcome
from sgetools.gridengine.accounting_totals import Grouping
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
    counted, _ = tally(sources, Grouping(period=HOUR, origin=origin), origin, math.inf, in_parallel=False)
    return AbortHistory(origin, {(int(hour), outcome): int(amounts[0]) for (hour, outcome), amounts in counted.items()})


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
