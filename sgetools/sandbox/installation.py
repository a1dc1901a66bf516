"""The steps of a Grid Engine installation, before and after qmaster first starts."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from sgetools.sandbox import defaults
from sgetools.sandbox.layout import Layout, write
from sgetools.sandbox.qconf import Qconf, as_text

_HOST_LISTS = ("load_scaling", "user_lists", "xuser_lists", "projects", "xprojects", "usage_scaling")


def create_spool(layout: Layout, run_as_admin: Callable[[Sequence[str | Path]], str], is_ocs: bool) -> None:
    layout.write_bootstrap(is_ocs)
    run_as_admin([layout.utilities / "spoolinit", "classic", "libspoolc", layout.spooling_params, "init"])
    # Where both exist, `spooldefaults` is a wrapper that looks for a system-wide installation.
    unwrapped = layout.utilities / "spooldefaults.bin"
    spooldefaults = unwrapped if unwrapped.exists() else layout.utilities / "spooldefaults"
    configuration = layout.drafts / "configuration"
    write(configuration, as_text(defaults.global_configuration(layout, is_ocs)))
    run_as_admin([spooldefaults, "configuration", configuration])
    run_as_admin([spooldefaults, "complexes", layout.root / "util/resources/centry"])
    run_as_admin([spooldefaults, "usersets", layout.root / "util/resources/usersets"])
    run_as_admin([spooldefaults, "managers", *{layout.accounts.superuser.name, layout.accounts.admin.name}])


def create_objects(layout: Layout, qconf: Qconf, is_ocs: bool) -> None:
    """Everything that a queue and an execd need to find."""
    qconf.load("-Msconf", {**qconf.show("-ssconf"), **defaults.scheduler(layout, is_ocs)})
    qconf.add_complexes(*defaults.CONSUMABLES)
    qconf("-mattr", "exechost", "complex_values", defaults.GLOBAL_CAPACITY, "global")
    # Open Cluster Scheduler would otherwise cap a host's slots at its number of cores.
    capacity = defaults.HOST_CAPACITY + (",slots=99999" if is_ocs else "")
    hosts = [layout.profile.engine_name(host) for host in layout.hosts]
    for index, host in enumerate(hosts):
        lists = dict.fromkeys((*_HOST_LISTS, "report_variables"), "NONE")
        qconf.load("-Ae", {"hostname": host, "complex_values": capacity, **lists})
        qconf("-as", host)
        if index > 0:  # qmaster has made its own host an admin host, and the global gid_range is that host's
            qconf("-ah", host)
            qconf.load("-Aconf", {"gid_range": defaults.gid_range(index)}, name=host)
    qconf.load("-Ahgrp", {"group_name": "@allhosts", "hostlist": " ".join(hosts)})
    for environment in defaults.parallel_environments(is_ocs):
        qconf.load("-Ap", environment)
    qconf("-au", layout.accounts.users[0].name, "arusers")
