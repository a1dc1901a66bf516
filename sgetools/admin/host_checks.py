"""The checks of `sgetools doctor` that go through the execution hosts."""

from __future__ import annotations

from collections.abc import Iterator

from sgetools.admin.findings import AGAIN, ERROR, HOSTS, WARNING, Finding
from sgetools.admin.patient import Patient
from sgetools.admin.review import known_complexes
from sgetools.gridengine.health import OUT, SICK, WARN
from sgetools.gridengine.inventory import fetch_groups, members_of
from sgetools.history.failing_hosts import FAILING
from sgetools.history.sources import Sources
from sgetools.node.discovery import inventory
from sgetools.settings.hook_work import DRAIN
from sgetools.settings.host_groups import groups_named, with_groups
from sgetools.system.files import list_if_present
from sgetools.views.health import TROUBLED, UNCHECKED, health_in_words, health_of_hosts

_CURES = {
    OUT: f"Mend that, and it comes back by itself. sgetools hosts --resume {HOSTS} puts it back now.",
    SICK: "Mend that. If that many hosts may be out at once, raise max_share under [health].",
    FAILING: f"Look at sgetools jobs --all --state failed --host {HOSTS}.",
    WARN: "Mend that on the host.",
}


def health(patient: Patient) -> Iterator[Finding]:
    installation, hooks = patient.installation, patient.settings.site_hooks.values()
    if not installation.has_health:
        has_drain = any(hook.on_failure == DRAIN for step in hooks for hook in step.values())
        if has_drain or list_if_present(patient.home.checks) or patient.settings.health.drain_on_failures:
            problem = "the cell has no sgetools load sensor, so no sick host is taken out."
            yield Finding(ERROR, "health", problem, f"{AGAIN} --health")
    for change in (
        patient.survey.health_changes(patient.cell, f"{installation.scripts}/sensor") if installation.has_health else ()
    ):
        place = f"queue {change.queue}" if change.queue else change.host or "the cluster"
        problem = f"{place} lacks the {change.attribute} by which a sick host is taken out."
        yield Finding(ERROR, "health", problem, AGAIN)
    away = {instance.host for instance in patient.instances if "u" in instance.state}
    for host, own in health_of_hosts(Sources(patient.cell, patient.home), patient.hosts, patient.instances).items():
        if own.state in TROUBLED:
            fix = _CURES[own.state]
            problem = f"{HOSTS}: {health_in_words(own.state, None)}: {own.reason}".replace(host, "the host")
            yield Finding(ERROR if own.state in (OUT, SICK) else WARNING, "health", problem, fix, (host,), own.since)
        elif own.state == UNCHECKED and installation.has_health and host not in away:
            problem = f"{HOSTS}: the load sensor is not heard, so perhaps the hooks cannot start either."
            fix = f"Check that the host can run {installation.scripts}/sensor, and can write to {patient.home.state}."
            yield Finding(WARNING, "health", problem, fix, (host,))


def watchers(patient: Patient) -> Iterator[Finding]:
    for host, snapshot in patient.snapshots.items():
        if not (snapshot and snapshot["is_fresh"]):
            fix = f"Start sgetools-watch.service on {HOSTS}, and check that it can write to {patient.settings.records}."
            last = int(snapshot["time"]) if snapshot else None
            yield Finding(ERROR, "watcher", f"{HOSTS} has no live watcher.", fix, (host,), last)
        elif snapshot.get("problem") and not patient.settings.problem:
            problem = f"{HOSTS}: {snapshot['problem']}"
            yield Finding(WARNING, "watcher", problem, f"See the watcher's log on {HOSTS}.", (host,))


def devices(patient: Patient) -> Iterator[Finding]:
    settings = with_groups(
        patient.settings, members_of(fetch_groups(patient.cell)) if groups_named(patient.settings) else {}
    )
    complexes = known_complexes(patient.home)
    for kind in settings.devices:
        entry = complexes.get(kind.name)
        for host in patient.hosts if entry and entry.type != "RSMAP" else ():
            snapshot, offered = patient.snapshots[host], patient.capacities.get(host, {}).get(kind.name, 0)
            if kind.discover and not snapshot:
                continue
            seen = [device for device in (snapshot or {}).get("devices", ()) if device["name"] == kind.name]
            if (count := len(seen) if kind.discover else len(inventory(kind, host))) < offered:
                more = "Check the driver" if kind.discover else f"List more ids under [devices.{kind.name}]"
                fix = f"{more}, or lower it with qconf -me {HOSTS}."
                problem = f"{HOSTS} offers {offered:g} {kind.name} but has {count} ids."
                yield Finding(ERROR, "devices", problem, fix, (host,))


def scratch(patient: Patient) -> Iterator[Finding]:
    if not (settings := patient.settings.scratch):
        return
    offering = [host for host in patient.hosts if patient.capacities.get(host, {}).get(settings.resource)]
    # Where no host offers it, queues or the cell do, and then any host may be given such a job.
    for host in patient.hosts if settings.every_job or not offering else offering:
        if (snapshot := patient.snapshots[host]) and snapshot["is_fresh"] and snapshot.get("scratch_problem"):
            problem = f"jobs that need scratch cannot start on {HOSTS}: {snapshot['scratch_problem']}."
            fix = "make room there" if problem.endswith("is full.") else f"install -d -o root -m 755 {settings.root}"
            yield Finding(ERROR, "scratch", problem, f"On {HOSTS}: {fix}", (host,))
