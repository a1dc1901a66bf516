"""`sgetools wait`."""

from __future__ import annotations

import contextlib
import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence

import click

from sgetools.actions.rerun_plan import Plan
from sgetools.actions.wait import Ending, Waiter
from sgetools.cli.common import json_option, open_sources, print_json
from sgetools.cli.main import exit_on_termination
from sgetools.cli.options import Period
from sgetools.cli.rerun import print_rerun
from sgetools.cli.terminal import shortened_ranges, warn
from sgetools.cli.why import print_answers
from sgetools.records.reruns import Rerun
from sgetools.system.text import printable
from sgetools.views.job_reference import parse_selection

_TIMED_OUT = 124


@click.command("wait")
@click.argument("jobs", metavar="JOB[.TASKS]...", nargs=-1, required=True)
@click.option(
    "--retry",
    type=click.IntRange(0, 100),
    default=0,
    metavar="N",
    help="Up to N times, rerun what is retryable or has a suggestion.",
)
@click.option("--timeout", type=Period(), help="Give up after this long, as in 90, 30m or 2h. The jobs go on.")
@json_option
def command(jobs: Sequence[str], retry: int, timeout: float | None, as_json: bool) -> None:
    """Wait until jobs end, and say how. Exits with 0 if all completed, 1 if not, and 124 at the timeout.

    A job that is in error, can never start, or waits for such a job counts as ended.
    """
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    exit_on_termination(1)  # So that a rerun which is half submitted is taken back.
    endings: list[Ending] = []
    reruns: list[tuple[Plan, Rerun]] = []
    with open_sources() as sources, _progress_bar() as show:
        waiter = Waiter(sources, list(map(parse_selection, jobs)), retry, lambda *rerun: reruns.append(rerun))
        warned = 0
        while True:
            endings += (new := waiter.look())
            if new or sources.problems[warned:]:
                show(None)
            for problem in sources.problems[warned:]:
                warn(problem.replace("Only history is shown.", "The wait goes on."))
            warned = len(sources.problems)
            for ending in new:
                _print_ending(ending, reruns, as_json)
            if not waiter.unfinished or time.monotonic() >= deadline:
                break
            show(waiter.progress)
            time.sleep(max(0, min(waiter.pause, deadline - time.monotonic())))
        sources.problems.clear()
    if as_json:
        print_json([answer.as_json() for ending in endings for answer in ending.answers])
    if waiter.unfinished:
        warn(f"the time is up, and these jobs have not ended: {shortened_ranges(waiter.unfinished)}.")
        sys.exit(_TIMED_OUT)
    sys.exit(0 if all(ending.is_complete for ending in endings) else 1)


def _print_ending(ending: Ending, reruns: Sequence[tuple[Plan, Rerun]], as_json: bool) -> None:
    if not as_json:
        print_answers(ending.answers, is_brief=True)
        for plan, rerun in reruns:
            if rerun.rerun_of == ending.job_id:
                print_rerun(plan, rerun.job_id)
    if ending.remark:
        click.echo(printable(ending.remark), err=as_json)


@contextlib.contextmanager
def _progress_bar() -> Iterator[Callable[[tuple[int, int] | None], None]]:
    """Give a function that shows so many tasks of so many on a terminal, or with None makes room for text."""
    if not sys.stderr.isatty():
        yield lambda progress: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = "Waiting", BarColumn(), MofNCompleteColumn(), "tasks ended", TimeElapsedColumn()
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False, refresh_per_second=1)
    task = bar.add_task("")

    def show(progress: tuple[int, int] | None) -> None:
        if progress:
            bar.update(task, completed=progress[0], total=progress[1])
            bar.start()
        else:
            bar.stop()

    try:
        yield show
    finally:
        bar.stop()
