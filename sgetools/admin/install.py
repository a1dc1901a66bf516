"""`sgetools install` and `uninstall`: work out the changes to a cell, then make all of them or none."""

from __future__ import annotations

import contextlib
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from sgetools.admin import deploy, locations
from sgetools.admin.wrapping import unwrap, wrap
from sgetools.complex_cache import current_complexes
from sgetools.errors import SgetoolsError
from sgetools.files import remove_if_present, write_atomically
from sgetools.gridengine import qconf
from sgetools.gridengine.cell import Cell
from sgetools.home import Home
from sgetools.installation import Installation, Setting, read_installation, write_installation
from sgetools.privileges import Account, acting_as
from sgetools.tables import suggestion

HOOKS = ("prolog", "epilog")


class Change(NamedTuple):
    queue: str
    """Empty for the global configuration."""
    attribute: str
    before: str
    after: str


class Plan(NamedTuple):
    cell: Cell
    home: Home
    installation: Installation
    """The state once the changes are made."""
    changes: list[Change]
    warnings: list[str]


class Options(NamedTuple):
    queues: Sequence[str] = ()
    jsv: bool | None = None
    """None, here and below, leaves it as the last install had it."""
    scripts: str | None = None
    env_program: str | None = None


def admin_of(cell: Cell) -> Account:
    name = cell.bootstrap.get("admin_user", "none")
    try:
        return Account.owning(cell.common) if qconf.is_none(name) else Account.named(name)
    except KeyError:
        raise SgetoolsError(f"this host does not know the cell's admin user, {name}.") from None


def previous_installation(home: Home) -> Installation | None:
    return read_installation(home) if os.path.exists(home.installation) else None


def plan_install(cell: Cell, home: Home, options: Options) -> Plan:
    previous, cluster = previous_installation(home), qconf.configuration(cell)
    known = {(setting.queue, setting.attribute): setting for setting in (previous.settings if previous else ())}
    scripts = options.scripts or (previous.scripts if previous else home.path)
    env_program = options.env_program or (previous.env_program if previous else "/usr/bin/env")
    for path in (scripts, env_program):
        if not re.fullmatch(r"/[\w./+-]+", path):
            raise SgetoolsError(f"Grid Engine's configuration cannot hold the path {path}: choose a plainer one.")
    _check_env_program(env_program)
    places = list({scripts, previous.scripts if previous else scripts})
    current = _current_values(cell, cluster, [*options.queues, *(q for q, _ in known)] if options.queues else None)
    for name in options.queues:
        if (name, "prolog") not in current:
            raise SgetoolsError(f"the cell has no queue {name}.{suggestion(name, qconf.names(cell, '-sql'))}")
    by_host = {host: qconf.configuration(cell, host) for host in qconf.names(cell, "-sconfl")}
    members = cache(lambda group: cell.run("qconf", "-shgrp_resolved", group).split())
    # Only in a user namespace, such as the sandbox of an ordinary user, is there no root to be.
    ours = f"{'root@' if os.stat('/').st_uid == 0 else ''}{env_program} -i {scripts}"
    wants_jsv = options.jsv if options.jsv is not None else not known or ("", "jsv_url") in known
    settings, changes = [], []
    for (queue, attribute), value in current.items():
        original = _original(attribute, value, places, known.get((queue, attribute)))
        if queue:
            local = {host: values[attribute] for host, values in by_host.items() if attribute in values}
            installed = wrap(original, f"{ours}/{attribute}", cluster[attribute], local, members)
        else:
            installed = f"{_jsv_user(original)}{scripts}/jsv" if wants_jsv else original
        settings += [Setting(queue, attribute, original, installed)] * (installed != original)
        if qconf.split_overrides(installed) != qconf.split_overrides(value):
            changes.append(Change(queue, attribute, value, installed))
    installation = Installation(cell.variables, cell.engine, sys.executable, scripts, settings, env_program)
    return Plan(cell, home, installation, changes, _warnings(installation, home, cluster))


def _check_env_program(path: str) -> None:
    """One that cannot start a hook would put every queue in error."""
    command = [path, "-i", "/bin/sh", "-c", 'echo "started$SGETOOLS_LEAK"']
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        done = subprocess.run(command, input=b"", capture_output=True, env={"SGETOOLS_LEAK": "1"}, timeout=10)
        if (done.returncode, done.stdout) == (0, b"started\n"):
            return
    raise SgetoolsError(f"{path} does not work as `env -i`. For BusyBox, give a link to it that is named env.")


