"""`sgetools policy check` and `sgetools policy try`."""

from __future__ import annotations

import getpass
import logging
import sys

import click

from sgetools.admin.review import review_settings
from sgetools.admin.trial import try_policy
from sgetools.cli import replay
from sgetools.cli.common import json_option, print_json
from sgetools.cli.terminal import styled, warn
from sgetools.system.text import printable

_file_option = click.option(
    "--file", "-f", "path", type=click.Path(exists=True, dir_okay=False), help="A draft, in place of the cell's file."
)


@click.group("policy")
def command() -> None:
    """Check sgetools.toml, or try its rules on a job or on past jobs, before it matters."""


command.add_command(replay.command)


@command.command("check")
@click.argument("file", required=False, type=click.Path(exists=True, dir_okay=False))
@_file_option
@json_option
def check(file: str | None, path: str | None, as_json: bool) -> None:
    """Name the mistakes in sgetools.toml, or in FILE. The exit status is 1 if there are any."""
    review = review_settings(file or path)
    if as_json:
        print_json(review._asdict())
    else:
        for line in (*review.notes, *(f"{review.path}: {mistake}" for mistake in review.mistakes)):
            warn(line)
        if not review.mistakes:
            click.echo(printable(f"{review.path} is good. Rules: {', '.join(review.rules) or 'none'}."))
    sys.exit(bool(review.mistakes))


@command.command("try", context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
@click.argument("options", nargs=-1, type=click.UNPROCESSED, metavar="-- QSUB_OPTIONS")
@click.option("--file", "path", type=click.Path(exists=True, dir_okay=False), help="A draft to try.")
@click.option("--user", default=getpass.getuser, help="Who submits. The default is you.")
@click.option("--group", help="Their primary group, if this host does not know it.")
@click.option("--interactive", is_flag=True, help="As qrsh, not qsub.")
@json_option
def try_(
    options: tuple[str, ...], path: str | None, user: str, group: str | None, interactive: bool, as_json: bool
) -> None:
    """Show what each rule would do to a job, and submit nothing. The exit status is 1 if one refuses or fails."""
    logging.disable()  # The trial's own log has the same lines.
    trial = try_policy(options, path, user, group, interactive)
    if as_json:
        print_json(trial._asdict() | {"rules": [step._asdict() for step in trial.rules]})
    else:
        for step in trial.rules:
            click.echo(styled(printable(step.rule), bold=True) + " (warn only: not applied)" * step.warn_only)
            for line in (*step.changes, *([f"refuses: {step.refusal}"] if step.refusal else [])):
                click.echo(f"  {printable(line)}")
        for line in trial.log:
            warn(line)
        outcome = f"Refused: {trial.message}" if trial.result != "accept" else "Accepted."
        outcome += f" No rule changes this job of {user}." * (not trial.rules and not trial.failed)
        click.echo(printable(outcome) + "".join(f"\n  {printable(f'{k}={v}')}" for k, v in trial.variables.items()))
    sys.exit(trial.result != "accept" or trial.failed)
