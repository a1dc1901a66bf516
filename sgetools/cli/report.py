"""`sgetools report`."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence

import click

from sgetools.cli.common import accounting_option, json_option, open_sources, print_json
from sgetools.cli.options import Moment, csv_option
from sgetools.cli.tables import print_csv, print_table
from sgetools.views.columns import format_time
from sgetools.views.report import GROUPINGS, report
from sgetools.views.rows import Row

_WEEK = 7 * 86400
_AMOUNTS = ("jobs", "aborts", "core_seconds", "core_seconds_lost")


@click.command("report")
@click.option("--since", type=Moment(), help="7d, 2027-03-01 or all. The default is 7d, and with --accounting all.")
@click.option("--until", type=Moment(), help="Only what had ended before then.")
@click.option("--by", type=click.Choice(list(GROUPINGS)), default="reason", show_default=True)
@json_option
@csv_option
@accounting_option
def command(
    since: float | None, until: float | None, by: str, as_json: bool, as_csv: bool, accounting: Sequence[str]
) -> None:
    """Count jobs, aborts and the core-hours lost to them. Each attempt of each task counts as a job."""
    since = since if since is not None else 0 if accounting else (until or time.time()) - _WEEK
    with open_sources(accounting) as sources:
        if not sources.accounting.files:
            sources.note("there is no accounting file.")
        view = report(sources, by, since, math.inf if until is None else until)
    if as_json:
        print_json(view)
    elif as_csv:
        print_csv(view["rows"], [by, *["limit"] * (by == "reason"), *_AMOUNTS])
    else:
        period = f"from {format_time(since)}" if since else "in all of accounting"
        click.echo(f"Jobs that ended {period}{f' until {format_time(until)}' if until else ''}\n")
        cells = [_cells(f"{row[by]} {row.get('limit') or ''}".strip(), row) for row in view["rows"]]
        titles: tuple[str, ...] = (by, "Jobs", "Aborts", "Aborted", "Core-hours", "Core-hours lost")
        if by == "reason":
            titles, cells = (*titles, "Fault"), [(*line, row["fault"] or "") for line, row in zip(cells, view["rows"])]
        print_table(titles, [*cells, (*_cells("total", view["total"]), "")[: len(titles)]], range(1, 6))


def _cells(name: str, row: Row) -> tuple[str, ...]:
    share = f"{row['aborts'] / row['jobs']:.0%}" if row["jobs"] else ""
    return name, str(row["jobs"]), str(row["aborts"]), share, *(f"{row[key] / 3600:.1f}" for key in _AMOUNTS[2:])
