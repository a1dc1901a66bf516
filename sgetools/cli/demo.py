"""`sgetools demo`."""

from __future__ import annotations

import os
import subprocess
import sys
import textwrap

import click

from sgetools.cli.main import exit_on_termination
from sgetools.sandbox import Sandbox
from sgetools.sandbox.tour import Stop, set_up, tour

_WIDTH = 100


@click.command("demo")
@click.option("--shell", is_flag=True, help="Afterwards, stay in the sandbox to try qsub.")
@click.option("--binaries", type=click.Path(exists=True, file_okay=False), help="Grid Engine binaries to use.")
def command(shell: bool, binaries: str | None) -> None:
    """Try sgetools on a throwaway real cell, which touches nothing else on this machine."""
    exit_on_termination()
    click.echo("Starting a private Grid Engine cell, installing sgetools and running a few jobs ...")
    with Sandbox(binaries=binaries) as cell:
        set_up(cell)
        for stop in tour(cell):
            _show(stop)
        if shell:
            click.echo(f"\nYou are {cell.users[0]} in the sandbox. Try qsub, qstat and sgetools why. Leave with exit.")
            terminal = {"TERM": os.environ.get("TERM", "dumb"), "PS1": "sandbox$ "}
            inner = ["/bin/bash", "--norc"] if os.path.exists("/bin/bash") else ["/bin/sh"]
            subprocess.run(cell.command(inner, user=cell.users[0], env=terminal), stdin=sys.stdin)


def _show(stop: Stop) -> None:
    click.secho(f"\n$ {stop.command}", bold=True)
    for label, lines, colour in (("Grid Engine", stop.engine_says, None), ("sgetools", stop.sgetools_says, "green")):
        wrapped = [part for line in lines for part in textwrap.wrap(line, _WIDTH - 15, break_on_hyphens=False)]
        for at, line in enumerate(wrapped):
            click.echo(f"  {'' if at else label:<12} {click.style(line, fg=colour)}")
