"""`sgetools prune`."""

from __future__ import annotations

import contextlib
import os

import click

from sgetools.cli.common import json_option, print_json
from sgetools.cli.options import Days
from sgetools.errors import SgetoolsError
from sgetools.gridengine.values import format_bytes
from sgetools.home.places import Home
from sgetools.records.retention import prune
from sgetools.records.store import RecordStore
from sgetools.settings.loading import load_settings
from sgetools.system.privileges import Account, acting_as

_COUNTS = ("files", "inodes", "bytes", "kept", "failed")


@click.command("prune")
@click.option("--older-than", type=Days(), metavar="AGE", help="Such as 180d or 2y. The default is the settings'.")
@click.option("--dry-run", is_flag=True, help="Only say what would be removed.")
@json_option
def command(older_than: float | None, dry_run: bool, as_json: bool) -> None:
    """Remove old abort-reason files and kept submissions from the record store. For admins.

    Accounting is left alone, and `why` then goes by that.
    """
    settings = load_settings(Home.from_environment())
    if settings.problem:
        raise SgetoolsError(f"{settings.problem} Nothing is removed until that is mended.")
    if not os.path.isdir(settings.records):
        raise SgetoolsError(f"the record store {settings.records} is missing.")
    admin = Account.owning(settings.records)
    if not (dry_run or os.getuid() in (0, admin.uid)):
        raise SgetoolsError("only root and the cell's admin user can remove records. --dry-run is open to all.")
    days = {"records": older_than or settings.keep_days}
    days["submissions"] = min(filter(None, (older_than, settings.submission_days)), default=0)
    with acting_as(admin) if os.getuid() == 0 else contextlib.nullcontext():  # NFS squashes root.
        counts = prune(RecordStore(settings.records), *days.values(), dry_run=dry_run)
    if as_json:
        parts = {kind: {"days": days[kind]} | {key: own[key] for key in _COUNTS} for kind, own in counts.items()}
        print_json({"dry_run": dry_run, **parts})
    for kind, own in () if as_json else counts.items():
        done = (
            f"{'Would remove' if dry_run else 'Removed'} {own['files']} files of {kind} older than {days[kind]:g} days"
        )
        freed = f"{format_bytes(own['bytes'])} in {own['inodes']} inodes"
        for_ever = f"The settings keep {kind} for ever. To remove some, add --older-than 365d."
        click.echo(f"{done}: {freed}. {own['kept']} stay." if days[kind] else for_ever)
    if failed := sum(own["failed"] for own in counts.values()):
        raise SgetoolsError(f"{failed} files or directories in {settings.records} could not be removed.")
