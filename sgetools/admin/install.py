"""`sgetools install`: work out the changes to a cell, then make them."""

from __future__ import annotations

import os
import sys
from typing import NamedTuple

from sgetools.admin import deploy
from sgetools.complex_cache import current_complexes
from sgetools.errors import SgetoolsError
from sgetools.gridengine import qconf
from sgetools.gridengine.cell import Cell
from sgetools.home import Home
from sgetools.installation import Installation, Setting, write_installation
from sgetools.privileges import Account, acting_as


class Plan(NamedTuple):
    cell: Cell
    home: Home
    changes: list[Setting]


def plan_install(cell: Cell, home: Home) -> Plan:
    cluster = qconf.configuration(cell)
    changes = [Setting("", "jsv_url", cluster.get("jsv_url", "none"), f"{home.path}/jsv")]
    user = "root@" if os.getuid() == 0 else ""
    for name in qconf.names(cell, "-sql"):
        queue = qconf.queue(cell, name)
        for hook in ("prolog", "epilog"):
            if not qconf.is_none(cluster[hook]):
                raise SgetoolsError(f"the cluster already has a {hook}, which this would replace.")
            changes.append(Setting(name, hook, queue[hook], f"{user}/usr/bin/env -i {home.path}/{hook}"))
    changes = [change for change in changes if change.original != change.installed]
    for change in changes:
        if not qconf.is_none(change.original):
            raise SgetoolsError(f"{change.queue or 'the cell'} already has a {change.attribute}: {change.original}")
    return Plan(cell, home, changes)


def install(plan: Plan) -> None:
    cell, home = plan.cell, plan.home
    os.umask(0o022)
    code, first_settings = deploy.read_code(), deploy.shipped_file("sgetools.toml")
    templates = {name: deploy.shipped_file(name) for name in deploy.ENTRY_SCRIPTS}
    engine = cell.engine
    with acting_as(Account.named(cell.bootstrap["admin_user"])):
        deploy.prepare_home(home, first_settings)
        library = deploy.deploy_library(home.path, code)
        write_installation(home, Installation(cell.variables, engine, sys.executable, home.path, plan.changes))
        deploy.write_entry_scripts(home.path, templates, python=sys.executable, library=library, home=home.path)
        current_complexes(home, cell, 0)
    for change in plan.changes:
        if change.queue:
            qconf.change_queue(cell, change.queue, change.attribute, change.installed)
        else:
            qconf.change_configuration(cell, change.attribute, change.installed)