def plan_uninstall(cell: Cell, home: Home) -> Plan:
    previous = read_installation(home)
    known = {(setting.queue, setting.attribute): setting for setting in previous.settings}
    changes = [
        Change(queue, attribute, value, original)
        for (queue, attribute), value in _current_values(cell, qconf.configuration(cell), None).items()
        if (original := _original(attribute, value, [previous.scripts], known.get((queue, attribute)))) != value
    ]
    return Plan(cell, home, previous._replace(settings=[]), changes, [])


def _current_values(cell: Cell, cluster: dict[str, str], wanted: list[str] | None) -> dict[tuple[str, str], str]:
    """The JSV first, so that jobs are signed before any prolog looks for that."""
    queues = {name: qconf.queue(cell, name) for name in qconf.names(cell, "-sql") if wanted is None or name in wanted}
    hooks = {(name, hook): queue[hook] for name, queue in queues.items() for hook in reversed(HOOKS)}
    return {("", "jsv_url"): cluster.get("jsv_url", "none")} | hooks


def _original(attribute: str, value: str, places: list[str], before: Setting | None) -> str:
    scripts = [f"{place}/{attribute.removesuffix('_url')}" for place in places]
    if attribute in HOOKS:
        return unwrap(value, scripts, before)
    return (before.original if before else "none") if value.endswith(tuple(scripts)) else value


def _jsv_user(url: str) -> str:
    """The site's JSV is started by ours, which therefore runs as whoever that one ran as."""
    match = re.match(r"(?:script:)?([^/@]+@)", url)
    return match[1] if match else ""


def _warnings(installation: Installation, home: Home, cluster: dict[str, str]) -> list[str]:
    cell, found = installation.cell, []
    if jsv := installation.jsv:
        allowed = cluster.get("jsv_allowed_mod", "none")
        found.append(f"a server JSV takes qalter -l, -q, -pe and -v away. qalter may then change only: {allowed}.")
        if _jsv_user(jsv.installed) not in ("", "root@", f"{cell.bootstrap.get('admin_user')}@"):
            found.append("the JSV's user cannot read the signing key, so every prolog will ask qmaster.")
    elif not os.path.exists(home.settings):
        found.append('without the JSV every prolog asks qmaster, unless [hooks] has source = "schedule".')
    if installation.scripts != home.path:
        found.append(f"copy {installation.scripts} to the same path on every host, now and after each upgrade.")
    return found + locations.doubts(home.path, installation.python, admin_of(cell))


def install(plan: Plan) -> None:
    cell, home, installation = plan.cell, plan.home, plan.installation
    admin, scripts = admin_of(cell), installation.scripts
    if os.getuid() not in (0, admin.uid):
        raise SgetoolsError("run this as root or as the cell's admin user, who will own the files.")
    os.umask(0o022)
    code, first_settings = deploy.read_code(), deploy.shipped_file("sgetools.toml")
    templates = {name: deploy.shipped_file(name) for name in deploy.ENTRY_SCRIPTS}
    for directory in {home.path, scripts}:
        deploy.make_directory_for(directory, admin)
    with contextlib.ExitStack() as undo:
        with acting_as(admin):
            for path in (home.installation, *(f"{scripts}/{name}" for name in templates)):
                undo.callback(_put_back, path, Path(path).read_bytes() if os.path.exists(path) else None, admin)
            deploy.prepare_home(home, first_settings)
            library = deploy.deploy_library(scripts, code)
            current_complexes(home, cell, 0)
            # Before the cell is changed, so that `uninstall` can clean up even after a power cut.
            write_installation(home, installation)
            values = {
                "python": installation.python,
                "library": library,
                "home": home.path,
                "kept": installation.kept_jsv,
            }
            deploy.write_entry_scripts(scripts, templates, **values)
        _change(cell, plan.changes, undo)
        undo.pop_all()
    with acting_as(admin):
        deploy.remove_old_libraries(library)


def uninstall(plan: Plan) -> None:
    """The files stay: the records are the users', and the jobs that are running will still call our epilog."""
    with contextlib.ExitStack() as undo:
        _change(plan.cell, plan.changes[::-1], undo)
        with acting_as(admin_of(plan.cell)):
            write_installation(plan.home, plan.installation)
        undo.pop_all()


def _change(cell: Cell, changes: list[Change], undo: contextlib.ExitStack) -> None:
    for change in changes:
        change_to = (
            partial(qconf.change_queue, cell, change.queue)
            if change.queue
            else partial(qconf.change_configuration, cell)
        )
        change_to(change.attribute, change.after)
        undo.callback(change_to, change.attribute, change.before)


def _put_back(path: str, content: bytes | None, admin: Account) -> None:
    """A new entry script stays, because a job may have started with it in the meantime."""
    is_state = path.endswith(".json")
    with acting_as(admin):
        if content is not None:
            write_atomically(path, content, mode=0o644 if is_state else 0o755)
        elif is_state:
            remove_if_present(path)
