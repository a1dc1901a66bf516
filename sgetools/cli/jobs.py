"""`sgetools jobs`."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from typing import Any

import click

from sgetools.cli.common import accounting_option, json_option, open_sources, print_json
from sgetools.cli.listing import Listing, print_counts
from sgetools.cli.options import Moment, columns_option, csv_option, filter_options, sort_option
from sgetools.cli.tables import print_csv
from sgetools.cli.terminal import print_field, styled
from sgetools.history.job import STATES
from sgetools.views.columns import JOB_COLUMNS, format_numbers
from sgetools.views.job_filter import Filter
from sgetools.views.jobs import list_jobs, summarise_waiting
from sgetools.views.rows import Row, count_states
from sgetools.views.waiting.wait import reason_in_words

_RECENT, _MOST_CAUSES = 86400, 50
_WAITING = ("job_id", "name", "owner", "state", "slots", "priority", "urgency", "tickets", "posix_priority", "eligible")
_USUAL = ("job_id", "name", "owner", "state", "percent", "slots", "host", "wallclock")


@click.command("jobs", epilog=f"Columns: {', '.join(JOB_COLUMNS)}.")
@filter_options(whose="Whose jobs. The default is yours.", states=STATES)
@click.option("--since", type=Moment(), help="Finished jobs from then on: 7d, 2027-03-01, all. The default is 24h.")
@click.option("--until", type=Moment(), help="Only what had ended, or was submitted, before then.")
@columns_option
@sort_option
@click.option("--summary", is_flag=True, help="Only count the jobs in each state, and with --state pending by reason.")
@json_option
@csv_option
@accounting_option
def command(
    owners: list[str],
    everyone: bool,
    since: float | None,
    until: float | None,
    columns: str | None,
    sort: str | None,
    summary: bool,
    as_json: bool,
    as_csv: bool,
    accounting: Sequence[str],
    **patterns: list[str],
) -> None:
    """List pending, running and recently finished jobs, with the reason for each that failed.

    With --state pending the columns are those of the priority. With --accounting the default is all of the file.
    """
    listing = Listing(JOB_COLUMNS, columns, sort)
    with open_sources(accounting) as sources:
        since = since if since is not None else 0 if accounting else (until or time.time()) - _RECENT
        names_nobody = not (everyone or owners)
        owners = [] if everyone else owners or ([] if accounting else [sources.caller])
        wanted = Filter(owners, since=since, until=math.inf if until is None else until, **patterns)
        if summary and wanted.is_about_waiting and sources.cell and not as_csv:
            for_everyone = names_nobody and sources.may_see_all_of("")
            _print_waiting(*summarise_waiting(sources, wanted, for_everyone=for_everyone), for_everyone, as_json)
            return
        rows = list_jobs(sources, wanted)
        if not summary:
            listing.print(rows, _usual_columns(rows, wanted), "job", as_json=as_json, as_csv=as_csv)
        elif as_json:
            print_json(count_states(rows))
        elif as_csv:
            print_csv([{"state": state, "jobs": n} for state, n in count_states(rows).items()], ("state", "jobs"))
        else:
            print_counts(count_states(rows), "job")


def _print_waiting(states: dict[str, int], waiting: dict[str, Any], for_everyone: bool, as_json: bool) -> None:
    if as_json:
        print_json(states | waiting)
        return
    total = sum(waiting["by_reason"].values())
    if for_everyone:
        click.echo(f"Of all users' jobs, {total} wait{'s' * (total == 1)}.")
    else:
        print_counts(states, "job")
    for word, count in waiting["by_reason"].items():
        click.echo(f"{count:>8}  {word:<12} {reason_in_words(word)}")
    for each in waiting["never"][:_MOST_CAUSES]:
        jobs = f"Job{'s' * (len(each['job_ids']) > 1)} {format_numbers(each['job_ids'])}"
        click.echo("\n" + styled(f"{jobs} of {each['owner']}", bold=True))
        print_field("what", each["message"])
        print_field("advice", each["advice"])
    if len(waiting["never"]) > _MOST_CAUSES:
        click.echo(f"\n--json lists all {len(waiting['never'])} such groups.")


def _usual_columns(rows: Sequence[Row], wanted: Filter) -> list[str]:
    arrays = ["task_states"] if any(row["is_array"] for row in rows) else []
    return [*(_WAITING if wanted.is_about_waiting else _USUAL), *arrays, "diagnosis"]
