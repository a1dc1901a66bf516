"""`sgetools install`."""

from __future__ import annotations

import click

from sgetools.admin.install import install, plan_install
from sgetools.gridengine.cell import Cell
from sgetools.home import Home


@click.command("install")
@click.option("--yes", "-y", is_flag=True, help="Ask nothing.")
def command(yes: bool) -> None:
    """Set the cell's JSV and the queues' prolog and epilog."""
    plan = plan_install(Cell.from_environment(), Home.from_environment())
    click.echo(f"Files go to {plan.home.path}")
    for change in plan.changes:
        click.echo(f"{change.queue or 'global'} {change.attribute}: {change.original} -> {change.installed}")
    if not yes:
        click.confirm("Go ahead?", abort=True)
    install(plan)
