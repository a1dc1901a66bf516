"""Times and lengths of time as people type them, in an option or in the page's filter."""

from __future__ import annotations

import re
import time
from datetime import date, datetime, timedelta

from sgetools.errors import SgetoolsError

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400, "y": 365 * 86400}
_DAYS_AGO = {"today": 0, "yesterday": 1}


def seconds_in(text: str) -> float | None:
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdwy])", text, re.ASCII)
    return float(match[1]) * _UNITS[match[2]] if match else None


def parse_moment(text: str) -> float:
    """Return the time that a text names: `7d` for that long ago, a day's beginning, a date and time, or `all`."""
    if (seconds := seconds_in(text)) is not None:
        return max(0, time.time() - seconds)
    if text.lower() in _DAYS_AGO:
        text = (date.today() - timedelta(_DAYS_AGO[text.lower()])).isoformat()
    try:
        return 0 if text == "all" else datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        raise SgetoolsError(
            f"{text[:40]!r} is not a time: write it like 30m, 12h, 7d, today, 2027-03-01, 2027-03-01T08:00 or all."
        ) from None
