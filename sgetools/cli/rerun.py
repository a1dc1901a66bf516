"""`sgetools rerun`."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

import click

from sgetools.actions.open_tasks import OpenTasks, find_open_tasks
from sgetools.actions.qsub_command import checked_options
from sgetools.actions.rerun import commands_of, one_rerun_at_a_time, submit
from sgetools.actions.rerun_plan import Change, Plan, Wishes, plan_rerun
from sgetools.cli.common import json_option, open_sources, print_json
from sgetools.cli.main import exit_on_termination
from sgetools.cli.terminal import print_field, shortened_ranges, styled, warn
from sgetools.gridengine.ranges import format_ranges
from sgetools.system.text import printable
from sgetools.views.job_reference import parse_selection
from sgetools.views.remedies import Remedies


class _WithQsubOptions(click.Command):
    """click would not say where the `--` was."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        at = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:at])
        ctx.params["options"] = args[at + 1 :]
        return rest


@click.command("rerun", cls=_WithQsubOptions)
@click.argument("job", metavar="JOB[.TASKS] [-- QSUB OPTIONS]")
@click.option("--as-is", is_flag=True, help="Change no request.")
@click.option("--edited", is_flag=True, help="Run the script as it is now, and not as it was submitted.")
@click.option("--dry-run", "-n", is_flag=True, help="Show the commands and submit nothing.")
@json_option
def command(job: str, as_is: bool, edited: bool, dry_run: bool, as_json: bool, options: Sequence[str]) -> None:
    """Submit again what did not complete, with the requests that `why` suggests.

    TASKS is such as 7 or 3,10-20. Options after -- go to qsub, and win: sgetools rerun 4711 -- -l h_rt=48:0:0
    """
    selection, wishes = parse_selection(job), Wishes(as_is, edited, options)
    checked_options(options)
    exit_on_termination(1)  # So that a rerun which is half submitted is taken back.
    with open_sources() as sources, contextlib.ExitStack() as stack:
        if not dry_run:
            stack.enter_context(one_rerun_at_a_time(sources, selection.job_id))
        found = find_open_tasks(sources, selection, warn)
        plan = plan_rerun(sources, Remedies(sources), found.job, found.tasks, wishes) if found.tasks else None
        job_id = submit(sources, plan).job_id if plan and not dry_run else None
    if not plan:
        click.echo(f"Job {selection} has nothing to rerun: {_left(found) or 'it has no such task'}.", err=as_json)
    if as_json:
        print_json([_as_json(plan, job_id)] if plan else [])
    elif plan:
        print_rerun(plan, job_id)
        if found.left:
            print_field("left", _left(found))
        if dry_run:
            click.echo("\n" + "\n".join(map(printable, commands_of(plan))))


def print_rerun(plan: Plan, job_id: int | None) -> None:
    count = len(plan.tasks)
    what = f"{count} task{'s' * (count > 1)} of job" if plan.old.is_array else "job"
    name = "".join(plan.job.options.get("-N", ()))
    subject = f"Job {job_id} reruns" if job_id else "A new job would rerun"
    click.echo(styled(printable(f"{subject} {what} {plan.old.job_id} ({name})"), bold=True))
    if plan.old.is_array:
        print_field("tasks", shortened_ranges(task.key.number for task in plan.tasks))
    changes = [*map(_in_words, plan.changes), *[f"your options: {' '.join(plan.options)}"] * bool(plan.options)]
    for at, change in enumerate(changes or ["nothing"]):
        print_field("" if at else "changed", change)
    for note in plan.notes:
        print_field("note", note)


def _in_words(change: Change) -> str:
    if not change.after:
        return f"no {change.name} {change.before}, which has ended"
    joint = " " if change.name.startswith("-") else "="
    return f"{change.name}{joint}{change.after}" + f", from {change.before}" * bool(change.before)


def _left(found: OpenTasks) -> str:
    if not found.job.is_array:
        return "".join(f"it is {words}" for words in found.left)
    return ", ".join(f"{count} {words}" for words, count in found.left.items())


def _as_json(plan: Plan, job_id: int | None) -> dict[str, Any]:
    return {
        "job_id": job_id,
        "rerun_of": plan.old.job_id,
        "tasks": format_ranges(task.key.number for task in plan.tasks) if plan.old.is_array else None,
        "changes": [change._asdict() for change in plan.changes],
        "notes": plan.notes,
        "commands": commands_of(plan),
    }
