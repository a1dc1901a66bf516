"""`sgetools uninstall`."""

from __future__ import annotations

import click

from sgetools.admin.install import uninstall
from sgetools.admin.plan import plan_uninstall
from sgetools.cli.install import agree, announce_wait, dry_run_option, yes_option
from sgetools.gridengine.cell import Cell
from sgetools.home.places import Home


@click.command("uninstall")
@yes_option
@dry_run_option
def command(yes: bool, dry_run: bool) -> None:
    """Put the cell's configuration back as it was. The records stay."""
    plan = plan_uninstall(Cell.from_environment(), Home.from_environment())
    if agree(plan, yes, dry_run):
        uninstall(plan, announce_wait)
        click.echo(f"Uninstalled. Stop the watchers. Keep {plan.home.path} until the jobs now running have ended.")
