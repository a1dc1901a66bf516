"""The Flask application: who may ask, and what every page has in common."""

from __future__ import annotations

import hmac
import re
from typing import Any

from flask import Flask, Response, request, url_for
from markupsafe import Markup

from sgetools.gridengine.cell import Cell
from sgetools.gridengine.values import format_duration
from sgetools.home.places import Home
from sgetools.system.text import encode, printable_lines
from sgetools.views import columns
from sgetools.views.health import health_in_words
from sgetools.views.page.job_tables import Searches
from sgetools.views.page.rounds import Rounds
from sgetools.views.report_columns import advice_in_words, group_names, without_figures
from sgetools.views.waiting.wait import reason_in_words
from sgetools.web import cell_pages, front_page, job_pages  # noqa: F401  They add their routes.
from sgetools.web.showing import pages

# Any port, since an ssh tunnel may have another. Any other name would be a foreign page that resolves to loopback.
_OWN_HOST = re.compile(r"(?i)(?:localhost|127\.0\.0\.1|\[::1\])(?::\d{1,5})?")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; "
    "img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def create_app(cell: Cell | None, home: Home | None, token: str) -> Flask:
    app = Flask(__name__)
    app.config["ROUNDS"] = Rounds(cell, home)
    app.config["SEARCHES"] = Searches()
    app.json.sort_keys = False  # type: ignore[attr-defined]
    app.register_blueprint(pages)
    _equip_templates(app, token)

    @app.before_request
    def guard() -> Response | None:
        """No cookie, because a browser would send that to every other port on localhost as well."""
        offered = request.args.get("token") or request.headers.get("Authorization", "").removeprefix("Bearer ")
        if not _OWN_HOST.fullmatch(request.headers.get("Host", "")):
            return Response("This page is served to localhost only.\n", 403, mimetype="text/plain")
        if not hmac.compare_digest(encode(offered), encode(token)):
            return Response("Open the whole address that sgetools web printed.\n", 403, mimetype="text/plain")
        return None

    @app.url_defaults
    def carry_the_token(_: str, values: dict[str, Any]) -> None:
        values["token"] = token

    @app.after_request
    def harden(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    return app


def _equip_templates(app: Flask, token: str) -> None:
    def here(anchor: str | None = None, **changes: object) -> str:
        """This page's address with some arguments changed."""
        kept = {key: values for key, values in request.args.lists() if key.isidentifier() and key[0] != "_"}
        arguments: dict[str, Any] = kept | changes | (request.view_args or {})
        arguments.pop("endpoint", None)
        return url_for(request.endpoint or "pages.front", _anchor=anchor, **arguments)

    def as_text(value: object) -> object:
        """Escaping leaves control characters and direction overrides in place."""
        is_plain_text = isinstance(value, str) and not isinstance(value, Markup)
        return printable_lines(str(value)) if is_plain_text else "" if value is None else value

    environment = app.jinja_env
    environment.finalize = as_text
    environment.trim_blocks = environment.lstrip_blocks = True
    environment.globals.update(here=here, token=token, cell_text=columns.cell_text)
    environment.globals.update(
        group_names=group_names, advice_in_words=advice_in_words, without_figures=without_figures
    )
    environment.filters.update(
        bytes=columns.format_size,
        event=columns.format_event,
        with_job_numbers=re.compile(r"(?<=\bjob )(\d{1,10})\b", re.ASCII).split,
        reason_in_words=reason_in_words,
        duration=format_duration,
        moment=columns.format_time,
        health_in_words=health_in_words,
        typed=columns.format_typed,
        usage=columns.format_usage,
        consumables=columns.format_consumables,
    )
