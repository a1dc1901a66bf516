"""`sgetools status`."""

from __future__ import annotations

import click

from sgetools.actions.status import job_status
from sgetools.cli.common import json_option, open_sources, print_json
from sgetools.views.job_reference import parse_reference


@click.command("status")
@click.argument("job", metavar="JOB[.TASK]")
@json_option
def command(job: str, as_json: bool) -> None:
    """Print running, success or failed, for a workflow manager. One that waits is running, and one in error failed."""
    with open_sources() as sources:
        status = job_status(sources, parse_reference(job))
    if as_json:
        print_json({"status": status})
    else:
        click.echo(status)
