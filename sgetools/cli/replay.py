"""`sgetools policy replay`."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Sequence
from typing import Any

import click

from sgetools.admin.replay import replay
from sgetools.admin.replay_tally import COUNTS
from sgetools.cli.common import json_option, open_sources, print_json
from sgetools.cli.options import Moment
from sgetools.cli.tables import print_table
from sgetools.cli.terminal import print_field, styled, warn
from sgetools.system.text import printable
from sgetools.views.columns import format_time

_MONTH, _MOST_USERS = 30 * 86400, 20
_POLICIES = {"draft": "draft", "in_force": "in force"}
_TITLES = dict(zip(COUNTS, ("Refused", "Changed", "Moved", "Would have died")))
_File = click.Path(exists=True, dir_okay=False)


@click.command("replay")
@click.argument("draft", required=False, type=_File)
@click.option("--since", type=Moment(), help="30d, 2027-03-01 or all. The default is 30d, and with --accounting all.")
@click.option("--until", type=Moment(), help="Only what had ended before then.")
@click.option("--accounting", multiple=True, type=_File, metavar="FILE", help="Read this file and its rotations.")
@click.option("--list", "listing", is_flag=True, help="Also list every job that is refused or changed.")
@json_option
def command(
    draft: str | None, since: float | None, until: float | None, accounting: Sequence[str], listing: bool, as_json: bool
) -> None:
    """Run past jobs through DRAFT and through the policy in force, and count what each would have done to them."""
    logging.disable()
    since = since if since is not None else 0 if accounting else (until or time.time()) - _MONTH
    with open_sources(accounting) as sources:
        view = replay(sources, draft, since, math.inf if until is None else until, listing=listing)
    for note in view["notes"]:
        warn(note)
    if as_json:
        print_json(view)
        return
    parts = {title: view[key] for key, title in _POLICIES.items() if view[key]}
    period = f"that ended from {format_time(since)}" if since else "in accounting"
    differing = f" The two policies differ on {view['differing']}." * (len(parts) > 1)
    click.echo(f"{view['jobs']} jobs {period}{f' until {format_time(until)}' if until else ''}.{differing}\n")
    totals = [(title, *(str(part[key]) for key in COUNTS)) for title, part in parts.items()]
    print_table(("Policy", *_TITLES.values()), totals, range(1, 5))
    _print_rules(parts)
    _print_users(parts)
    _print_examples(next(iter(parts.values())))
    _heading("Accounting cannot tell")
    for text in view["unknown"]:
        print_field("-", text, width=1)


def _heading(text: str) -> None:
    click.echo("\n" + styled(text, bold=True))


def _print_rules(parts: dict[str, Any]) -> None:
    keys = [key for key in COUNTS if key != "moved"]
    cells = [
        (row["rule"] + " (warn only)" * row["warn_only"], title, *(str(row[key]) for key in keys))
        for title, part in parts.items()
        for row in part["rules"]
    ]
    if cells:
        click.echo()
        print_table(("Rule", "Policy", *map(_TITLES.__getitem__, keys)), cells, range(2, 5))


def _print_users(parts: dict[str, Any]) -> None:
    first, *others = parts.values()
    now = {row["user"]: row for part in others for row in part["users"]}
    rows = [
        row for row in first["users"] if any(each[key] for each in (row, now.get(row["user"], row)) for key in COUNTS)
    ]
    cells = [
        (row["user"], str(row["jobs"]), *(f"{row[k]} ({now[row['user']][k]})" if now else str(row[k]) for k in COUNTS))
        for row in rows[:_MOST_USERS]
    ]
    if cells:
        click.echo()
        print_table(("User", "Jobs", *_TITLES.values()), cells, range(1, 6))
        more = f"--json has {len(rows) - _MOST_USERS} more users." * (len(rows) > _MOST_USERS)
        if footer := f"{'In brackets, the policy in force. ' * bool(now)}{more}".strip():
            click.echo(footer)


def _print_examples(part: dict[str, Any]) -> None:
    for rule in (rule for rule in part["rules"] if rule["examples"]):
        _heading(f"Examples of {printable(rule['rule'])}")
        for each in rule["examples"]:
            print_field(str(each["job_id"]), f"{each['user']}, {_TITLES[each['result']].lower()}: {each['detail']}")
    if rows := part.get("listed"):
        _heading("Jobs")
        cells = [
            (
                str(row["job_id"]),
                row["user"],
                row["would_have_died_at"] or "",
                row["refusal"] or "; ".join(row["changes"]),
            )
            for row in rows
        ]
        print_table(("Job", "User", "Dies at", "Refusal or changes"), cells, (0,))
