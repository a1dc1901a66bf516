"""`sgetools watch`."""

from __future__ import annotations

import logging
import os
import sys

import click

from sgetools.cli.main import exit_on_termination
from sgetools.gridengine.cell import Cell
from sgetools.gridengine.host_names import own_engine_name
from sgetools.home.installation import read_installation
from sgetools.home.places import Home
from sgetools.watcher.daemon import watch
from sgetools.watcher.location import find_execd_spool


@click.command("watch")
@click.option(
    "--spool",
    type=click.Path(exists=True, file_okay=False, resolve_path=True),
    help="This host's execd spool directory, if it cannot be found by itself.",
)
@click.option("--unit", is_flag=True, help="Print a systemd unit that runs it for this cell, and do nothing else.")
def command(spool: str | None, unit: bool) -> None:
    """Record why this host's jobs end. Run it as root on every execution host; it stays in the foreground."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    exit_on_termination()
    home = Home.from_environment()
    cell = Cell.from_environment() if os.environ.get("SGE_ROOT") or not spool else read_installation(home).cell
    if unit:
        from sgetools.admin.unit import watcher_unit

        options = ["--spool", spool] if spool else []
        click.echo(watcher_unit(cell, home, [sys.executable, "-m", "sgetools", "watch", *options]), nl=False)
        return
    watch(home, spool or find_execd_spool(cell), own_engine_name(cell))
