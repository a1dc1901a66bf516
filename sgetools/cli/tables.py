"""Rows as an aligned table, or as CSV that a spreadsheet takes for text."""

from __future__ import annotations

import csv
import shutil
import sys
from collections.abc import Sequence

from sgetools.cli.terminal import coloured, styled
from sgetools.system.text import printable
from sgetools.views.rows import Row

_NARROWEST = 12


def print_table(
    titles: Sequence[str],
    cells: Sequence[Sequence[str]],
    right: Sequence[int] = (),
    state_at: int | None = None,
    indent: int = 0,
) -> None:
    """A row is never wrapped. On a terminal that is too narrow, the widest columns are cut short."""
    lines = [[title.upper() for title in titles], *([printable(cell) or "-" for cell in row] for row in cells)]
    widths = [max(map(_width, column)) for column in zip(*lines)]
    on_terminal = sys.stdout.isatty()
    room = shutil.get_terminal_size().columns - indent - 2 * len(widths) + 1
    while on_terminal and sum(widths) > room and max(widths) > _NARROWEST:
        widths[widths.index(max(widths))] -= 1
    for number, line in enumerate(lines):
        padded = [_fit(cell, width, at in right) for at, (cell, width) in enumerate(zip(line, widths))]
        if on_terminal and number and state_at is not None:
            padded[state_at] = coloured(padded[state_at], line[state_at])
        text = " " * indent + "  ".join(padded).rstrip()
        sys.stdout.write(f"{styled(text, bold=True) if on_terminal and not number else text}\n")
    sys.stdout.flush()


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


def print_csv(rows: Sequence[Row], keys: Sequence[str]) -> None:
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
