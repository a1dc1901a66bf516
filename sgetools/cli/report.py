"""`sgetools report`."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Sequence
from typing import Any

import click

from sgetools.cli.common import accounting_option, json_option, open_sources, print_json
from sgetools.cli.options import Moment, csv_option, filter_options
from sgetools.cli.tables import print_csv, print_table
from sgetools.cli.terminal import print_field, styled
from sgetools.history.query import KEYS
from sgetools.system.text import printable
from sgetools.views.columns import format_time
from sgetools.views.job_filter import Filter
from sgetools.views.report import AMOUNTS, parse_keys, report
from sgetools.views.report_columns import ABORTS, advice_in_words, efficiency_figures, group_names, without_figures

_WEEK, _MOST_ADVISED, _BAR = 7 * 86400, 20, 12


@click.command("report")
@click.option("--efficiency", "of_use", is_flag=True, help="Show what was used against what was reserved.")
@click.option("--by", metavar="KEY,...", help=f"{', '.join(KEYS)}. The default is reason, and with --efficiency user.")
@click.option("--since", type=Moment(), help="7d, 2027-03-01 or all. The default is 7d, and with --accounting all.")
@click.option("--until", type=Moment(), help="Only what had ended before then.")
@filter_options(whose="Whose jobs. The default is everyone's.", states=("completed", "failed"))
@json_option
@csv_option
@accounting_option
def command(
    of_use: bool,
    by: str | None,
    since: float | None,
    until: float | None,
    everyone: bool,
    owners: list[str],
    as_json: bool,
    as_csv: bool,
    accounting: Sequence[str],
    **patterns: list[str],
) -> None:
    """Count jobs, aborts and the core-hours lost to them, or with --efficiency those left idle.

    Each attempt of each task counts as a job. With --efficiency --by name it suggests a request for each name.
    """
    keys = parse_keys(by if by is not None else "user" if of_use else "reason")
    since = since if since is not None else 0 if accounting else (until or time.time()) - _WEEK
    wanted = Filter([] if everyone else owners, since=since, until=math.inf if until is None else until, **patterns)
    with open_sources(accounting) as sources:
        if not sources.accounting.files:
            sources.note("there is no accounting file.")
        if of_use:
            from sgetools.views.efficiency import efficiency

        view = (efficiency if of_use else report)(sources, keys, wanted)
    if as_json:
        print_json(view)
    elif as_csv:
        names = [name for key in keys for name in (key, *["limit"] * (key == "reason"))]
        figures = [key for key in (view["rows"] or [view["total"]])[0] if key not in (*names, "fault")]
        print_csv(view["rows"], [*names, *(figures if of_use else AMOUNTS)])
    else:
        period = f"from {format_time(since)}" if since else "in all of accounting"
        click.echo(f"Jobs that ended {period}{f' until {format_time(until)}' if until else ''}\n")
        _print_rows(view, keys, of_use)
        if of_use:
            _print_advice(view, keys)


def _print_rows(view: dict[str, Any], keys: Sequence[str], of_use: bool) -> None:
    figures, rows = efficiency_figures(view["total"]) if of_use else ABORTS, [*view["rows"], view["total"]]
    names = [*(group_names(keys, row) for row in view["rows"]), ["total", *[" "] * (len(keys) - 1)]]
    titles = [*keys, *(figure.title for figure in figures)]
    cells = [[*own, *(figure.text(row) for figure in figures)] for own, row in zip(names, rows)]
    more = {"Fault": [row.get("fault") or "" for row in rows]} if "reason" in keys and not of_use else {}
    if sys.stdout.isatty():
        more[" "] = [*_bars([row["idle_core_seconds" if of_use else "core_seconds_lost"] for row in view["rows"]]), " "]
    cells = [[*line, *(column[at] for column in more.values())] for at, line in enumerate(cells)]
    print_table([*titles, *more], cells, range(len(keys), len(titles)))


def _bars(amounts: Sequence[float]) -> list[str]:
    most = max(amounts, default=0) or 1
    eighths = (round(8 * _BAR * amount / most) for amount in amounts)
    return ["█" * (count // 8) + " ▏▎▍▌▋▊▉"[count % 8] for count in eighths]


def _print_advice(view: dict[str, Any], keys: Sequence[str]) -> None:
    if words := without_figures(view["total"]):
        click.echo(f"\n{words}")
    advised = [(" ".join(group_names(keys, row)), words) for row in view["rows"] if (words := advice_in_words(row))]
    if advised:
        click.echo("\n" + styled("What to ask for", bold=True))
    for name, words in advised[:_MOST_ADVISED]:
        print_field(printable(name), words, width=min(40, max(len(name) for name, _ in advised[:_MOST_ADVISED])))
    if len(advised) > _MOST_ADVISED:
        click.echo(f"--csv and --json have {len(advised) - _MOST_ADVISED} more.")
