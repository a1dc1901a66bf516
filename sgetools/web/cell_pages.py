"""The pages on the cell itself: its hosts, efficiency, configuration, policy, logs and metrics."""

from __future__ import annotations

from typing import Any

from flask import Response, request

from sgetools.errors import SgetoolsError
from sgetools.gridengine.host_names import short_name
from sgetools.views.job_filter import Filter
from sgetools.views.page import cell_files
from sgetools.views.page.efficiency import efficiency_over_time
from sgetools.views.report import parse_keys
from sgetools.views.report_columns import efficiency_figures
from sgetools.web import charts
from sgetools.web.metrics import metrics
from sgetools.web.showing import begin, pages, rounds, show

_REPORT_KEYS = ("user", "name", "user,name", "project", "queue", "host")
_REPORT_DAYS, _MOST_REPORT_ROWS = (7, 30, 90, 365), 200


@pages.get("/hosts")
def hosts() -> Response:
    round_, sources = begin()
    return show("hosts.html", {"hosts": round_.cluster.hosts}, round_, sources)


@pages.get("/report")
def report() -> Response:
    round_, sources = begin()
    keys, days = parse_keys(request.args.get("by", "user")), request.args.get("days", 30, type=int)
    if not 1 <= days <= max(_REPORT_DAYS):
        raise SgetoolsError(f"The page reports on 1 to {max(_REPORT_DAYS)} days. sgetools report takes any time.")
    owners, names = (request.args.get(key, "").replace(",", " ").split() for key in ("user", "name"))
    data = efficiency_over_time(sources, keys, days, Filter(owners, names))
    extra = {"keys": keys, "days": days, "periods": sorted({days, *_REPORT_DAYS}), "most_rows": _MOST_REPORT_ROWS}
    extra |= {"choices": dict.fromkeys([*_REPORT_KEYS, data["by"]]), "figures": efficiency_figures(data["total"])}
    return show("report.html", data, round_, sources, plots=charts.idle_charts(data["periods"], data["step"]), **extra)


@pages.get("/configuration")
def configuration() -> Response:
    round_, sources = begin()
    qmaster = sources.qmaster
    data: dict[str, Any] = {
        "cluster": qmaster.configuration(),
        "scheduler": qmaster.scheduler(),
        "queues": qmaster.queues(),
    }
    data["resources"] = [entry._asdict() for entry in qmaster.complexes()]
    return show("configuration.html", data, round_, sources)


@pages.get("/policy")
def policy() -> Response:
    round_, sources = begin()
    return show("policy.html", cell_files.active_policy(sources), round_, sources)


@pages.get("/logs")
def logs() -> Response:
    round_, sources = begin()
    names, name = cell_files.log_names(sources), request.args.get("log", cell_files.QMASTER)
    if not (known := name if name in names else next((each for each in names if short_name(each) == name), "")):
        raise SgetoolsError(f"The cell has no host {name}.")
    return show("logs.html", cell_files.log_tail(sources, known) | {"logs": names}, round_, sources)


@pages.get("/metrics")
def prometheus() -> Response:
    return Response(metrics(rounds().current()), content_type="text/plain; version=0.0.4; charset=utf-8")
