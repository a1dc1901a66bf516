"""Sorting and paging a table by what the address says."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from sgetools.errors import SgetoolsError
from sgetools.views.columns import Column
from sgetools.views.rows import Row, sort_rows

PAGE_SIZE, LARGEST_PAGE = 25, 1000


def with_the_reason_named(columns: dict[str, Column]) -> dict[str, Column]:
    """Return the columns as the page titles them. Its `Reason` is the whole diagnosis."""
    titles = {"diagnosis": "Reason", "reason": "Kind of reason"}
    return columns | {key: columns[key]._replace(title=title) for key, title in titles.items()}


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
