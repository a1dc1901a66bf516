"""`sgetools watch`."""

from __future__ import annotations

import logging

import click

from sgetools.cli.main import exit_on_termination
from sgetools.gridengine.cell import Cell
from sgetools.home import Home
from sgetools.watcher.daemon import watch
from sgetools.watcher.location import find_execd_spool


@click.command("watch")
@click.option(
    "--spool",
    type=click.Path(exists=True, file_okay=False, resolve_path=True),
    help="This host's execd spool directory, if it cannot be found by itself.",
)
def command(spool: str | None) -> None:
    """Record why this host's jobs end. Run it as root on every execution host; it stays in the foreground."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    exit_on_termination()
    watch(Home.from_environment(), spool or find_execd_spool(Cell.from_environment()))
