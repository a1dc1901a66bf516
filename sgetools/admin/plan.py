"""The changes that `sgetools install` and `uninstall` would make to a cell."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Sequence
from typing import NamedTuple

from sgetools.admin import launcher, locations, sensor_settings
from sgetools.admin.differences import differences
from sgetools.admin.loopholes import unchecked_after_qalter, ways_past
from sgetools.admin.mailers import own_mailers, script_for
from sgetools.admin.wrapping import strip, unwrap, wrap
from sgetools.errors import SgetoolsError
from sgetools.gridengine import qconf
from sgetools.gridengine.alterations import widened
from sgetools.gridengine.attributes import is_none, split_overrides
from sgetools.gridengine.cell import Cell
from sgetools.gridengine.health import DEFINITION, IN_A_QUEUE
from sgetools.home.installation import HOOKS, Installation, Setting, read_installation
from sgetools.home.places import Home
from sgetools.settings.loading import load_settings
from sgetools.system.privileges import Account
from sgetools.system.text import suggestion

_SCRIPT_OF = {"shepherd_cmd": "shepherd", "jsv_url": "jsv", "prolog": "prolog", "epilog": "epilog"}


RESOURCE = "resource"
"""As a Change's attribute, the definition of the load sensor's resource."""


class Change(NamedTuple):
    queue: str
    """Empty for the global configuration."""
    attribute: str
    before: str
    after: str
    host: str = ""
    """Set for a host's own configuration."""


class Plan(NamedTuple):
    cell: Cell
    home: Home
    installation: Installation
    """The state once the changes are made."""
    changes: list[Change]
    warnings: Sequence[str] = ()
    differences: Sequence[str] = ()
    launcher_source: str = ""


class Options(NamedTuple):
    queues: Sequence[str] = ()
    jsv: bool | None = None
    """None, here and below, leaves it as the last install had it."""
    scripts: str | None = None
    env_program: str | None = None
    epilog: bool | None = None
    mailer: bool | None = None
    health: bool | None = None


def admin_of(cell: Cell) -> Account:
    name = cell.bootstrap.get("admin_user", "none")
    try:
        return Account.owning(cell.common) if is_none(name) else Account.named(name)
    except KeyError:
        raise SgetoolsError(f"this host does not know the cell's admin user, {name}.") from None


class Survey:
    """The attributes that `install` sets: as they are now, and as they would be without sgetools."""

    def __init__(self, cell: Cell, previous: Installation | None, scripts: str, queues: Sequence[str] = ()) -> None:
        """With `queues`, only those and the ones that have our hooks already."""
        self.cluster, self.hosts = qconf.configuration(cell), qconf.host_configurations(cell)
        self.configurations = {"": self.cluster, **self.hosts}
        self._known = previous.settings if previous else []
        self._places = {scripts, previous.scripts if previous else scripts}
        names = qconf.names(cell, "-sql")
        for name in set(queues) - set(names):
            raise SgetoolsError(f"the cell has no queue {name}.{suggestion(name, names)}")
        wanted = {*(queues or names), *(setting.queue for setting in self._known)}
        # In the order of changing: each needs those before it, or works better after them.
        self.values = {
            ("", name): self.cluster.get(name, "") for name in ("shepherd_cmd", "jsv_allowed_mod", "jsv_url")
        }
        self.queues = qconf.queues(cell)
        for name in filter(wanted.__contains__, names):
            self.values |= {(name, hook): self.queues[name][hook] for hook in reversed(HOOKS)}

    @property
    def unserved_queues(self) -> list[str]:
        """Those that the install leaves without our prolog."""
        return [name for name in self.queues if (name, "prolog") not in self.values]

    def known(self, queue: str, attribute: str) -> Setting | None:
        return next((each for each in self._known if (each.queue, each.attribute) == (queue, attribute)), None)

    def original(self, queue: str, attribute: str) -> str:
        value, before = self.values[queue, attribute], self.known(queue, attribute)
        if attribute in HOOKS:
            alike = (each for each in self._known if each.attribute == attribute)
            return unwrap(value, self._scripts(attribute), sorted(alike, key=lambda each: each.queue != queue))
        if before and value == before.installed:
            return before.original
        is_ours = attribute in _SCRIPT_OF and value.endswith(self._scripts(attribute))
        return (before.original if before else "none") if is_ours else value

    def inherited(self, step: str) -> dict[str, str]:
        """Return the cluster's hook under "", and by name those of the hosts that have another. Empty is none."""
        configurations = self.configurations.items()
        found = {host: strip(values[step], self._scripts(step)) for host, values in configurations if step in values}
        commands = {host: "" if is_none(command) else command for host, command in found.items()}
        return {host: command for host, command in commands.items() if command != (host and commands.get("", ""))}

    def health_changes(self, cell: Cell, sensor: str) -> list[Change]:
        """Return what gives the cell this load sensor, or with "" none of ours, in the order of installing."""
        changes = [Change("", RESOURCE, sensor_settings.defined_resource(cell), DEFINITION * bool(sensor))]
        for name, attribute in ((name, attribute) for name in self.queues for attribute in IN_A_QUEUE):
            now, is_served = self.queues[name][attribute], sensor and (name, "prolog") in self.values
            then = (
                sensor_settings.with_our_entry(attribute, now) if is_served else sensor_settings.without_our_entry(now)
            )
            if sensor_settings.entries(then) != sensor_settings.entries(now):
                changes.append(Change(name, attribute, now, then))
        for host, values in self.configurations.items():
            if not host or "load_sensor" in values:  # A host's own setting replaces the cluster's.
                now = values.get("load_sensor", "")
                then = sensor_settings.with_only(sensor, now, [f"{place}/sensor" for place in self._places])
                changes.append(Change("", "load_sensor", now, then, host))
        return [change for change in changes if change.before != change.after]

    def _scripts(self, attribute: str) -> tuple[str, ...]:
        return tuple(f"{place}/{_SCRIPT_OF[attribute]}" for place in self._places)


