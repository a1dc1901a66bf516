"""The one pure function from evidence to verdict, shared by the epilog, the watcher and `why`.

Each rule recognises one way of dying. The first in RULES that answers wins, so a rule may assume that those before
it found nothing. To add a way of dying, write a rule, place it in RULES, and add its case to tests/test_rules.py.
"""

from __future__ import annotations

import signal

from sgetools.diagnosis.evidence import Evidence, Limit
from sgetools.diagnosis.verdict import INFERRED, OBSERVED, Verdict
from sgetools.gridengine.execd_log import LIMIT, ExecdEvent
from sgetools.gridengine.limits import TIME_LIMITS, format_amount
from sgetools.gridengine.values import format_duration

# execd's clock, the shepherd's and the log's each drop fractions of a second.
_SLACK = 2
# How soon after a warning signal a job must end for the signal to count as the cause.
_SOON = 5


def diagnose(evidence: Evidence) -> Verdict | None:
    """None if the attempt succeeded."""
    for rule in RULES:
        if verdict := rule(evidence):
            return None if verdict.reason == "completed" else verdict
    return Verdict("unknown", INFERRED, "It ended, but left nothing that says how.", "the shepherd wrote no usage file")


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"SIG{number}"


def _died_of(evidence: Evidence, number: int) -> bool:
    """The job itself, or a child whose status the script passed on as 128+n."""
    usage = evidence.usage
    return usage is not None and (usage.signal == number or usage.exit_status == 128 + number)


def _wallclock(evidence: Evidence) -> float | None:
    return round(evidence.usage.end_time - evidence.usage.start_time) if evidence.usage else None


def _after(evidence: Evidence) -> str:
    wallclock = _wallclock(evidence)
    return "" if wallclock is None else f" after {format_duration(wallclock)}"


def _describe(name: str, limit: Limit) -> str:
    whose = "the queue's" if limit.source == "queue" else "its"
    if not limit.value:
        return f"{whose} limit {name}"
    text = f"{whose} limit {name}={format_amount(name, limit.value)}"
    return text if limit.slots == 1 else f"{text} x {limit.slots} slots = {format_amount(name, limit.total)}"


def _over_limit(name: str, limit: Limit, used: float | None, confidence: str, message: str, proof: str) -> Verdict:
    slots = limit.slots if limit.slots > 1 else None
    source = limit.source or None
    return Verdict("limit_exceeded", confidence, message, proof, name, limit.total or None, used, source, slots)


def _logged_limit(evidence: Evidence, event: ExecdEvent, confidence: str) -> Verdict:
    name = event.limit
    limit = evidence.attempt.limits.get(name, Limit(0))
    if name.endswith("_rt"):
        used = _wallclock(evidence)
        cause = f"it ran past {_describe(name, limit)}"
    else:
        # execd multiplies by slots even where the shepherd does not, so its own figure decides.
        slots = max(1, round(event.value / limit.value)) if limit.value else 1
        limit = Limit(event.value / slots, limit.source, slots)
        used = round(event.used, 2)
        what = "CPU time" if name in TIME_LIMITS else "memory"
        cause = f"it used {format_amount(name, used)} of {what}, over {_describe(name, limit)}"
    message = f"Killed{_after(evidence)} because {cause}."
    return _over_limit(name, limit, used, confidence, message, f"execd: {event.text}")


def _limit_events(evidence: Evidence, hardness: str) -> list[ExecdEvent]:
    """Not those logged once the job had ended: the run-time clock goes on during the epilog."""
    end = evidence.usage.end_time if evidence.usage else evidence.now
    return [e for e in evidence.events if e.kind == LIMIT and e.limit.startswith(hardness) and e.time <= end]


def hard_limit_logged(evidence: Evidence) -> Verdict | None:
    usage, attempt = evidence.usage, evidence.attempt
    if usage and usage.signal != signal.SIGKILL and not evidence.kill_requested:
        return None
    for event in _limit_events(evidence, "h_"):
        # A line without a task number may be about any task of the array, so the kill must follow it closely.
        if attempt.is_array and not event.task_number:
            follows = usage and usage.end_time - event.time <= _SLACK + attempt.notify
            if not (follows and evidence.kill_requested):
                continue
        return _logged_limit(evidence, event, OBSERVED)
    return None


def completed(evidence: Evidence) -> Verdict | None:
    if evidence.usage and not (evidence.usage.exit_status or evidence.usage.signal):
        return Verdict("completed", OBSERVED, "", "")
    return None


def soft_limit_logged(evidence: Evidence) -> Verdict | None:
    """A soft limit only warns, so it is to blame only if the job died of the warning."""
    if not (usage := evidence.usage):
        return None
    for event in reversed(_limit_events(evidence, "s_")):
        if _died_of(evidence, signal.SIGUSR1 if event.limit == "s_rt" else signal.SIGXCPU):
            if usage.end_time - event.time <= _SOON:
                return _logged_limit(evidence, event, OBSERVED if usage.signal else INFERRED)
            if not usage.signal and event.task_number:  # The script went on after its child had died.
                return _logged_limit(evidence, event, INFERRED)
    return None


def killed_on_request(evidence: Evidence) -> Verdict | None:
    if not evidence.kill_requested or (evidence.usage and not evidence.attempt.notify and not _died_of(evidence, 9)):
        return None
    message = f"Killed{_after(evidence)} on Grid Engine's request and not for a limit, most likely by qdel."
    return Verdict("deleted", INFERRED, message, "the shepherd was told to kill it, and execd logged no limit")


def died_of_signal(evidence: Evidence) -> Verdict | None:
    if not (evidence.usage and evidence.usage.signal):
        return None
    message = f"Died of {signal_name(evidence.usage.signal)}{_after(evidence)}. No limit or deletion explains it."
    return Verdict("signal", OBSERVED, message, f"usage: signal={evidence.usage.signal}")


def exited_non_zero(evidence: Evidence) -> Verdict | None:
    if not evidence.usage:
        return None
    status = evidence.usage.exit_status
    meaning = {99: ", which asks Grid Engine to run it again", 100: ", which asks Grid Engine to hold it in error"}
    message = f"Exited by itself with status {status}{_after(evidence)}{meaning.get(status, '')}."
    return Verdict("exit_status", OBSERVED, message, f"usage: exit_status={status}")


RULES = (
    hard_limit_logged,
    completed,
    soft_limit_logged,
    killed_on_request,
    died_of_signal,
    exited_non_zero,
)
