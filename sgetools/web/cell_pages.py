"""The pages. Each builds its data from `views/`, and shows it as HTML or, with `format=json`, as JSON."""

from __future__ import annotations

from typing import Any

from flask import Blueprint, Response, current_app, jsonify, make_response, render_template, request

from sgetools.errors import SgetoolsError
from sgetools.gridengine.ranges import parse_ranges
from sgetools.history.job import STATES
from sgetools.history.one_job import UnknownJob, read_job
from sgetools.history.sources import Sources
from sgetools.views.columns import JOB_COLUMNS, TASK_COLUMNS, USUAL_TASK_COLUMNS
from sgetools.views.job.overview import describe_job
from sgetools.views.job_filter import Filter
from sgetools.views.job_reference import parse_reference
from sgetools.views.page import cell_files
from sgetools.views.page.abort_history import aborts_over_time
from sgetools.views.page.cluster import TABLES
from sgetools.views.page.efficiency import efficiency_over_time
from sgetools.views.page.rounds import INTERVAL, Round, Rounds
from sgetools.views.report import parse_keys
from sgetools.views.report_columns import efficiency_figures
from sgetools.views.tasks import TaskFilter, list_tasks
from sgetools.views.why import group_by_outcome
from sgetools.web import charts
from sgetools.web.listing import page_of, parse_filter
from sgetools.web.metrics import metrics

pages = Blueprint("pages", __name__)

_WHO = ("job_id", "name", "owner", "state")
_FINISHED = (*_WHO, "end_time", "wallclock", "slots", "cpu", "memory", "diagnosis")
_USUAL_COLUMNS = {
    "running": (*_WHO, "percent", "slots", "host", "wallclock", "cpu", "memory", "failed_attempts", "diagnosis"),
    "pending": (*_WHO, "priority", "slots", "tasks", "submission_time", "diagnosis"),
    "completed": _FINISHED,
    "older": _FINISHED,
}
_USUAL_ORDER = {"running": "job_id", "pending": "-priority", "completed": "-end_time", "older": "-end_time"}
_REPORT_KEYS = ("user", "name", "user,name", "project", "queue", "host")
_REPORT_DAYS, _MOST_REPORT_ROWS = (7, 30, 90, 365), 200


def _rounds() -> Rounds:
    rounds: Rounds = current_app.config["ROUNDS"]
    return rounds


def _begin() -> tuple[Round, Sources]:
    round_ = _rounds().current()
    return round_, _rounds().sources(round_)


def _wants_json() -> bool:
    return request.args.get("format") == "json"


def _show(template: str, data: dict[str, Any], round_: Round, sources: Sources, **for_the_eye: object) -> Response:
    if _wants_json():
        return jsonify(data | {"problems": sources.problems})
    common = {"data": data, "cell": round_.cluster.cell, "problems": sources.problems, "caller": sources.caller}
    return make_response(render_template(template, **common, **for_the_eye))


@pages.app_errorhandler(SgetoolsError)
def refuse(error: SgetoolsError) -> tuple[Response, int]:
    return _show("error.html", {"error": str(error)}, *_begin()), 404 if isinstance(error, UnknownJob) else 400


@pages.get("/")
def front() -> Response:
    round_, sources = _begin()
    cluster, query = round_.cluster, request.args.get("q", "").strip()
    passes = parse_filter(query)
    rows = {name: list(filter(passes, cluster.jobs[name])) if query else cluster.jobs[name] for name in TABLES}
    tables = {name: page_of(name, rows[name], request.args, _USUAL_ORDER[name], JOB_COLUMNS) for name in TABLES}
    data = cluster._asdict() | {"jobs": tables, "aborts": aborts_over_time(round_.aborts)}
    del data["hosts"]
    chosen = [key for key in JOB_COLUMNS if key in request.args.getlist("column")]
    keys = {name: list(dict.fromkeys([*_WHO[:1], *chosen])) if chosen else _USUAL_COLUMNS[name] for name in TABLES}
    chart = charts.abort_chart(data["aborts"])
    return _show("front.html", data, round_, sources, query=query, keys=keys, columns=JOB_COLUMNS, chart=chart)


