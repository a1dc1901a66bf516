"""`sgetools tasks`."""

from __future__ import annotations

from collections.abc import Sequence

import click

from sgetools.cli.common import accounting_option, json_option, open_sources, print_json
from sgetools.cli.listing import Listing
from sgetools.cli.options import columns_option, csv_option, reason_option, sort_option, words_option
from sgetools.gridengine.ranges import parse_ranges, ranges_for_qsub
from sgetools.history.job import STATES
from sgetools.history.one_job import read_job
from sgetools.views.columns import TASK_COLUMNS, USUAL_TASK_COLUMNS
from sgetools.views.job_reference import parse_reference
from sgetools.views.tasks import TaskFilter, each_task


@click.command("tasks", epilog=f"Columns: {', '.join(TASK_COLUMNS)}.")
@click.argument("job")
@click.option("--tasks", "-t", "numbers", metavar="RANGES", help="By task number: 7, 500- or 1-100:2.")
@words_option("--state", "-s", "states", metavar="STATE", help=f"{', '.join(STATES)}.", choices=STATES)
@click.option("--failed", is_flag=True, help="Short for --state failed,error.")
@words_option("--name", "-N", "names", metavar="PATTERN", help="By name, which is JOBNAME.TASK.")
@click.option("--exit", "-e", "exit_statuses", type=int, multiple=True, metavar="STATUS", help="By exit status.")
@reason_option
@click.option("--ranges", is_flag=True, help="Print only task ranges, one a line, each ready for qsub -t.")
@columns_option
@sort_option
@json_option
@csv_option
@accounting_option
def command(
    job: str,
    numbers: str | None,
    states: list[str],
    failed: bool,
    names: list[str],
    exit_statuses: Sequence[int],
    reasons: list[str],
    ranges: bool,
    columns: str | None,
    sort: str | None,
    as_json: bool,
    as_csv: bool,
    accounting: Sequence[str],
) -> None:
    """List an array job's tasks, each by its latest attempt. `sgetools rerun` runs the failed ones again."""
    reference, listing = parse_reference(job), Listing(TASK_COLUMNS, columns, sort)
    chosen = parse_ranges(numbers or str(reference.task_id)) if numbers or reference.task_id else []
    wanted = TaskFilter(chosen, states + ["failed", "error"] * failed, names, exit_statuses, reasons)
    with open_sources(accounting) as sources:
        history = read_job(sources, reference.job_id)
        rows = each_task(history, wanted)
        if not ranges:
            listing.print(rows, USUAL_TASK_COLUMNS, "task", as_json=as_json, as_csv=as_csv)
            return
        texts = ranges_for_qsub((row["task_id"] for row in rows), history.task_step)
        if as_json:
            print_json(texts)
        else:
            click.echo("".join(f"{text}\n" for text in texts), nl=False)
