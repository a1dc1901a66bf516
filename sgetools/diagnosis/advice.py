"""The advice for a record: the reason's own text or the site's, with the record's numbers filled in."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping

from sgetools.diagnosis.reasons import ABORT_REASONS, reason_named
from sgetools.diagnosis.record import Record
from sgetools.diagnosis.verdict import Verdict
from sgetools.gridengine.failures import CAUSED_BY_THE_JOB, REQUEUED
from sgetools.gridengine.limits import LIMITS, TIME_LIMITS, format_amount
from sgetools.settings.tables import SettingsError, Table
from sgetools.system.text import printable, suggestion

_TRIED_AGAIN = "Do not submit it again: it is tried again by itself. If this goes on, tell the admins."
_NOT_THE_JOBS_FAULT = "Unless the cause is in the job's own request, tell the admins."
_UNKNOWN_AMOUNT = "Ask for more{per_slot} with qsub -l {limit}=..."
_QUEUE_LIMIT = "This limit is the queue's own. Ask for more{per_slot}, to be sent to a queue that allows it: "
_PLACEHOLDERS = ("job_id", "owner", "host", "queue", "reason", "limit", "limit_value", "used", "suggested", "per_slot")
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


def site_advice(document: Table) -> dict[str, str]:
    """Return the `[advice]` table of sgetools.toml."""
    table = document.table("advice", (*ABORT_REASONS, *LIMITS, "link"))
    for key in table:
        for name in _PLACEHOLDER.findall(table.text(key)):
            if name not in _PLACEHOLDERS:
                table.fail(key, f"unknown placeholder {{{name}}}.{suggestion(name, _PLACEHOLDERS)}")
    return {key: table.text(key) for key in table}


def usable_site_advice(document: Table) -> dict[str, str]:
    """Return the `[advice]` table, or nothing if it has a mistake. `sgetools policy check` names that."""
    try:
        return site_advice(document)
    except SettingsError:
        return {}


def advise(record: Record, site: Mapping[str, str]) -> str:
    """Return what to change. `site` has a text for a limit or a reason, and a `link` that follows every text."""
    verdict, limit = record.verdict, record.verdict.limit or ""
    reason = "limit_exceeded" if limit else record.reason
    facts = {"job_id": record.job_id, "owner": record.owner, "host": record.host, "queue": record.queue}
    values = {key: str(value or "") for key, value in facts.items()} | {"reason": record.reason} | _amounts(verdict)
    standard = reason_named(reason).advice
    if reason == "limit_exceeded" and not values["suggested"]:
        standard = _UNKNOWN_AMOUNT if limit else "Compare what the job used with the queue's limits: qconf -sq {queue}"
    elif limit and verdict.limit_source == "queue":
        standard = _QUEUE_LIMIT + "qsub -l {limit}={suggested}"
    elif reason == "start_failed" and record.failed not in (None, *CAUSED_BY_THE_JOB):
        standard = _TRIED_AGAIN if record.failed == REQUEUED else _NOT_THE_JOBS_FAULT
    text = site.get(limit, site.get(reason, standard))
    if site.get("link") and reason in ABORT_REASONS:
        text = f"{text} (see {site['link']})" if text else f"See {site['link']}"
    return printable(_PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), text))


def _amounts(verdict: Verdict) -> dict[str, str]:
    limit, slots = verdict.limit or "", verdict.limit_slots or 1
    # What a job had used when it was stopped is only a floor on what it needs.
    needed = max(2 * (verdict.limit_value or 0), 1.25 * (verdict.used or 0))
    return {
        "limit": limit,
        "limit_value": "" if verdict.limit_value is None else format_amount(limit, verdict.limit_value),
        "used": "" if verdict.used is None else format_amount(limit, verdict.used),
        "per_slot": f" (it counts per slot, and the job had {slots} on that host)" if slots > 1 else "",
        "suggested": format_amount(limit, _round_up(needed / slots, limit in TIME_LIMITS)) if needed else "",
    }


def _round_up(amount: float, is_time: bool) -> float:
    steps = (3600, 600, 60, 1) if is_time else (1 << 30, 100 << 20, 1 << 20, 1 << 10, 1)
    step = next((step for step in steps if amount >= 2 * step), 1)
    return math.ceil(amount / step) * step
