"""Rows of jobs, tasks or hosts: their states, and matching, counting and sorting them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any

from sgetools.history.job import STATES

Row = dict[str, Any]
"""Every key is always there, with None for what does not apply. Times are epoch seconds."""


def matches_any(words: Iterable[str], patterns: Sequence[str]) -> bool:
    return any(word == pattern or fnmatchcase(word, pattern) for word in words for pattern in patterns)


def count_states(rows: Iterable[Row]) -> dict[str, int]:
    return in_order(Counter(row["state"] for row in rows))


def in_order(counts: Counter[str]) -> dict[str, int]:
    return {state: counts[state] for state in STATES if counts[state]}


def sort_rows(rows: Iterable[Row], key: str, descending: bool = False) -> list[Row]:
    """Return the rows sorted by one key. Those without a value come last either way."""
    rows = list(rows)
    known = [row for row in rows if row[key] is not None]
    is_plain = not known or not isinstance(known[0][key], (dict, list))
    known.sort(key=(lambda row: row[key]) if is_plain else (lambda row: str(row[key])), reverse=descending)
    return known + [row for row in rows if row[key] is None]
