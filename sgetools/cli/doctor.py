"""`sgetools doctor`."""

from __future__ import annotations

import sys

import click

from sgetools.admin.doctor import examine
from sgetools.admin.findings import ERROR, Finding
from sgetools.admin.patient import Patient
from sgetools.admin.probe import probe
from sgetools.cli.common import json_option, print_json
from sgetools.cli.terminal import print_field, styled
from sgetools.errors import SgetoolsError
from sgetools.gridengine.cell import Cell
from sgetools.home.places import Home
from sgetools.system.text import printable
from sgetools.views.columns import format_time


@click.command("doctor")
@click.option("--probe", "probing", is_flag=True, help="Also send a short real job to every host.")
@click.option("--timeout", type=click.FloatRange(1, 86400), default=120, help="Seconds to wait for those jobs.")
@click.argument("qsub_options", nargs=-1, type=click.UNPROCESSED, metavar="[-- QSUB_OPTIONS]")
@json_option
def command(probing: bool, timeout: float, qsub_options: tuple[str, ...], as_json: bool) -> None:
    """Find what will bite. The exit status is 0 if all is well, 1 for warnings and 2 for errors."""
    try:
        patient = Patient(Cell.from_environment(), Home.from_environment())
        findings = examine(patient) + (list(probe(patient, qsub_options, timeout)) if probing else [])
    except (SgetoolsError, OSError) as error:
        findings = [Finding(ERROR, "cell", str(error), "Mend that first: nothing else can be checked.")]
    if as_json:
        print_json([finding._asdict() for finding in findings])
    elif not findings:
        click.echo("No problems found." + " A job went through the whole path on every host." * probing)
    else:
        for finding in findings:
            level = styled(finding.level, fg="red" if finding.level == ERROR else "yellow", bold=True)
            click.echo(f"{level}: {printable(finding.problem)}")
            if finding.since:
                print_field("since", format_time(finding.since), width=5)
            print_field("fix", finding.fix, width=5)
    sys.exit(max((2 if finding.level == ERROR else 1 for finding in findings), default=0))
