"""`sgetools env`."""

from __future__ import annotations

import json
import shlex

import click

from sgetools.gridengine.cell import Cell
from sgetools.gridengine.host_names import own_engine_name
from sgetools.gridengine.qconf import configured_execd_spool
from sgetools.gridengine.spool import JobSpool
from sgetools.home.places import Home
from sgetools.node.own_job import find_own_job, variables_of
from sgetools.records.host_health import read_execd_spool
from sgetools.system.processes import ancestors, shepherd_is_alive
from sgetools.system.text import printable


@click.command("env")
@click.option("--csh", is_flag=True, help="For csh and tcsh.")
@click.option("--json", "as_json", is_flag=True, help="Print them as one JSON object.")
def command(csh: bool, as_json: bool) -> None:
    """Print the variables of the job that this shell is in, for a login profile: eval "$(sgetools env)".

    Outside a job it prints nothing.
    """
    variables = variables_of(spool) if (spool := _own_job()) else {}
    if as_json:
        click.echo(json.dumps(variables))
        return
    for name, value in variables.items():
        quoted = shlex.quote(printable(value))
        click.echo(f"setenv {name} {quoted};".replace("!", "\\!") if csh else f"export {name}={quoted};")


def _own_job() -> JobSpool | None:
    """mpirun may pass on the master's SGE_JOB_SPOOL_DIR, so the job is not taken from that."""
    cell = Cell.from_environment()
    if not (spool := read_execd_spool(Home.from_environment(), own_engine_name(cell))):
        if not any(map(shepherd_is_alive, ancestors())):  # An ordinary login must not wait for qmaster.
            return None
        spool = configured_execd_spool(cell)
    return find_own_job(spool)
