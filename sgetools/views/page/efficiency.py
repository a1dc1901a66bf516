"""The efficiency report for the page, with the same figures over time."""

from __future__ import annotations

import time
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

from sgetools.history.query import TIME_KEYS
from sgetools.history.sources import Sources
from sgetools.views.efficiency import efficiency
from sgetools.views.job_filter import Filter

_MOST_DAILY = 90


def efficiency_over_time(sources: Sources, by: Sequence[str], days: int, wanted: Filter) -> dict[str, Any]:
    """`periods` has every day or week up to today's, and in each the report's row if a job ended then."""
    first, step = date.today() - timedelta(days - 1), "day" if days <= _MOST_DAILY else "week"
    wanted = wanted._replace(since=time.mktime(first.timetuple()))
    rows = {row[step]: row for row in efficiency(sources, [step], wanted, in_parallel=False)["rows"]}
    labels = dict.fromkeys((first + timedelta(at)).strftime(TIME_KEYS[step]) for at in range(days))
    periods = [rows.get(label, {step: label}) for label in labels]
    return efficiency(sources, by, wanted, in_parallel=False) | {"step": step, "periods": periods}
