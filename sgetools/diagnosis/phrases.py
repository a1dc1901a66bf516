"""The pieces that verdicts' messages are made of."""

from __future__ import annotations

import signal

from sgetools.diagnosis.evidence import Evidence, Limit
from sgetools.diagnosis.verdict import Verdict
from sgetools.gridengine.limits import TIME_LIMITS, format_amount
from sgetools.gridengine.values import format_duration


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"SIG{number}"


def wallclock(evidence: Evidence) -> float | None:
    """Return how long the job ran. It is never negative, even if the clock was set back meanwhile."""
    return max(0, round(evidence.usage.end_time - evidence.usage.start_time)) if evidence.usage else None


def after(evidence: Evidence) -> str:
    ran = wallclock(evidence)
    return "" if ran is None else f" after {format_duration(ran)}"


def describe(name: str, limit: Limit) -> str:
    whose = "the queue's" if limit.source == "queue" else "its"
    if not limit.value:
        return f"{whose} limit {name}"
    text = f"{whose} limit {name}={format_amount(name, limit.value)}"
    return text if limit.slots == 1 else f"{text} x {limit.slots} slots = {format_amount(name, limit.total)}"


def over_limit(name: str, limit: Limit, used: float | None, confidence: str, message: str, proof: str) -> Verdict:
    slots = limit.slots if limit.slots > 1 else None
    source = limit.source or None
    return Verdict("limit_exceeded", confidence, message, proof, name, limit.total or None, used, source, slots)


def killed_at(evidence: Evidence, name: str, limit: Limit, used: float | None, confidence: str, proof: str) -> Verdict:
    if name.endswith("_rt"):
        cause = f"it ran past {describe(name, limit)}"
    elif used:
        what = "CPU time" if name in TIME_LIMITS else "memory"
        relation = "over" if used > limit.total else "reaching"
        cause = f"it used {format_amount(name, used)} of {what}, {relation} {describe(name, limit)}"
    else:
        cause = f"it reached {describe(name, limit)}"
    return over_limit(name, limit, used, confidence, f"Killed{after(evidence)} because {cause}.", proof)
