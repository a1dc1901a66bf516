"""What the commands that read have in common: options, JSON, and the warnings of their sources."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Iterator, Sequence

import click

from sgetools.text import printable
from sgetools.views.sources import Sources

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, with numbers in bytes and seconds.")
accounting_option = click.option(
    "--accounting",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False),
    metavar="FILE",
    help="Read this accounting file and its rotations, and nothing else. Needs no cell.",
)

_COLOURS = {
    "ok": "green",
    "completed": "green",
    "running": "cyan",
    "pending": "yellow",
    "held": "yellow",
    "suspended": "yellow",
}


@contextlib.contextmanager
def open_sources(accounting: Sequence[str] = ()) -> Iterator[Sources]:
    sources = Sources.from_environment(accounting)
    try:
        with contextlib.ExitStack() as bars:
            if sys.stderr.isatty():
                sources.progress = _progress_bar(bars)
            yield sources
    finally:
        for problem in sources.problems[:20]:
            warn(problem)


def _progress_bar(bars: contextlib.ExitStack) -> Callable[[int, int], None]:
    """It appears once a scan has taken half a second, and goes when the scan is done."""
    began, shown = time.monotonic(), list[Callable[[int], None]]()

    def advance(done: int, total: int) -> None:
        if done >= total:
            bars.close()
            shown.clear()
        elif shown:
            shown[0](done)
        elif time.monotonic() - began > 0.5:
            from rich.console import Console
            from rich.progress import Progress

            bar = bars.enter_context(Progress(console=Console(stderr=True), transient=True, redirect_stdout=False))
            task = bar.add_task("Reading accounting", total=total, completed=done)
            shown.append(lambda completed: bar.update(task, completed=completed))

    return advance


def warn(text: str) -> None:
    click.echo(f"sgetools: {printable(text)}", err=True)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, allow_nan=False))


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
