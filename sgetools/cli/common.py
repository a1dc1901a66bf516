"""What the commands that read have in common: options, JSON, and the warnings of their sources."""

from __future__ import annotations

import contextlib
import json
import sys
import time
from collections.abc import Callable, Iterator, Sequence

import click

from sgetools.cli.terminal import warn
from sgetools.history.sources import Sources

_BAR_AFTER = 0.5

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, with numbers in bytes and seconds.")
accounting_option = click.option(
    "--accounting",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False),
    metavar="FILE",
    help="Read this accounting file and its rotations, and nothing else. Needs no cell.",
)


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
    """It appears only during a slow scan, and goes when the scan is done."""
    began, shown = time.monotonic(), list[Callable[[int], None]]()

    def advance(done: int, total: int) -> None:
        if done >= total:
            bars.close()
            shown.clear()
        elif shown:
            shown[0](done)
        elif time.monotonic() - began > _BAR_AFTER:
            from rich.console import Console
            from rich.progress import Progress

            bar = bars.enter_context(Progress(console=Console(stderr=True), transient=True, redirect_stdout=False))
            task = bar.add_task("Reading accounting", total=total, completed=done)
            shown.append(lambda completed: bar.update(task, completed=completed))

    return advance


def print_json(value: object) -> None:
    click.echo(json.dumps(value, allow_nan=False))
