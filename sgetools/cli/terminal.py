"""Printing for a person: colours, warnings and labelled fields."""

from __future__ import annotations

import os
import shutil
import sys
import textwrap
from collections.abc import Iterable

import click

from sgetools.gridengine.ranges import format_ranges
from sgetools.system.text import printable

_COLOURS = {
    "ok": "green",
    "completed": "green",
    "running": "cyan",
    "pending": "yellow",
    "held": "yellow",
    "suspended": "yellow",
}
_MOST_RANGE_TEXT = 400


def shortened_ranges(numbers: Iterable[int]) -> str:
    ranges = format_ranges(numbers)
    return ranges if len(ranges) <= _MOST_RANGE_TEXT else ranges[:_MOST_RANGE_TEXT].rpartition(",")[0] + ",..."


def warn(text: str) -> None:
    click.echo(f"sgetools: {printable(text)}", err=True)


def styled(text: str, **style: object) -> str:
    """click drops the colours where output is no terminal."""
    return text if os.environ.get("NO_COLOR") else click.style(text, **style)  # type: ignore[arg-type]


def coloured(text: str, state_or_reason: str) -> str:
    return styled(text, fg=_COLOURS.get(state_or_reason, "red"))


def print_field(label: str, text: object, indent: int = 2, width: int = 10) -> None:
    """A labelled paragraph, wrapped between words on a terminal and not at all elsewhere."""
    lines = [printable(str(text))]
    if sys.stdout.isatty():
        room = max(30, shutil.get_terminal_size().columns - indent - width - 2)
        lines = textwrap.wrap(lines[0], room, break_long_words=False, break_on_hyphens=False)
    for at, line in enumerate(lines):
        click.echo(f"{'':{indent}}{styled(f'{label * (not at):{width}}', dim=True)} {line}")
