"""Carrying out a plan of `sgetools install` or `uninstall`: all of its changes, or none."""

from __future__ import annotations

import contextlib
import os
import stat
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from sgetools.admin import deploy
from sgetools.admin.plan import RESOURCE, Change, Plan, admin_of
from sgetools.admin.sensor_settings import define_resource
from sgetools.errors import SgetoolsError
from sgetools.gridengine import qconf
from sgetools.gridengine.cell import Cell
from sgetools.home.complex_cache import current_complexes
from sgetools.home.host_groups import refresh_groups
from sgetools.home.installation import dump_installation, write_installation
from sgetools.settings.loading import load_settings
from sgetools.settings.markers import mark_jsv_needs, mark_prolog_needs
from sgetools.system.files import remove_if_present, write_atomically
from sgetools.system.privileges import Account, acting_as

AnnounceWait = Callable[[float, str], object]
"""Called with the seconds, and what they are for."""


def install(plan: Plan, announce_wait: AnnounceWait) -> None:
    cell, home = plan.cell, plan.home
    admin, scripts = admin_of(cell), plan.installation.scripts
    if os.getuid() not in (0, admin.uid):
        raise SgetoolsError("run this as root or as the cell's admin user, who will own the files.")
    os.umask(0o022)
    code, first_settings = deploy.read_code(), deploy.shipped_file("sgetools.toml")
    library = deploy.library_path(scripts, code)
    files = _outdated_files(plan, library)
    for directory in {home.path, scripts}:
        deploy.make_directory_for(directory, admin)
    with contextlib.ExitStack() as undo:
        with acting_as(admin):
            for path in files:
                undo.callback(_put_back, path, Path(path).read_bytes() if os.path.exists(path) else None, admin)
            deploy.prepare_home(home, first_settings)
            deploy.deploy_library(library, code)
            current_complexes(home, cell, 0)
            mark_prolog_needs(settings := load_settings(home), home)
            mark_jsv_needs(settings, home)
            # Before the cell is changed, so that `uninstall` can clean up even after a power cut.
            for path, content in files.items():
                write_atomically(path, content, mode=_mode_of(path))
        for_execd = (change for change in reversed(plan.changes) if change.attribute in ("shepherd_cmd", "load_sensor"))
        last_for_execd = next(for_execd, None)
        for change in plan.changes:
            _change(cell, change, undo, announce_wait)
            if change is last_for_execd:  # A queue's new prolog, in contrast, travels with the next job.
                announce_wait(
                    seconds := qconf.seconds_to_reach_every_execd(cell), f"every execd to learn of {change.attribute}"
                )
                time.sleep(seconds)
        undo.pop_all()
    with acting_as(admin):
        refresh_groups(home)
        deploy.remove_old_libraries(library)


def files_to_write(plan: Plan) -> list[str]:
    """Return the paths that `install` would make or replace. Its caches are not among them."""
    library = deploy.library_path(plan.installation.scripts, deploy.read_code())
    missing = (path for path in (plan.home.settings, plan.home.key, library) if not os.path.exists(path))
    return [*missing, *_outdated_files(plan, library)]


def _outdated_files(plan: Plan, library: str) -> dict[str, bytes]:
    """Return the install's state and the programs by path, without those that are already so."""
    programs = {"env": Path(plan.launcher_source).read_bytes()} if plan.launcher_source else {}
    programs |= deploy.entry_scripts(plan.installation, plan.home, library)
    files = {plan.home.installation: dump_installation(plan.installation)}
    files |= {f"{plan.installation.scripts}/{name}": content for name, content in programs.items()}
    return {path: content for path, content in files.items() if not _is_so(Path(path), content)}


def _is_so(path: Path, content: bytes) -> bool:
    return path.is_file() and stat.S_IMODE(path.stat().st_mode) == _mode_of(str(path)) and path.read_bytes() == content


def _mode_of(path: str) -> int:
    return 0o644 if path.endswith(".json") else 0o755


def uninstall(plan: Plan, announce_wait: AnnounceWait) -> None:
    """The files stay: the records are the users', and the jobs that are running will still call our epilog."""
    with contextlib.ExitStack() as undo:
        for change in reversed(plan.changes):
            _change(plan.cell, change, undo, announce_wait)
        with acting_as(admin_of(plan.cell)):
            write_installation(plan.home, plan.installation)
        undo.pop_all()


def _change(cell: Cell, change: Change, undo: contextlib.ExitStack, announce_wait: AnnounceWait) -> None:
    if change.attribute == RESOURCE:
        define_resource(cell, change.after, announce_wait)
        undo.callback(define_resource, cell, change.before, announce_wait)
        return
    set_attribute = qconf.change_queue if change.queue else qconf.change_configuration
    change_to = partial(set_attribute, cell, change.queue or change.host or qconf.GLOBAL)
    change_to(change.attribute, change.after)
    undo.callback(change_to, change.attribute, change.before)


def _put_back(path: str, content: bytes | None, admin: Account) -> None:
    """A new entry script stays, because a job may have started with it in the meantime."""
    with acting_as(admin):
        if content is not None:
            write_atomically(path, content, mode=_mode_of(path))
        elif path.endswith(".json"):
            remove_if_present(path)
