"""The command group, and the one place that turns errors into a line and an exit status."""

from __future__ import annotations

import gc
import io
import signal
import sys
from importlib import import_module

import click

from sgetools import __version__
from sgetools.errors import SgetoolsError
from sgetools.system.text import printable

# Each is `command` in the module of its name, imported only when it is used.
_COMMANDS: tuple[str, ...] = ("demo", "install", "uninstall", "doctor", "watch", "why", "rerun", "wait", "status")
_COMMANDS += ("resource", "env", "policy", "jobs", "job", "tasks", "hosts", "report", "progress", "prune", "web")


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"sgetools.cli.{cmd_name}").command if cmd_name in _COMMANDS else None


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="sgetools")
def group() -> None:
    """Granted resources, abort reasons and job views for Grid Engine."""


def main() -> None:
    gc.set_threshold(50_000)  # Imports and long lists make many objects and little garbage.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        group(prog_name="sgetools")  # click ends quietly on a broken pipe and on Ctrl-C.
    except (SgetoolsError, OSError) as error:
        click.echo(f"sgetools: {printable(str(error))}", err=True)
        sys.exit(1)
    finally:
        gc.freeze()  # Python would otherwise search everything for garbage as it exits.


def exit_on_termination(status: int = 0) -> None:
    """So that a command cleans up when it is told to go."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(status))
