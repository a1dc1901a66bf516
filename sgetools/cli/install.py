"""`sgetools install`."""

from __future__ import annotations

import json
import os
from functools import partial

import click

from sgetools.admin.install import files_to_write, install
from sgetools.admin.plan import Options, Plan, plan_install
from sgetools.cli.main import exit_on_termination
from sgetools.cli.terminal import styled, warn
from sgetools.gridengine.cell import Cell
from sgetools.home.places import Home
from sgetools.system.text import printable

yes_option = click.option("--yes", "-y", is_flag=True, help="Ask nothing.")
dry_run_option = click.option("--dry-run", "-n", is_flag=True, help="Show the changes and make none.")


@click.command("install")
@yes_option
@dry_run_option
@click.option("--queue", "-q", "queues", multiple=True, metavar="NAME", help="Add the hooks to this queue only.")
@click.option("--jsv/--no-jsv", default=None, help="Whether to set the cell's JSV. The first install does.")
@click.option("--epilog/--no-epilog", default=None, help="Without our epilog, the watcher does its work.")
@click.option("--mailer/--no-mailer", default=None, help="Put the reason and the advice into mail about a job.")
@click.option("--health/--no-health", default=None, help="Whether a load sensor takes sick hosts out. Usually it does.")
@click.option("--scripts-dir", metavar="DIR", help="Put the entry scripts and their code here, say on a local disk.")
@click.option(
    "--env-program",
    type=click.Path(exists=True, dir_okay=False, executable=True),
    help="A statically linked env, for engines that pass loader variables to root.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the changes as JSON. It needs --dry-run or --yes.")
def command(
    yes: bool,
    dry_run: bool,
    queues: tuple[str, ...],
    jsv: bool | None,
    epilog: bool | None,
    mailer: bool | None,
    health: bool | None,
    scripts_dir: str | None,
    env_program: str | None,
    as_json: bool,
) -> None:
    """Set the cell's JSV and the queues' prolog and epilog. The site's own keep running. Run it again to upgrade."""
    if as_json and not (yes or dry_run):
        raise click.UsageError("--json asks nothing, so it needs --dry-run or --yes.")
    names = [name for option in queues for name in option.split(",")]
    scripts, env = (path and os.path.abspath(path) for path in (scripts_dir, env_program))
    plan = plan_install(
        Cell.from_environment(), Home.from_environment(), Options(names, jsv, scripts, env, epilog, mailer, health)
    )
    files = files_to_write(plan)
    is_new = bool(files or plan.changes)
    if as_json:
        if not dry_run:
            exit_on_termination(1)
            install(plan, partial(announce_wait, err=True))
        changes = [change._asdict() for change in plan.changes]
        said = {"changed": is_new, "changes": changes, "files": files, "home": plan.home.path}
        click.echo(json.dumps(said | {"warnings": plan.warnings, "differences": plan.differences}))
        return
    click.echo(printable(f"Files go to {plan.home.path}, and are run with {plan.installation.python}."))
    if agree(plan, yes, dry_run):
        install(plan, announce_wait)
        next_steps = "Now start or restart `sgetools watch` on each execution host, and run `sgetools doctor`."
        click.echo(f"Installed. {next_steps}" if is_new else "Installed already. Nothing has changed.")


def announce_wait(seconds: float, purpose: str, *, err: bool = False) -> None:
    click.echo(f"Waiting up to {seconds:.0f} s for {purpose}.", err=err)


def agree(plan: Plan, yes: bool, dry_run: bool) -> bool:
    """Show the plan, and say whether to carry it out."""
    for change in plan.changes:
        place = f"queue {change.queue}" if change.queue else f"host {change.host}" if change.host else "cluster"
        click.echo(styled(f"{place}: {change.attribute}", bold=True))
        click.echo(
            f"  now   {printable(change.before or '(not set)')}\n  then  {printable(change.after or '(not set)')}"
        )
    if not plan.changes:
        click.echo("The cell's configuration stays as it is.")
    for difference in plan.differences:
        warn(f"users will notice: {difference}")
    for warning in plan.warnings:
        warn(f"note: {warning}")
    exit_on_termination(1)  # So that being told to stop undoes what is half done.
    return not dry_run and (yes or click.confirm("Go ahead?", abort=True))
