"""The advice for a record: the text of its limit, cause or reason, or the site's, with the numbers filled in."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping
from typing import NamedTuple

from sgetools.diagnosis.causes import CAUSES, THREAD_HINT, THREADS, Cause
from sgetools.diagnosis.reasons import ABORT_REASONS, HOST, reason_named
from sgetools.diagnosis.record import Record
from sgetools.diagnosis.signatures import LIBRARY_MAP
from sgetools.diagnosis.site_signatures import Additions, usable_site_signatures
from sgetools.diagnosis.suggestion import Suggestion
from sgetools.gridengine.failures import CAUSED_BY_THE_JOB, REQUEUED
from sgetools.gridengine.limits import LIMITS, TIME_LIMITS, format_amount, format_requests
from sgetools.settings.tables import SettingsError, Table
from sgetools.system.text import printable, suggestion

_TRIED_AGAIN = "Do not submit it again: it is tried again by itself. If this goes on, tell the admins."
_NOT_THE_JOBS_FAULT = "Unless the cause is in the job's own request, tell the admins."
_REPLACE = "delete the job and submit it again, since Grid Engine keeps it as it was submitted"
_AFTER_A_WARNING = "Check its results. With set -e, a script stops at the first step that fails."
_UNKNOWN_AMOUNT = "Ask for more {limit}{per_slot}, if the cluster allows it."
_QUEUE_LIMIT = "This limit is the queue's own. Ask for more{per_slot}, to be sent to a queue that allows it"
_PLACEHOLDERS = ("job_id", "owner", "host", "queue", "reason", "limit", "limit_value", "used", "suggested", "per_slot")
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


class SiteWords(NamedTuple):
    """What sgetools.toml adds to the advice."""

    texts: Mapping[str, str] = {}
    """The `[advice]` table: a text for a cause, a limit or a reason, and a `link` that follows every text."""
    additions: Additions = Additions()

    def cause_of(self, record: Record) -> Cause | None:
        name = record.verdict.cause or ""
        return self.additions.causes.get(name) or CAUSES.get(name)


def site_advice(document: Table) -> dict[str, str]:
    """Return the `[advice]` table of sgetools.toml. Raises SettingsError at a mistake."""
    table = document.table("advice", (*ABORT_REASONS, *LIMITS, *CAUSES, "link"))
    for key in table:
        for name in _PLACEHOLDER.findall(table.text(key)):
            if name not in _PLACEHOLDERS:
                table.fail(key, f"unknown placeholder {{{name}}}.{suggestion(name, _PLACEHOLDERS)}")
    return {key: table.text(key) for key in table}


def site_words(document: Table) -> SiteWords:
    """Return the site's words, without a section that has a mistake. `sgetools policy check` names that."""
    try:
        texts = site_advice(document)
    except SettingsError:
        texts = {}
    return SiteWords(texts, usable_site_signatures(document))


def advise(record: Record, site: SiteWords, suggested: Suggestion, *, is_in_error: bool | None = False) -> str:
    """Return what to do. `is_in_error` is whether the job is still in the queue in error state, which no host knows."""
    verdict, limit = record.verdict, record.verdict.limit or ""
    if record.reason == "completed":
        return _AFTER_A_WARNING if verdict.warning else ""
    values = _values(record, suggested)
    texts = (site.texts.get(key) for key in (verdict.cause or "", limit, "limit_exceeded" if limit else record.reason))
    usable = (text for text in texts if text is not None and (values["suggested"] or "{suggested}" not in text))
    text = next(usable, None)
    if text is None:
        text = _on_a_limit(record, suggested) if limit else _standard(record, site, is_in_error)
    if site.texts.get("link") and record.reason in ABORT_REASONS:
        text = f"{text} (see {site.texts['link']})" if text else f"See {site.texts['link']}"
    return printable(_PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), text))


def can_be_cleared(record: Record) -> bool:
    """Return whether a job that this attempt left in error state can run without being submitted again."""
    cause = CAUSES.get(record.verdict.cause or "")
    return not record.verdict.limit and (not cause or cause.can_be_cleared or record.reason != "start_failed")


def is_retryable(record: Record, site: SiteWords) -> bool:
    """Return whether the same job may succeed unchanged."""
    if cause := site.cause_of(record):
        return cause.is_retryable
    reason = record.verdict.task_reason or record.reason
    return reason_named(reason).fault == HOST or reason == "rescheduled" or _host_could_not_start(record)


def _host_could_not_start(record: Record) -> bool:
    return record.reason == "start_failed" and record.failed not in (None, *CAUSED_BY_THE_JOB, 30)


def _standard(record: Record, site: SiteWords, is_in_error: bool | None) -> str:
    cause = site.cause_of(record)
    text = (cause and cause.remedy) or reason_named(record.reason).advice
    if record.reason != "start_failed":
        return text
    if not cause and record.failed not in (None, *CAUSED_BY_THE_JOB):
        return _TRIED_AGAIN if record.failed == REQUEUED else _NOT_THE_JOBS_FAULT
    if is_in_error is None:
        return text
    then = "submit the job again"
    if is_in_error:
        then = "clear the job's error" if can_be_cleared(record) else _REPLACE
    return f"{text} Then {then}." if text.endswith(".") else f"{text} and then {then}."


def _on_a_limit(record: Record, suggested: Suggestion) -> str:
    verdict, objection = record.verdict, suggested.objection
    is_about_threads = verdict.cause == THREADS or verdict.signature == LIBRARY_MAP
    hint = f"{THREAD_HINT} " if is_about_threads else ""
    if not suggested.requests:
        if not objection:
            return hint + _UNKNOWN_AMOUNT
        less = "Split the work, or have it save its state and go on in a second job"
        if verdict.limit not in TIME_LIMITS:
            less = "Lower -Xmx" if (verdict.signature or "").startswith("jvm_") else "Have it use less"
        return f"{hint}Enough {{limit}} is not to be had: {objection}. {less}, or ask the admins."
    options = f"-l {format_requests(suggested.requests)}"
    if suggested.other_queue:
        ask, options = "Ask for more{per_slot}, in a queue that allows it", f"-q {suggested.other_queue} {options}"
    elif objection:
        ask = "Ask for the most that is to be had{per_slot}, which may not be enough"
    else:
        ask = _QUEUE_LIMIT if verdict.limit_source == "queue" else "Ask for more{per_slot}"
    if record.progress and verdict.limit in TIME_LIMITS:
        hint += f"It had reported {record.progress:g}% done. "
    return f"{hint}{ask}: qsub {options}"


def _values(record: Record, suggested: Suggestion) -> dict[str, str]:
    verdict, limit, slots = record.verdict, record.verdict.limit or "", record.verdict.limit_slots or 1
    facts = {"job_id": record.job_id, "owner": record.owner, "host": record.host, "queue": record.queue}
    amount = suggested.requests.get(limit)
    return {key: str(value or "") for key, value in facts.items()} | {
        "reason": record.reason,
        "subject": shlex.quote(verdict.subject or ""),
        "limit": limit,
        "limit_value": "" if verdict.limit_value is None else format_amount(limit, verdict.limit_value),
        "used": "" if verdict.used is None else format_amount(limit, verdict.used),
        "per_slot": f" (it counts per slot, and the job had {slots} on that host)" if slots > 1 else "",
        "suggested": format_requests({limit: amount}).partition("=")[2] if amount else "",
    }
