"""`sgetools hosts` as data: each host with its load, slots, consumables, queues and watcher, and the resources."""

from __future__ import annotations

import contextlib
import math
from collections import Counter, defaultdict
from typing import Any

from sgetools.grants.requests import resolve_requests
from sgetools.gridengine.complexes import Complexes
from sgetools.gridengine.health import OUT, Health, health_in_alarm
from sgetools.gridengine.hosts import IS_OUT, QueueInstance
from sgetools.gridengine.job_list import ListedJob
from sgetools.gridengine.qconf import GLOBAL
from sgetools.gridengine.values import BadValue, whole
from sgetools.history.qmaster import Qmaster
from sgetools.history.sources import Sources
from sgetools.records.snapshots import read_snapshot
from sgetools.views.health import health_of_hosts
from sgetools.views.rows import Row

_QUEUE_STATES = {
    "u": "unreachable",
    "E": "error",
    **dict.fromkeys("dD", "disabled"),
    "c": "misconfigured",
    "o": "orphaned",
    IS_OUT: OUT,
    **dict.fromkeys("sSCA", "suspended"),
    "a": "overloaded",
}


def queue_state(instance: QueueInstance) -> str:
    """Return the gravest of a queue instance's states, in a word."""
    return next((word for letter, word in _QUEUE_STATES.items() if letter in instance.letters), "ok")


def _host_state(instances: list[QueueInstance], health: Health) -> str:
    """A queue that gives way to another one on its host says nothing against the host."""
    states = {queue_state(instance._replace(state=instance.state.replace("S", ""))) for instance in instances}
    states |= {OUT} if health.state == OUT else set()
    return next((word for word in _QUEUE_STATES.values() if word in states), "ok" if instances else "no queue")


def describe_hosts(sources: Sources) -> dict[str, list[Row]]:
    qmaster = sources.qmaster
    hosts, complexes, shares = qmaster.hosts(), qmaster.complexes(), qmaster.allocations()
    capacities = qmaster.capacities([host.name for host in hosts])
    used = _in_use(qmaster, shares, complexes)
    jobs = Counter(share.host for share in shares)
    instances: dict[str, list[QueueInstance]] = defaultdict(list)
    for instance in (every := qmaster.queue_instances()):
        instances[instance.host].append(instance)
    healths = health_of_hosts(sources, [host.name for host in hosts], every)
    rows = []
    for host in hosts:
        own, offered = instances[host.name], capacities.get(host.name, {})
        health = healths[host.name]
        total = sum(instance.slots_total for instance in own)
        rows.append(
            {
                "host": host.name,
                "state": "unknown" if qmaster.is_away and health.state != OUT else _host_state(own, health),
                **dict(zip(("health", "health_since", "health_reason"), health)),
                **{key: value for key, value in host._asdict().items() if key != "name"},
                "slots_used": sum(instance.slots_used for instance in own),
                "slots_reserved": sum(instance.slots_reserved for instance in own),
                "slots_total": int(min(total, offered.get("slots", total))),
                "jobs": jobs[host.name],
                "consumables": _consumables(offered, used[host.name], complexes),
                "queues": list(map(_queue, own)),
                **_watcher(sources, host.name),
            }
        )
    return {"hosts": rows, "resources": _resources(complexes, capacities, used)}


def _queue(instance: QueueInstance) -> Row:
    """Our own alarm is told with the host."""
    messages = [text for text in instance.messages if health_in_alarm(text).state != OUT]
    return instance._asdict() | {"state": queue_state(instance), "messages": messages}


def _in_use(qmaster: Qmaster, shares: list[ListedJob], complexes: Complexes) -> dict[str, dict[str, float]]:
    """Return the consumables in use by host, and for the cell under GLOBAL.

    qhost rounds what is left to five digits, so this adds up the jobs.
    """
    tasks = {(line.job_id, str(line.tasks)): line for line in qmaster.running()}
    slots: dict[tuple[int, str], Counter[str]] = defaultdict(Counter)
    for share in shares:
        slots[share.job_id, str(share.tasks)][share.host] += share.slots
    used: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for key in tasks.keys() & slots.keys():
        with contextlib.suppress(BadValue):
            task = tasks[key]
            requests = resolve_requests({"global": task.requests, **task.scoped_requests}, complexes)
            rules = qmaster.slave_rules(task.pe, requests)
            for host, count in slots[key].items():
                for name, amount in requests.granted(count, rules, is_master=host == task.host).items():
                    if math.isfinite(amount):
                        used[host][name] += amount
                        used[GLOBAL][name] += amount
    return used


def _consumables(offered: dict[str, float], used: dict[str, float], complexes: Complexes) -> list[dict[str, Any]]:
    return [
        {
            "name": entry.name,
            "type": entry.type,
            "used": whole(used[entry.name]),
            "capacity": whole(offered[entry.name]),
        }
        for entry in complexes.consumables
        if entry.name in offered and entry.name != "slots"
    ]


def _resources(
    complexes: Complexes, capacities: dict[str, dict[str, float]], used: dict[str, dict[str, float]]
) -> list[Row]:
    rows = []
    for entry in complexes:
        places = [place for place, offered in capacities.items() if entry.name in offered and entry.consumable != "NO"]
        places = [GLOBAL] if GLOBAL in places else places
        amounts = {
            "used": whole(sum(used[place][entry.name] for place in places)) if places else None,
            "capacity": whole(sum(capacities[place][entry.name] for place in places)) if places else None,
        }
        rows.append(entry._asdict() | amounts)
    return rows


def _watcher(sources: Sources, host: str) -> Row:
    snapshot = read_snapshot(sources.store, host) if sources.store else None
    if not snapshot:
        return {"watcher": "none", "watcher_age": None, "watcher_problem": None, "devices": []}
    health = "silent" if not snapshot["is_fresh"] else "troubled" if snapshot.get("problem") else "ok"
    devices = snapshot.get("devices", []) if snapshot["is_fresh"] else []
    return {
        "watcher": health,
        "watcher_age": snapshot["age"],
        "watcher_problem": snapshot.get("problem"),
        "devices": devices,
    }
