"""`/metrics`, in Prometheus's text format."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from sgetools.diagnosis.reasons import ABORT_REASONS
from sgetools.gridengine.health import OUT
from sgetools.system.text import printable
from sgetools.views.page.abort_history import HOUR
from sgetools.views.page.job_tables import TABLES
from sgetools.views.page.rounds import Round

_Samples = Mapping[Any, float]
"""By the tuple of the labels' values."""


def metrics(round_: Round) -> str:
    cluster, history = round_.cluster, round_.aborts
    now = (time.time() - history.origin) // HOUR
    aborts = Counter({(reason, ""): 0 for reason in ABORT_REASONS if reason != "limit_exceeded"})
    for (hour, outcome), count in history.counts.items():
        if outcome.reason != "completed" and hour > now - 24:
            aborts[outcome.reason, outcome.limit] += count
    alive = {(host["host"],): host["watcher"] in ("ok", "troubled") for host in cluster.hosts}
    troubled = {(host["host"],): host["watcher"] == "troubled" for host in cluster.hosts}
    ages = {(host["host"],): host["watcher_age"] for host in cluster.hosts if host["watcher_age"] is not None}
    out = {(host["host"],): host["health"] == OUT for host in cluster.hosts}
    unhealthy = cluster.summary["unhealthy"]
    since = {(host["host"], host["health"], host["health_reason"]): host["health_since"] or 0 for host in unhealthy}
    jobs = {(name,): cluster.summary[name] for name in TABLES[:2]}
    tasks = {(state,): count for state, count in cluster.summary["tasks"].items()}
    gauges = (
        _gauge("qmaster_up", "Whether qmaster answered.", (), {(): not round_.qmaster.is_away}),
        _gauge("aborts", "Aborts in this hour and the 23 before it.", ("reason", "limit"), aborts),
        _gauge("jobs", "Jobs with tasks that run, and with tasks that wait.", ("state",), jobs),
        _gauge("tasks", "Tasks in the queue.", ("state",), tasks),
        _gauge("host_out", "Whether the host is out of service for its health.", ("host",), out),
        _gauge("host_unhealthy_since_seconds", "When the host's trouble began.", ("host", "state", "reason"), since),
        _gauge("watcher_up", "Whether the host's watcher has a fresh heartbeat.", ("host",), alive),
        _gauge("watcher_troubled", "Whether the watcher reports a problem.", ("host",), troubled),
        _gauge("watcher_age_seconds", "The age of the host's last snapshot.", ("host",), ages),
    )
    return "".join(f"{line}\n" for gauge in gauges for line in gauge)


def _gauge(name: str, meaning: str, labels: tuple[str, ...], samples: _Samples) -> Iterator[str]:
    yield f"# HELP sgetools_{name} {meaning}"
    yield f"# TYPE sgetools_{name} gauge"
    for values, number in sorted(samples.items()):
        escaped = (printable(value).replace("\\", "\\\\").replace('"', '\\"') for value in values)
        pairs = ",".join(f'{label}="{value}"' for label, value in zip(labels, escaped))
        yield f"sgetools_{name}{f'{{{pairs}}}' if pairs else ''} {number + 0}"
