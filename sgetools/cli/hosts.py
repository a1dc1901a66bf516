"""`sgetools hosts`."""

from __future__ import annotations

import click

from sgetools.cli.common import json_option, open_sources, print_json
from sgetools.cli.tables import print_table
from sgetools.cli.terminal import print_field, styled
from sgetools.errors import SgetoolsError
from sgetools.gridengine.health import SICK
from sgetools.gridengine.host_names import short_name
from sgetools.history.failing_hosts import FAILING
from sgetools.home.places import Home
from sgetools.system.text import suggestion
from sgetools.views.columns import format_consumables, format_size, format_typed
from sgetools.views.health import TROUBLED, health_in_words
from sgetools.views.hosts import describe_hosts
from sgetools.views.rows import Row, matches_any


@click.command("hosts")
@click.argument("patterns", nargs=-1, metavar="[HOST]...")
@click.option("--resources", is_flag=True, help="List all of the cluster's resources, and no hosts.")
@click.option("--resume", "resuming", is_flag=True, help="Put these hosts back in service. For admins.")
@json_option
def command(patterns: tuple[str, ...], resources: bool, resuming: bool, as_json: bool) -> None:
    """Show each host's health, memory, load, slots, consumables, queue errors and watcher.

    HOST is a name, a pattern or a host group.
    """
    if resuming and not patterns:
        raise SgetoolsError("name the hosts to put back.")
    with open_sources() as sources:
        view = describe_hosts(sources)
        if not view["resources"]:
            raise SgetoolsError("only qmaster knows the hosts.")
        wanted = sources.host_patterns(patterns) or ["*"]
        hosts = [row for row in view["hosts"] if matches_any([row["host"], short_name(row["host"])], wanted)]
        if patterns and not hosts:
            known = [row["host"] for row in view["hosts"]]
            raise SgetoolsError(f"the cell has no host {patterns[0]}.{suggestion(patterns[0], known)}")
        if resuming:
            _resume(hosts)
            return
        if as_json:
            print_json(view | {"hosts": hosts})
            return
        if not resources:
            _print_hosts(hosts)
            click.echo()
        _print_resources([row for row in view["resources"] if resources or row["capacity"] is not None])


def _resume(hosts: list[Row]) -> None:
    from sgetools.admin.resume import resume

    troubled = [row for row in hosts if row["health"] in TROUBLED]
    resume(Home.from_environment(), [row["host"] for row in troubled])
    for row in troubled:
        click.echo(f"{row['host']} takes jobs again from its next load report, if the hooks can start there.")
    if not troubled:
        click.echo("Nothing is held against these hosts.")


def _print_hosts(hosts: list[Row]) -> None:
    cells = [
        (
            row["host"],
            row["health"] if row["state"] == "ok" and row["health"] in (SICK, FAILING) else row["state"],
            "" if row["load"] is None else f"{row['load']:.2f}/{row['cores']}",
            f"{format_size(row['memory_used'])}/{format_size(row['memory_total'])}",
            f"{row['slots_used']}/{row['slots_total']}",
            str(row["jobs"]),
            row["watcher"],
            format_consumables(row["consumables"]),
        )
        for row in hosts
    ]
    print_table(("Host", "State", "Load", "Memory", "Slots", "Jobs", "Watcher", "Consumables"), cells, (2, 3, 4, 5), 1)
    troubles = [
        (row["host"], f"{health_in_words(row['health'], row['health_since'])}: {row['health_reason']}")
        for row in hosts
        if row["health"] in TROUBLED
    ]
    troubles += [(f"{q['queue']}@{q['host']}", text) for row in hosts for q in row["queues"] for text in q["messages"]]
    troubles += [(f"watcher@{row['host']}", row["watcher_problem"]) for row in hosts if row["watcher_problem"]]
    if troubles:
        click.echo("\n" + styled("Troubles", bold=True))
    for where, text in troubles:
        print_field(where, text, width=max(len(where) for where, _ in troubles))


def _print_resources(resources: list[Row]) -> None:
    per = {"YES": "per slot", "JOB": "per job", "HOST": "per host"}
    cells = [
        (row["name"], row["shortcut"], row["type"].lower(), per.get(row["consumable"], ""), row["default"])
        + tuple("" if row[key] is None else format_typed(row[key], row["type"]) for key in ("used", "capacity"))
        for row in resources
    ]
    print_table(("Resource", "Shortcut", "Type", "Consumed", "Default", "Used", "Capacity"), cells, (5, 6))
