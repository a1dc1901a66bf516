"""Rows as an aligned table, or as CSV that a spreadsheet takes for text."""

from __future__ import annotations

import csv
import json
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import TypeVar

from sgetools.cli.terminal import coloured, styled
from sgetools.system.text import printable
from sgetools.views.rows import Row

T = TypeVar("T")
_NARROWEST = 12
_BETWEEN = "\0"


def print_table(
    titles: Sequence[str],
    cells: Iterable[Sequence[str]],
    right: Sequence[int] = (),
    state_at: int | None = None,
    indent: int = 0,
) -> None:
    """A row is never wrapped. On a terminal that is too narrow, the widest columns are cut short."""
    batches, widths = _measured(chain([[title.upper() for title in titles]], cells))
    on_terminal = sys.stdout.isatty()
    room = shutil.get_terminal_size().columns - indent - 2 * len(widths) + 1
    while on_terminal and sum(widths) > room and max(widths) > _NARROWEST:
        widths[widths.index(max(widths))] -= 1
    plain = "  ".join(f"%{'' if at in right else '-'}{width}s" for at, width in enumerate(widths))

    def text_of(number: int, line: str) -> str:
        own = line.split(_BETWEEN)
        if line.isascii() and not on_terminal:
            return plain % tuple(own)
        padded = [_fit(cell, width, at in right) for at, (cell, width) in enumerate(zip(own, widths))]
        if on_terminal and number and state_at is not None:
            padded[state_at] = coloured(padded[state_at], own[state_at])
        return styled("  ".join(padded).rstrip(), bold=True) if on_terminal and not number else "  ".join(padded)

    for batch in _batches(enumerate(line for text in batches for line in text.split("\n"))):
        sys.stdout.write("".join(f"{' ' * indent}{text_of(*each).rstrip()}\n" for each in batch))
    sys.stdout.flush()


def _measured(rows: Iterable[Sequence[str]]) -> tuple[list[str], list[int]]:
    """Return the rows in a few long texts, since there may be very many, and the widths of the columns."""
    texts, widths = list[str](), list[int]()
    for batch in _batches(rows):
        is_plain = (text := "".join(map("".join, batch))).isascii() and text.isprintable()
        clean = [[cell or "-" for cell in (row if is_plain else map(printable, row))] for row in batch]
        own = [max(map(len if is_plain else _width, column)) for column in zip(*clean)]
        widths = list(map(max, widths or own, own))
        texts.append("\n".join(map(_BETWEEN.join, clean)))
    return texts, widths


def _batches(items: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(items)
    return iter(lambda: list(islice(rest, 1000)), [])


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _fit(text: str, width: int, to_the_right: bool) -> str:
    if _width(text) > width:
        text = text[:width]
        while _width(text) >= width:
            text = text[:-1]
        text += "…"
    padding = " " * (width - _width(text))
    return padding + text if to_the_right else text + padding


def print_json_rows(rows: Iterable[Row]) -> None:
    """Print one array, without holding all of it."""
    sys.stdout.write("[")
    for at, batch in enumerate(_batches(rows)):
        sys.stdout.write(", " * bool(at) + json.dumps(batch, allow_nan=False)[1:-1])
    print("]", flush=True)


def print_csv(rows: Iterable[Row], keys: Sequence[str]) -> None:
    """Numbers are plain, as in JSON."""
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(keys)
    writer.writerows([_csv_value(row[key]) for key in keys] for row in rows)
    sys.stdout.flush()


def _csv_value(value: object) -> object:
    if isinstance(value, dict):
        value = " ".join(f"{key}={item}" for key, item in value.items())
    if not isinstance(value, str):
        return int(value) if isinstance(value, float) and value.is_integer() else value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