@pages.get("/job/<job>")
def job(job: str) -> Response:
    reference = parse_reference(job)
    _rounds().want_details_of(reference.job_id)
    round_, sources = _begin()
    view = describe_job(sources, read_job(sources, *reference))
    queue = round_.qmaster.queue
    is_outline = reference.job_id in queue.listed and reference.job_id not in queue.details
    chart = charts.memory_chart(view.parts.get("memory_samples", ()), view.parts.get("memory_limit"))
    groups = group_by_outcome(view.answers)
    extra = {"chart": chart, "groups": groups, "columns": JOB_COLUMNS, "reload": is_outline and INTERVAL}
    return _show("job.html", view.as_json() if _wants_json() else view.parts, round_, sources, **extra)


@pages.get("/job/<int:job>/tasks")
def tasks(job: int) -> Response:
    round_, sources = _begin()
    numbers, states, reasons = (request.args.get(key, "").strip() for key in ("tasks", "state", "reason"))
    wanted = TaskFilter(parse_ranges(numbers) if numbers else (), states=states.split(), reasons=reasons.split())
    table = page_of("tasks", list_tasks(read_job(sources, job), wanted), request.args, "task_id", TASK_COLUMNS)
    extra = {"keys": USUAL_TASK_COLUMNS, "columns": TASK_COLUMNS, "states": STATES}
    return _show("tasks.html", {"job_id": job, "tasks": table}, round_, sources, **extra)


@pages.get("/hosts")
def hosts() -> Response:
    round_, sources = _begin()
    return _show("hosts.html", {"hosts": round_.cluster.hosts}, round_, sources)


@pages.get("/report")
def report() -> Response:
    round_, sources = _begin()
    keys, days = parse_keys(request.args.get("by", "user")), request.args.get("days", 30, type=int)
    if not 1 <= days <= max(_REPORT_DAYS):
        raise SgetoolsError(f"The page reports on 1 to {max(_REPORT_DAYS)} days. sgetools report takes any time.")
    owners, names = (request.args.get(key, "").replace(",", " ").split() for key in ("user", "name"))
    data = efficiency_over_time(sources, keys, days, Filter(owners, names))
    extra = {"keys": keys, "days": days, "periods": sorted({days, *_REPORT_DAYS}), "most_rows": _MOST_REPORT_ROWS}
    extra |= {"choices": dict.fromkeys([*_REPORT_KEYS, data["by"]]), "figures": efficiency_figures(data["total"])}
    return _show("report.html", data, round_, sources, plots=charts.idle_charts(data["periods"], data["step"]), **extra)


@pages.get("/configuration")
def configuration() -> Response:
    round_, sources = _begin()
    qmaster = sources.qmaster
    data: dict[str, Any] = {
        "cluster": qmaster.configuration(),
        "scheduler": qmaster.scheduler(),
        "queues": qmaster.queues(),
    }
    data["resources"] = [entry._asdict() for entry in qmaster.complexes()]
    return _show("configuration.html", data, round_, sources)


@pages.get("/policy")
def policy() -> Response:
    round_, sources = _begin()
    return _show("policy.html", cell_files.active_policy(sources), round_, sources)


@pages.get("/logs")
def logs() -> Response:
    round_, sources = _begin()
    names, name = cell_files.log_names(sources), request.args.get("log", cell_files.QMASTER)
    if name not in names:
        raise SgetoolsError(f"The cell has no host {name}.")
    return _show("logs.html", cell_files.log_tail(sources, name) | {"logs": names}, round_, sources)


@pages.get("/metrics")
def prometheus() -> Response:
    return Response(metrics(_rounds().current()), content_type="text/plain; version=0.0.4; charset=utf-8")
