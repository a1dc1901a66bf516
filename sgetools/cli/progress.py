"""`sgetools progress`."""

from __future__ import annotations

import os
import time

import click

from sgetools.errors import SgetoolsError
from sgetools.gridengine.cell import Cell
from sgetools.records.progress import Progress, context_for, note_in_trace


@click.command("progress")
@click.argument("percent")
@click.argument("message", nargs=-1)
def command(percent: str, message: tuple[str, ...]) -> None:
    """From inside a job: say how far it has come. Each call is a request to qmaster, so once a minute is plenty."""
    try:
        number = float(percent.removesuffix("%"))
    except ValueError:
        number = -1
    if not 0 <= number <= 100:
        raise SgetoolsError(f"{percent!r} is not a percentage from 0 to 100.")
    job, task = os.environ.get("JOB_ID", ""), os.environ.get("SGE_TASK_ID", "")
    if not job.isdecimal():
        raise SgetoolsError("JOB_ID is not set: this works inside a job.")
    if spool_directory := os.environ.get("SGE_JOB_SPOOL_DIR"):
        note_in_trace(spool_directory, round(number, 2))
    progress = Progress(round(number, 2), " ".join(message))
    context = context_for(progress, int(task) if task.isdecimal() else None, time.time())
    Cell.from_environment().run("qalter", "-ac", context, job, timeout=10)
