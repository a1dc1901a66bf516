"""`sgetools demo`."""

from __future__ import annotations

import os
import subprocess
import sys
import textwrap
import webbrowser

import click

from sgetools.cli.main import exit_on_termination
from sgetools.cli.web import require_web_extra
from sgetools.sandbox import Sandbox
from sgetools.sandbox.profiles import PROFILES
from sgetools.sandbox.tour import Stop, serve_page, set_up, tour

_WIDTH = 100


@click.command("demo")
@click.option("--shell", is_flag=True, help="Afterwards, stay in the sandbox to try qsub.")
@click.option("--web", is_flag=True, help="Afterwards, serve the sandbox's page on this machine's loopback.")
@click.option("--binaries", type=click.Path(exists=True, file_okay=False), help="Grid Engine binaries to use.")
@click.option("--profile", type=click.Choice(list(PROFILES)), default="quick", help="The kind of cell.")
def command(shell: bool, web: bool, binaries: str | None, profile: str) -> None:
    """Try sgetools on a throwaway real cell, which touches nothing else on this machine."""
    exit_on_termination()
    if web:
        require_web_extra()
    click.echo("Starting a private Grid Engine cell, installing sgetools and running a few jobs ...")
    with Sandbox(binaries=binaries, profile=profile) as cell:
        set_up(cell)
        for stop in tour(cell):
            _show(stop)
        if web:
            _serve(cell, wait=not shell)
        if shell:
            click.echo(f"\nYou are {cell.users[0]} in the sandbox. Try qsub, qstat and sgetools why. Leave with exit.")
            if cell.superuser != "root":
                click.echo("Without root, give qrsh the option -pty n.")
            terminal = {"TERM": os.environ.get("TERM", "dumb"), "PS1": "sandbox$ "}
            inner = ["/bin/bash", "--norc"] if os.path.exists("/bin/bash") else ["/bin/sh"]
            subprocess.run(cell.command(inner, user=cell.users[0], env=terminal), stdin=sys.stdin)


def _serve(cell: Sandbox, *, wait: bool) -> None:
    server, address = serve_page(cell, cell.users[0])
    click.echo(f"\nThe sandbox's page is at {address}" + "\nPress Ctrl-C to end the demo." * wait)
    if sys.stdout.isatty() and (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        webbrowser.open(address)
    if wait:
        server.wait()


def _show(stop: Stop) -> None:
    click.secho(f"\n$ {stop.command}", bold=True)
    if not stop.engine_says:
        click.echo("\n".join(stop.sgetools_says))
        return
    for label, lines, colour in (("Grid Engine", stop.engine_says, None), ("sgetools", stop.sgetools_says, "green")):
        wrapped = [part for line in lines for part in textwrap.wrap(line, _WIDTH - 15, break_on_hyphens=False)]
        for at, line in enumerate(wrapped):
            click.echo(f"  {'' if at else label:<12} {click.style(line, fg=colour)}")
