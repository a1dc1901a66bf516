"""A job's own values in a rule's text: `{user}`, `{slots}`, `{h_vmem}`."""

from __future__ import annotations

import re
from collections.abc import Callable

from sgetools.jsv.job import Job, debited
from sgetools.jsv.policy.expressions import COUNTS
from sgetools.jsv.policy.landing import queues_named

_PLACEHOLDER = re.compile(r"(?<!\$)\{([\w.-]+)\}|\{(slots)\}")
_VALUES: dict[str, Callable[[Job], object]] = {
    "user": lambda job: job.user,
    "group": lambda job: job.group,
    "job_name": lambda job: job.name,
    "project": lambda job: job.project or "none",
    "queue": lambda job: ",".join(queues_named(job)) or "none",
    "pe": lambda job: job.parameters.text("pe_name") or "none",
    **COUNTS,
}


def filled(text: str, job: Job) -> str:
    """Return the text with the job's values. Braces around another word stay, as does a shell's `${name}`."""
    return _PLACEHOLDER.sub(lambda match: _value(job, match[1] or match[2]) or match[0], text) if "{" in text else text


def _value(job: Job, name: str) -> str:
    if name in _VALUES:
        return str(_VALUES[name](job))
    if name in job.hard:
        return str(job.hard[name])
    if not job.complexes.type_of(name):
        return ""
    amounts = debited(job, job.complexes.full_name(name)) if job.hard.kind_of(name) else []
    return str(job.hard.amount(name, max(amounts))) if amounts else "none"
