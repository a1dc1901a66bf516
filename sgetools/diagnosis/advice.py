"""What to change, in words that fit a record's numbers and that a site can replace."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping

from sgetools.diagnosis.record import Record
from sgetools.diagnosis.verdict import ABORT_REASONS
from sgetools.gridengine.failures import CAUSED_BY_THE_JOB, REQUEUED
from sgetools.gridengine.limits import LIMITS, TIME_LIMITS, format_amount
from sgetools.tables import SettingsError, Table, suggestion
from sgetools.text import printable

_BY_REASON = {
    "limit_exceeded": "Ask for more{per_slot}: qsub -l {limit}={suggested}",
    "out_of_memory": "Request the memory that the job really needs, so that it is sent to a host with room for it.",
    "reservation_ended": "Reserve more time with qrsub -d, or start the job earlier in its reservation.",
    "parallel_task_failed": "Look in the job's output for what happened on that host.",
    "start_failed": "Correct this and submit it again.",
    "host_failure": "The job is not at fault: submit it again. With qsub -r y Grid Engine does that by itself.",
    "signal": "Look in the job's error output, and for whatever could have sent the signal.",
    "exit_status": "Look in the job's error output.",
}
_TRIED_AGAIN = "Do not submit it again: it is tried again by itself. If this goes on, tell the admins."
_NOT_THE_JOBS_FAULT = "Unless the cause is in the job's own request, tell the admins."
_UNKNOWN_AMOUNT = "Ask for more{per_slot} with qsub -l {limit}=..."
_QUEUE_LIMIT = "This limit is the queue's own. Ask for more{per_slot}, to be sent to a queue that allows it: "
_PLACEHOLDERS = ("job_id", "owner", "host", "queue", "reason", "limit", "limit_value", "used", "suggested", "per_slot")
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


def site_advice(document: Table) -> dict[str, str]:
    """The `[advice]` table of sgetools.toml."""
    table = document.table("advice", (*ABORT_REASONS, *LIMITS, "link"))
    for key in table:
        for name in _PLACEHOLDER.findall(table.text(key)):
            if name not in _PLACEHOLDERS:
                table.fail(key, f"unknown placeholder {{{name}}}.{suggestion(name, _PLACEHOLDERS)}")
    return {key: table.text(key) for key in table}


def usable_site_advice(document: Table) -> dict[str, str]:
    """A mistake in the site's wording is no reason to give no advice. `sgetools policy check` names it."""
    try:
        return site_advice(document)
    except SettingsError:
        return {}


def advise(record: Record, site: Mapping[str, str]) -> str:
    """`site` is the `[advice]` table: a text for a limit or a reason, and a `link` that follows every text."""
    limit = record.get("limit", "")
    reason = "limit_exceeded" if limit else record["reason"]
    values = {key: str(record.get(key, "")) for key in _PLACEHOLDERS} | _amounts(record)
    standard = _BY_REASON.get(reason, "")
    if reason == "limit_exceeded" and not values["suggested"]:
        standard = _UNKNOWN_AMOUNT if limit else "Compare what the job used with the queue's limits: qconf -sq {queue}"
    elif limit and record.get("limit_source") == "queue":
        standard = _QUEUE_LIMIT + "qsub -l {limit}={suggested}"
    elif reason == "start_failed" and record.get("failed") not in (None, *CAUSED_BY_THE_JOB):
        standard = _TRIED_AGAIN if record["failed"] == REQUEUED else _NOT_THE_JOBS_FAULT
    text = site.get(limit, site.get(reason, standard))
    if site.get("link") and reason in ABORT_REASONS:
        text = f"{text} (see {site['link']})" if text else f"See {site['link']}"
    return printable(_PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), text))


def _amounts(record: Record) -> dict[str, str]:
    limit, slots = record.get("limit", ""), record.get("limit_slots", 1)
    amounts: dict[str, str] = {
        key: format_amount(limit, record[key]) for key in ("limit_value", "used") if key in record
    }
    if slots > 1:
        amounts["per_slot"] = f" (it counts per slot, and the job had {slots} on that host)"
    # What a job had used when it was stopped is only a floor on what it needs.
    if needed := max(2 * record.get("limit_value", 0), 1.25 * record.get("used", 0)):
        amounts["suggested"] = format_amount(limit, _round_up(needed / slots, limit in TIME_LIMITS))
    return amounts


def _round_up(amount: float, is_time: bool) -> float:
    steps = (3600, 600, 60, 1) if is_time else (1 << 30, 100 << 20, 1 << 20, 1 << 10, 1)
    step = next((step for step in steps if amount >= 2 * step), 1)
    return math.ceil(amount / step) * step
