"""Filtering, sorting and paging a table by what the address says."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from sgetools.errors import SgetoolsError
from sgetools.system.text import suggestion
from sgetools.views.columns import Column
from sgetools.views.rows import Row, sort_rows

PAGE_SIZE, LARGEST_PAGE = 25, 1000
_MOST_TERMS = 10
_FIELDS = {
    "job": "job_id",
    "user": "owner",
    "name": "name",
    "priority": "priority",
    "state": "state",
    "reason": "diagnosis",
}
_COMPARISON = re.compile(r"(<=|>=|<|>|=?)(-?\d{1,12}(?:\.\d{0,12})?)", re.ASCII)
_OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def parse_filter(text: str) -> Callable[[Row], bool]:
    """`user:alice name:blast* priority:>0.5`. A bare word may be a job's number, its user or a part of its name."""
    terms = [_term(word) for word in text[:300].split()[:_MOST_TERMS]]
    return lambda row: all(term(row) for term in terms)


def _term(word: str) -> Callable[[Row], bool]:
    field, colon, value = word.partition(":")
    if not colon:
        by_name = _text("name", word)
        return lambda row: word in (str(row["job_id"]), row["owner"]) or by_name(row)
    if field not in _FIELDS:
        raise SgetoolsError(f"The filter has no field {field}.{suggestion(field, _FIELDS)}")
    key = _FIELDS[field]
    if field not in ("job", "priority"):
        return (lambda row: fnmatchcase(row[key], value)) if field == "user" else _text(key, value)
    if not (match := _COMPARISON.fullmatch(value)):
        raise SgetoolsError(f"{field} takes a number, as in {field}:4 or {field}:>0.5.")
    compare, number = _OPERATORS.get(match[1], operator.eq), float(match[2])
    # Equal as far as it was typed.
    digits = 9 if match[1] in _OPERATORS else len(match[2].partition(".")[2])
    return lambda row: row[key] is not None and compare(round(row[key], digits), number)


def _text(key: str, value: str) -> Callable[[Row], bool]:
    value = value.lower()
    if set(value) & set("*?"):
        return lambda row: fnmatchcase((row[key] or "").lower(), value)
    return lambda row: value in (row[key] or "").lower()


def page_of(
    name: str, rows: Sequence[Row], arguments: Mapping[str, str], order: str, columns: Mapping[str, Column]
) -> dict[str, Any]:
    """`NAME_sort`, `NAME_page` and `size` in the address choose it."""
    order = arguments.get(f"{name}_sort") or order
    if order.lstrip("-") not in columns:
        raise SgetoolsError(f"There is no column {order} to sort by.")
    size = min(max(1, _number(arguments.get("size"), PAGE_SIZE)), LARGEST_PAGE)
    pages = max(1, -(-len(rows) // size))
    page = min(max(1, _number(arguments.get(f"{name}_page"), 1)), pages)
    shown = sort_rows(rows, order.lstrip("-"), order.startswith("-"))[(page - 1) * size : page * size]
    return {"name": name, "count": len(rows), "page": page, "pages": pages, "sort": order, "rows": shown}


def _number(text: str | None, default: int) -> int:
    return int(text) if text and text.isascii() and text.isdigit() and len(text) < 10 else default