def plan_install(cell: Cell, home: Home, options: Options) -> Plan:
    previous = read_installation(home) if os.path.exists(home.installation) else None
    scripts = options.scripts or (previous.scripts if previous else home.path)
    for path in filter(None, (scripts, options.env_program)):
        if not re.fullmatch(r"/[\w./+-]+", path):
            raise SgetoolsError(f"Grid Engine's configuration cannot hold the path {path}: choose a plainer one.")
    # A copy that was made beside the scripts is made anew, wherever they go now.
    before = previous.env_program if previous and previous.env_program != f"{previous.scripts}/env" else launcher.USUAL
    env = launcher.choose_launcher(cell, options.env_program, before, scripts)
    survey = Survey(cell, previous, scripts, options.queues)
    for obstacle in obstacles(cell, survey):
        raise SgetoolsError(obstacle)
    has_epilog = options.epilog if options.epilog is not None else not previous or previous.has_epilog
    is_first = not (previous and previous.settings)
    has_jsv = options.jsv if options.jsv is not None else is_first or bool(survey.known("", "jsv_url"))
    inherited = {step: commands for step in HOOKS if (commands := survey.inherited(step))}
    installation = Installation(
        cell.variables, cell.engine, sys.executable, scripts, [], env.path, has_epilog, inherited
    )
    if timeout := re.search(r"(?i)\bjsv_timeout=(\d+)", survey.cluster.get("qmaster_params", "")):
        installation = installation._replace(jsv_timeout=int(timeout[1]))
    has_health = options.health if options.health is not None else not previous or previous.has_health is not False
    installation = installation._replace(has_health=has_health)
    changes = survey.health_changes(cell, f"{scripts}/sensor" * has_health)[:: 1 if has_health else -1]
    for (queue, attribute), value in survey.values.items():
        original = survey.original(queue, attribute)
        installed = _installed(installation, survey, attribute, original, has_jsv, home)
        if installed != original or (attribute == "jsv_allowed_mod" and survey.known("", attribute) and has_jsv):
            installation.settings.append(Setting(queue, attribute, original, installed))
        if split_overrides(installed) != split_overrides(value):
            changes.append(Change(queue, attribute, value, installed))
    if options.mailer if options.mailer is not None else previous and previous.mailers:
        own = own_mailers(survey.configurations, previous).values()
        installation = installation._replace(mailers={script_for(mailer): mailer for mailer in own})
    changes += _mailer_changes(survey, previous, installation)
    allowed = installation.setting("jsv_allowed_mod")
    switches = allowed.installed if allowed else survey.values["", "jsv_allowed_mod"]
    loopholes = ways_past(installation, load_settings(home), survey.unserved_queues, switches) if has_jsv else []
    warnings = [*(f"{problem} {fix}" for problem, fix in loopholes), *_warnings(installation, home, survey)]
    return Plan(cell, home, installation, changes, warnings, differences(installation, switches), env.copy_of)


def plan_uninstall(cell: Cell, home: Home) -> Plan:
    previous = read_installation(home)
    survey = Survey(cell, previous, previous.scripts)
    changes = [Change(*place, value, survey.original(*place)) for place, value in survey.values.items()]
    changes = [each for each in changes if each.before != each.after]
    installation = previous._replace(settings=[], mailers={}, has_health=previous.has_health and None)
    changes = survey.health_changes(cell, "") + changes + _mailer_changes(survey, previous, installation)
    return Plan(cell, home, installation, changes)


def _mailer_changes(survey: Survey, previous: Installation | None, installation: Installation) -> list[Change]:
    changes = []
    for host, mailer in own_mailers(survey.configurations, previous).items():
        wanted = f"{installation.scripts}/{script_for(mailer)}" if installation.mailers else mailer
        changes.append(Change("", "mailer", survey.configurations[host]["mailer"], wanted, host))
    return [change for change in changes if change.before != change.after]


