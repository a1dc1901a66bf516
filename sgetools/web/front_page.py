"""The front page: the cell at a glance, and its jobs."""

from __future__ import annotations

from flask import Response, current_app, request

from sgetools.errors import SgetoolsError
from sgetools.history.sources import Sources
from sgetools.views.columns import JOB_COLUMNS
from sgetools.views.page.abort_history import aborts_over_time
from sgetools.views.page.job_tables import TABLES, Found, with_what_was_found
from sgetools.views.page.rounds import Round
from sgetools.views.page.row_filter import RowFilter
from sgetools.web import charts
from sgetools.web.listing import page_of, with_the_reason_named
from sgetools.web.showing import begin, pages, show

_COLUMNS = with_the_reason_named(JOB_COLUMNS) | {"host": JOB_COLUMNS["host"]._replace(title="Hosts")}
_WHO = ("job_id", "diagnosis", "name", "owner", "state")
_ENDED = (*_WHO, "host", "end_time", "wallclock", "slots", "cpu", "memory")
_USUAL_COLUMNS = {
    "running": (*_WHO, "percent", "slots", "host", "wallclock", "cpu", "memory", "failed_attempts"),
    "pending": (*_WHO, "priority", "slots", "submission_time"),
    "completed": _ENDED,
    "older": _ENDED,
}
_USUAL_ORDER = {"running": "job_id", "pending": "-priority", "completed": "-end_time", "older": "-end_time"}


@pages.get("/")
def front() -> Response:
    round_, sources = begin()
    cluster, query, mistake, hint = round_.cluster, request.args.get("q", "").strip(), "", ""
    try:
        found = _jobs(round_, sources, wanted := RowFilter(query, sources.host_patterns))
        hint = "" if any(found.tables.values()) else wanted.hint
    except SgetoolsError as error:
        found, mistake = Found(cluster.jobs, cluster.summary["jobs_since"]), str(error)
    tables = {name: page_of(name, found.tables[name], request.args, _USUAL_ORDER[name], _COLUMNS) for name in TABLES}
    data = cluster._asdict() | {"jobs": tables, "aborts": aborts_over_time(round_.aborts)}
    data["summary"] = cluster.summary | {"jobs_since": int(found.reaches_back_to or 0) or None}
    del data["hosts"]
    extra = {"query": query, "hint": hint, "columns": _COLUMNS, "keys": {name: _keys_of(name) for name in TABLES}}
    extra |= {"failed": {name: sum(row["state"] == "failed" for row in found.tables[name]) for name in TABLES[2:]}}
    return show("front.html", data, round_, sources, mistake=mistake, chart=charts.abort_chart(data["aborts"]), **extra)


def _keys_of(table: str) -> list[str]:
    """`TABLE_column` in the address chooses them, or `column` for all tables."""
    chosen = request.args.getlist(f"{table}_column") or request.args.getlist("column")
    in_order = dict.fromkeys([*_USUAL_COLUMNS[table], *_COLUMNS])
    return [key for key in in_order if key in ("job_id", *chosen)] if chosen else list(_USUAL_COLUMNS[table])


def _jobs(round_: Round, sources: Sources, wanted: RowFilter) -> Found:
    """Only `since:` and the link to earlier jobs go further back than the round has read."""
    latest, reach = round_.cluster.jobs, round_.cluster.summary["jobs_since"] or 0
    latest = {name: wanted.select(rows) for name, rows in latest.items()} if wanted.text else latest
    before = min(max(0, request.args.get("before", 0, type=int)), 2**33)
    if not (before or (wanted.has_a_beginning and wanted.since < reach)):
        return Found(latest, 0 if wanted.has_a_beginning else reach)
    found = current_app.config["SEARCHES"].find(sources, round_.qmaster.queue, wanted, before)
    return Found(with_what_was_found(latest, found.tables, before), found.reaches_back_to)
