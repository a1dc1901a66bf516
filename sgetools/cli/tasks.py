"""`sgetools tasks`."""

from __future__ import annotations

from collections.abc import Sequence

import click

from sgetools.cli.common import accounting_option, json_option, open_sources, print_json
from sgetools.cli.options import columns_option, csv_option, reason_option, sort_option, words_option
from sgetools.cli.tables import choose_columns, column_named, print_csv, print_rows
from sgetools.gridengine.ranges import parse_ranges, range_texts
from sgetools.views.columns import TASK_COLUMNS, USUAL_TASK_COLUMNS, format_counts
from sgetools.views.job_reference import parse_reference
from sgetools.views.job_rows import STATES
from sgetools.views.jobs import count_states, sort_rows
from sgetools.views.story import Story
from sgetools.views.tasks import TaskFilter, list_tasks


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
    """List an array job's tasks, each by its latest attempt.

    \b
    To run the failed ones again:
      for range in $(sgetools tasks 4711 --failed --ranges); do qsub -t $range job.sh; done
    """
    reference, keys = parse_reference(job), choose_columns(columns, USUAL_TASK_COLUMNS, TASK_COLUMNS)
    order = column_named(sort.lstrip("-"), TASK_COLUMNS) if sort else "task_id"
    chosen = parse_ranges(numbers or str(reference.task_id)) if numbers or reference.task_id else []
    wanted = TaskFilter(chosen, states + ["failed", "error"] * failed, names, exit_statuses, reasons)
    with open_sources(accounting) as sources:
        rows = sort_rows(list_tasks(Story(sources, reference.job_id), wanted), order, (sort or "").startswith("-"))
        texts = range_texts(row["task_id"] for row in rows) if ranges else []
        if as_json:
            print_json(texts if ranges else [{key: row[key] for key in keys} for row in rows] if columns else rows)
        elif ranges:
            click.echo("".join(f"{text}\n" for text in texts), nl=False)
        elif as_csv:
            print_csv(rows, keys if columns else list(TASK_COLUMNS))
        elif rows:
            print_rows(rows, keys, TASK_COLUMNS)
            click.echo(f"\n{len(rows)} task{'s' * (len(rows) != 1)}: {format_counts(count_states(rows))}")
        else:
            click.echo("No tasks.")