def _installed(
    installation: Installation, survey: Survey, attribute: str, original: str, has_jsv: bool, home: Home
) -> str:
    scripts, capabilities = installation.scripts, installation.engine.capabilities
    if attribute == "shepherd_cmd":
        return original if _has_a_security_wrapper(installation.cell, survey) else f"{scripts}/shepherd"
    if attribute == "jsv_url":
        return f"{_jsv_user(original)}{scripts}/jsv" if has_jsv else original
    if attribute == "jsv_allowed_mod":
        # The list was without effect until our JSV came. A site that had a JSV, or has edited it since, means it.
        before = survey.known("", attribute)
        is_edited = before and not survey.values["", attribute] == before.installed != before.original
        is_new = has_jsv and is_none(survey.original("", "jsv_url"))
        is_checked = not unchecked_after_qalter(installation, load_settings(home), survey.unserved_queues)
        return widened(original, capabilities, with_requests=is_checked) if is_new and not is_edited else original
    if attribute == "epilog" and not installation.has_epilog:
        return original
    # Only in a user namespace, such as the sandbox of an ordinary user, is there no root to be.
    ours = f"{'root@' if os.stat('/').st_uid == 0 else ''}{installation.env_program} -i {scripts}/{attribute}"
    return wrap(original, ours, installation.inherited.get(attribute, {}).values())


def _jsv_user(url: str) -> str:
    """The site's JSV is started by ours, which therefore runs as whoever that one ran as."""
    match = re.match(r"(?:script:)?([^/@]+@)", url)
    return match[1] if match else ""


def obstacles(cell: Cell, survey: Survey) -> list[str]:
    """Return the settings of the cell under which our hooks would put hosts in error, each with what to do."""
    capabilities, found = cell.engine.capabilities, []
    if capabilities.needs_shepherd_script:
        for host in (host for host, values in survey.hosts.items() if "shepherd_cmd" in values):
            found.append(
                f"{host} has a shepherd_cmd of its own, so it would not run ours, which {cell.engine} needs. Remove it "
                f"with qconf -mconf {host}, and let the cluster's shepherd_cmd choose by host: that one is kept."
            )
        if _has_a_security_wrapper(cell, survey):
            found.append(
                f"{cell.engine} needs our shepherd_cmd, which would turn off the AFS or DCE wrapper. "
                "Set shepherd_cmd to a script that starts that wrapper: it is then kept."
            )
    elif capabilities.min_uid_binds_hooks:
        configurations = (survey.cluster, *survey.hosts.values())
        if any(values.get(name, "0") != "0" for values in configurations for name in ("min_uid", "min_gid")):
            found.append(
                f"{cell.engine} may refuse to start a hook as root while min_uid or min_gid is above 0, and put the "
                "host in error. Set both to 0 with qconf -mconf, and keep system accounts out with xuser_lists."
            )
    return found


def _has_a_security_wrapper(cell: Cell, survey: Survey) -> bool:
    """Return whether execd starts its shepherds through a wrapper that any shepherd_cmd would replace."""
    is_secured = cell.bootstrap.get("security_mode", "").lower() in ("afs", "dce")
    return is_secured and is_none(survey.original("", "shepherd_cmd"))


def unserved_hosts(installation: Installation, survey: Survey) -> list[str]:
    """Return the hosts whose shepherd_cmd is not ours. "" stands for all those that have none of their own."""
    ours, planned = f"{installation.scripts}/shepherd", installation.setting("shepherd_cmd")
    own = [host for host, values in survey.hosts.items() if values.get("shepherd_cmd", ours) != ours]
    return own if planned else ["", *own]


def _warnings(installation: Installation, home: Home, survey: Survey) -> list[str]:
    cell, found = installation.cell, []
    if hosts := unserved_hosts(installation, survey):
        found.append(
            f"{hosts[0] or 'the cluster'} keeps its own way to start a shepherd, so parallel tasks there get no "
            "devices, scratch or SGE_GRANTED_ variables."
        )
    if jsv := installation.setting("jsv_url"):
        if _jsv_user(jsv.installed) not in ("", "root@", f"{cell.bootstrap.get('admin_user')}@"):
            found.append("the JSV's user cannot read the signing key, so each job is checked as if it was altered.")
    elif not os.path.exists(home.settings):
        found.append("without the JSV no rule applies, and prologs ask qmaster for the complexes once a minute.")
    if not installation.has_epilog:
        found.append("without the epilog, every execution host needs its watcher.")
    elif others := sorted(set(qconf.names(cell, "-sel")) - set(qconf.names(cell, "-ss"))):
        found.append(
            f"{len(others)} execution hosts, such as {others[0]}, are no submit hosts, so their watchers cannot "
            "remove a finished job that is in error. Run qconf -as for each, or install with --no-epilog."
        )
    if installation.scripts != home.path:
        found.append(f"copy {installation.scripts} to the same path on every host, now and after each install.")
    if not installation.engine.has_been_run:
        found.append(f"sgetools has not been run on {installation.engine}. Try sgetools demo --binaries {cell.root}.")
    return found + locations.doubts(home.path, installation.python, admin_of(cell))
