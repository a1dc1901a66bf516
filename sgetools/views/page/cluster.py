"""The whole cluster as data: its state, its totals, its queues and its jobs."""

from __future__ import annotations

import contextlib
import os
import time
from collections import Counter, defaultdict
from typing import Any, NamedTuple

from sgetools.errors import SgetoolsError
from sgetools.gridengine.health import OUT
from sgetools.history.period import latest_spans, read_spans
from sgetools.history.queue import Queue
from sgetools.history.sources import Sources
from sgetools.views.health import TROUBLED
from sgetools.views.hosts import describe_hosts
from sgetools.views.page.abort_history import DAY, HISTORY_DAYS
from sgetools.views.page.job_tables import TABLES, Tables, into_tables, rows_with_all_hosts
from sgetools.views.rows import Row
from sgetools.views.waiting.reasons import Waiting
from sgetools.views.waiting.summary import standings_of, summarise, with_its_standing

_SCHEDULING = ("seq_no", "qtype", "pe_list", "h_rt", "h_vmem")
_HEALTH = ("host", "health", "health_since", "health_reason")


class Cluster(NamedTuple):
    cell: dict[str, Any]
    summary: dict[str, Any]
    hosts: list[Row]
    consumables: list[Row]
    queues: list[Row]
    jobs: Tables
    waiting: dict[str, Any]


def describe_cluster(sources: Sources, queue: Queue) -> Cluster:
    described = describe_hosts(sources)
    hosts = described["hosts"]
    spans, is_cut = latest_spans(sources)  # A job before them is still found by its number.
    begins = [sources.accounting.time_at(span) for span in spans]
    since = min(begins) if begins and is_cut else min([time.time() - HISTORY_DAYS * DAY, *begins])
    rows = list(rows_with_all_hosts(sources, read_spans(sources, queue, spans, since), queue))
    standings = standings_of(waiting := Waiting(sources), queue.listed)
    jobs = into_tables(rows := [with_its_standing(row, standings) for row in rows])
    summary = _summary(hosts) | {name: len(jobs[name]) for name in TABLES} | _tasks(jobs)
    summary |= {"older_jobs_are_left_out": is_cut, "jobs_since": int(since) if is_cut else None}
    summary["total_submissions"] = max([0, *(row["job_id"] for row in rows), *sources.qmaster.just_finished()])
    consumables = [row for row in described["resources"] if row["capacity"] is not None and row["name"] != "slots"]
    queues = _queues(sources, hosts, queue)
    return Cluster(_cell(sources), summary, hosts, consumables, queues, jobs, summarise(waiting, standings))


def _tasks(jobs: Tables) -> dict[str, Any]:
    """Return the tasks in the queue by state, as `qstat -g d` lists them. A job that is no array is one task."""
    counts: Counter[str] = Counter()
    for row in {row["job_id"]: row for row in (*jobs["running"], *jobs["pending"])}.values():
        counts.update(row["task_states"])
    return {"tasks": {state: counts[state] for state in ("running", "suspended", "pending", "held", "error")}}


def _cell(sources: Sources) -> dict[str, Any]:
    state = "qmaster is down" if sources.qmaster.is_away else "running"
    facts: dict[str, Any] = dict.fromkeys(("name", "version", "master", "start_time"))
    if cell := sources.cell:
        with contextlib.suppress(OSError, SgetoolsError):
            facts["name"], facts["version"] = cell.name, str(cell.engine)
            # qmaster writes this file when it starts.
            with open(f"{cell.common}/act_qmaster", errors="replace") as file:
                facts["master"], facts["start_time"] = file.readline().strip(), int(os.fstat(file.fileno()).st_mtime)
    return facts | {"state": state, "time": int(time.time())}


def _summary(hosts: list[Row]) -> dict[str, Any]:
    used, reserved, total = (sum(host[f"slots_{kind}"] for host in hosts) for kind in ("used", "reserved", "total"))

    def names_with(*states: str) -> list[str]:
        return [host["host"] for host in hosts if any(queue["state"] in states for queue in host["queues"])]

    def free(host: Row) -> int:
        usable = (queue for queue in host["queues"] if queue["state"] == "ok")
        room = sum(max(0, queue["slots_total"] - max(queue["slots_used"], queue["slots_reserved"])) for queue in usable)
        return int(max(0, min(room, host["slots_total"] - host["slots_used"])))

    return {
        "hosts": len(hosts),
        "slots_used": used,
        "slots_reserved": reserved,
        "slots_free": sum(map(free, hosts)),
        "slots_total": total,
        "jobs_per_host": round(sum(host["jobs"] for host in hosts) / len(hosts), 1) if hosts else 0,
        "hosts_disabled": names_with("disabled"),
        "hosts_in_error": names_with("error", "unreachable", "misconfigured"),
        "hosts_out": [host["host"] for host in hosts if host["health"] == OUT],
        "unhealthy": [{key: host[key] for key in _HEALTH} for host in hosts if host["health"] in TROUBLED],
        "hosts_without_watcher": [host["host"] for host in hosts if host["watcher"] in ("none", "silent")],
    }


def _queues(sources: Sources, hosts: list[Row], queue: Queue) -> list[Row]:
    instances: dict[str, list[Row]] = defaultdict(list)
    for instance in (instance for host in hosts for instance in host["queues"]):
        instances[instance["queue"]].append(instance)
    running = Counter(line.queue for lines in queue.listed.values() for line in lines if line.has_started)
    settings = sources.qmaster.queues()
    return [
        {
            "queue": name,
            "states": dict(Counter(instance["state"] for instance in own)),
            **{key: sum(instance[key] for instance in own) for key in ("slots_used", "slots_reserved", "slots_total")},
            "running": running[name],
            "scheduling": {key: settings[name][key] for key in _SCHEDULING if key in settings.get(name, {})},
            "messages": [f"{instance['host']}: {text}" for instance in own for text in instance["messages"]][:20],
        }
        for name, own in sorted(instances.items())
    ]
