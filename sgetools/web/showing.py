"""What the pages share. Each builds its data from `views/`, and shows it as HTML or, with `format=json`, as JSON."""

from __future__ import annotations

from typing import Any

from flask import Blueprint, Response, current_app, jsonify, make_response, render_template, request

from sgetools.errors import SgetoolsError
from sgetools.history.one_job import UnknownJob
from sgetools.history.sources import Sources
from sgetools.views.job.overview import NotYetAccounted
from sgetools.views.page.rounds import Round, Rounds

pages = Blueprint("pages", __name__)


def rounds() -> Rounds:
    own: Rounds = current_app.config["ROUNDS"]
    return own


def begin(job_id: int = 0) -> tuple[Round, Sources]:
    round_ = rounds().with_job(job_id) if job_id else rounds().current()
    return round_, rounds().sources(round_)


def wants_json() -> bool:
    return request.args.get("format") == "json"


def show(template: str, data: dict[str, Any], round_: Round, sources: Sources, **for_the_eye: Any) -> Response:
    """A `mistake` in a form is shown beside that form. In JSON it stands alone."""
    mistake = for_the_eye.get("mistake")
    status = 400 if mistake else 200
    if wants_json():
        return make_response(
            jsonify(({"error": mistake} if mistake else data) | {"problems": sources.problems}), status
        )
    common = {"data": data, "cell": round_.cluster.cell, "problems": sources.problems, "caller": sources.caller}
    return make_response(render_template(template, **common, **for_the_eye), status)


@pages.app_errorhandler(SgetoolsError)
def refuse(error: SgetoolsError) -> tuple[Response, int]:
    is_late = isinstance(error, NotYetAccounted)
    page = show("error.html", {"error": str(error)}, *begin(), follows=is_late)
    return page, 404 if isinstance(error, UnknownJob) else 400


@pages.app_errorhandler(404)
def refuse_the_address(_: Exception) -> tuple[Response, int]:
    return show("error.html", {"error": f"There is no page {request.path[:100]}"}, *begin()), 404
