"""The one pure function from evidence to verdict, shared by the epilog, the watcher and `why`.

Each rule recognises one way of dying. The first in RULES that answers wins, so a rule may assume that those before
it found nothing. To add a way of dying, write a rule, place it in RULES or PROGRAM_RULES, and add its case to
tests/diagnosis/test_rules.py.
"""

from __future__ import annotations

from signal import SIGKILL, SIGUSR1, SIGXCPU

from sgetools.diagnosis.evidence import Evidence, Limit
from sgetools.diagnosis.parallel import blame
from sgetools.diagnosis.phrases import after, killed_at, signal_name, wallclock
from sgetools.diagnosis.program_rules import PROGRAM_RULES, from_output, with_refused_memory
from sgetools.diagnosis.start_failures import not_started
from sgetools.diagnosis.verdict import INFERRED, OBSERVED, Verdict
from sgetools.gridengine.execd_log import CANNOT_START, LIMIT, SHEPHERD_FAILED, SHEPHERD_LOST, SPOOL_FAILED, ExecdEvent
from sgetools.gridengine.failures import APPLICATION_ERROR, REQUEUED, START_FAILURES

# execd's clock, the shepherd's and the log's each drop fractions of a second.
_SLACK = 2
# How soon after a warning signal a job must end for the signal to count as the cause.
_SOON = 5
# The hard run-time kill can be this late after the soft one, with which it shares a timer.
_LATEST_KILL = 95


def diagnose(evidence: Evidence) -> Verdict | None:
    """Return why the attempt ended, or None if it succeeded."""
    for rule in RULES:
        if verdict := rule(evidence):
            return None if verdict.reason == "completed" else verdict
    return Verdict("unknown", INFERRED, "It ended, but left nothing that says how.", "the shepherd wrote no usage file")


def _limit_events(evidence: Evidence, hardness: str) -> list[ExecdEvent]:
    """Return execd's limit lines from before the job ended. The run-time clock goes on during the epilog."""
    end = evidence.usage.end_time if evidence.usage else evidence.now
    return [e for e in evidence.events if e.kind == LIMIT and e.limit.startswith(hardness) and e.time <= end]


def _logged_limit(evidence: Evidence, event: ExecdEvent, confidence: str) -> Verdict:
    name, proof = event.limit, f"execd: {event.text}"
    limit = evidence.attempt.limits.get(name, Limit(0))
    if name.endswith("_rt"):
        return killed_at(evidence, name, limit, wallclock(evidence), confidence, proof)
    # execd multiplies by slots even where the shepherd does not, so its own figure decides.
    slots = max(1, round(event.value / limit.value)) if limit.value else 1
    limit = Limit(event.value / slots, limit.source, slots)
    return with_refused_memory(evidence, killed_at(evidence, name, limit, round(event.used, 2), confidence, proof))


def spool_disk_full(evidence: Evidence) -> Verdict | None:
    """A shepherd that could not write its files. The engine takes it for lost, or the job for never started."""
    logged = next((event for event in evidence.events if event.kind == SPOOL_FAILED), None)
    if evidence.usage or evidence.refusal or not (evidence.spool_is_full or logged):
        return None
    cause = f"the spool disk of {evidence.attempt.host} was full{'' if evidence.spool_is_full else ' or failing'}"
    proof = f"execd: {logged.text}" if logged else "execd's spool directory has no room left"
    if evidence.spool_is_full and not evidence.attempt.job_pid:
        return Verdict("start_failed", OBSERVED, f"Never started: {cause}.", proof)
    return Verdict("unknown", OBSERVED, f"Grid Engine could not record how it ended: {cause}. Tell the admins.", proof)


def execd_could_not_start_it(evidence: Evidence) -> Verdict | None:
    if evidence.usage or not (logged := next((each for each in evidence.events if each.kind == CANNOT_START), None)):
        return None
    return not_started(START_FAILURES[1], logged.text, "execd could not start a shepherd for it")


def never_started(evidence: Evidence) -> Verdict | None:
    logged = next((event for event in evidence.events if event.kind == SHEPHERD_FAILED), None)
    code = int(logged.value) if logged else evidence.failed
    if evidence.usage or not (code in (*START_FAILURES, REQUEUED, APPLICATION_ERROR) or evidence.refusal):
        return None
    if evidence.refusal:
        return Verdict("start_failed", OBSERVED, f"Never started: {evidence.refusal}.", "the prolog refused it")
    step = START_FAILURES.get(code, "the prolog sent it back")
    detail = evidence.complaint or (logged.text if logged else "")
    return not_started(step, detail, f"the shepherd gave up with failed={code}", evidence.script)


def reservation_ended(evidence: Evidence) -> Verdict | None:
    """A run-time kill in an advance reservation, before the job's own h_rt. execd logs both alike."""
    attempt, ran = evidence.attempt, wallclock(evidence)
    logged = next((event for event in _limit_events(evidence, "h_rt")), None)
    if not (attempt.reservation and logged and hard_limit_logged(evidence)):
        return None
    if "h_rt" in attempt.limits and (ran is None or ran >= attempt.limits["h_rt"].value - _SLACK):
        return None
    message = f"Killed{after(evidence)} because its advance reservation {attempt.reservation} ran out."
    return Verdict("reservation_ended", INFERRED, message, f"execd: {logged.text}, before any h_rt was reached")


def hard_limit_logged(evidence: Evidence) -> Verdict | None:
    usage, attempt = evidence.usage, evidence.attempt
    if usage and usage.signal != SIGKILL and not evidence.kill_requested:
        # execd kills a job's parallel tasks first, and a script that waits for them can end before its own turn.
        logged = _limit_events(evidence, "h_rt") if attempt.spans_hosts else ()
        return _logged_limit(evidence, logged[0], INFERRED) if logged else None
    for event in _limit_events(evidence, "h_"):
        # A line without a task number may be about any task of the array, so the kill must follow it closely.
        if attempt.is_array and not event.task_number:
            follows = usage and usage.end_time - event.time <= _SLACK + attempt.notify
            if not (follows and evidence.kill_requested):
                continue
        return _logged_limit(evidence, event, OBSERVED)
    return None


def tasks_ran_out_of_time(evidence: Evidence) -> Verdict | None:
    """The other hosts count h_rt from the dispatch, and this one from after the prolog. So they kill first."""
    usage, attempt, limit = evidence.usage, evidence.attempt, evidence.attempt.limits.get("h_rt")
    if not (usage and limit and attempt.spans_hosts) or usage.exit_status or usage.signal or evidence.kill_requested:
        return None
    if int(usage.end_time) - attempt.dispatched // 1000 < limit.value:
        return None
    proof = "its script ended just as its other hosts were due to kill its tasks"
    return killed_at(evidence, "h_rt", limit, wallclock(evidence), INFERRED, proof)


def completed(evidence: Evidence) -> Verdict | None:
    if evidence.usage and not (evidence.usage.exit_status or evidence.usage.signal):
        return Verdict("completed", OBSERVED, "", "")
    return None


def migrated(evidence: Evidence) -> Verdict | None:
    if not (evidence.is_migrating and evidence.usage) or evidence.kill_requested:
        return None
    message = f"Stopped{after(evidence)} to be moved, and goes on from its checkpoint."
    return Verdict("rescheduled", OBSERVED, message, "the shepherd marked it as checkpointed")


def host_lost(evidence: Evidence) -> Verdict | None:
    logged = next((event for event in evidence.events if event.kind == SHEPHERD_LOST), None)
    if evidence.usage or not (logged or evidence.shepherd_lost):
        return None
    message = "Lost when its host went down, or its shepherd was killed."
    proof = f"execd: {logged.text}" if logged else "its shepherd is gone, and recorded no end"
    return Verdict("host_failure", OBSERVED, message, proof)


def soft_limit_logged(evidence: Evidence) -> Verdict | None:
    """A soft limit that execd logged, if the job died of its warning signal."""
    if not (usage := evidence.usage):
        return None
    for event in reversed(_limit_events(evidence, "s_")):
        if evidence.died_of(SIGUSR1 if event.limit == "s_rt" else SIGXCPU):
            if usage.end_time - event.time <= _SOON:
                return _logged_limit(evidence, event, OBSERVED if usage.signal else INFERRED)
            if not usage.signal and event.task_number:  # The script went on after its child had died.
                return _logged_limit(evidence, event, INFERRED)
    return None


def limit_reached_without_a_log(evidence: Evidence) -> Verdict | None:
    """A kill at the amount of a limit, with no line of execd's: in accounting, or where the log goes elsewhere."""
    usage, ran = evidence.usage, wallclock(evidence)
    if not usage or ran is None or (evidence.has_log and not evidence.kill_requested):
        return None
    # Under terminate_method or -notify, a job that the engine kills can end in any way.
    was_killed = usage.signal == SIGKILL or evidence.kill_requested or evidence.killed_by_engine
    vmem = 0 if evidence.has_log else evidence.peaks.vmem  # The watcher's samples are not execd's.
    rss = evidence.peaks.rss if evidence.killed_by_engine else 0  # Only some engines enforce it.
    for name, fits, used in (
        ("h_rt", was_killed, ran), ("s_rt", usage.signal == SIGUSR1, ran), ("h_vmem", was_killed, vmem),
        ("s_vmem", usage.signal == SIGXCPU, vmem), ("h_rss", was_killed, rss),
    ):  # fmt: skip
        if fits and (limit := evidence.attempt.limits.get(name)):
            earliest = limit.total + 1 if evidence.has_log else limit.total - 1
            latest = limit.total + _LATEST_KILL + evidence.attempt.notify
            if (earliest <= used <= latest) if name.endswith("_rt") else used > limit.total:
                how = f"died of {signal_name(usage.signal)}" if usage.signal else "ended"
                kill = killed_at(evidence, name, limit, used, INFERRED, f"{how} at the limit")
                return with_refused_memory(evidence, kill)
    return None


def parallel_task_failed(evidence: Evidence) -> Verdict | None:
    return blame(evidence.failed_task) if evidence.failed_task else None


def killed_on_request(evidence: Evidence) -> Verdict | None:
    """A kill that execd asked for, whichever signal `terminate_method` sent. A host is not told who ordered it."""
    if not evidence.kill_requested:
        return None
    message = f"Stopped{after(evidence)} by Grid Engine, and not for a limit: it was deleted or rescheduled."
    return Verdict("deleted", INFERRED, message, "the shepherd was told to kill it, and execd logged no limit")


def died_of_signal(evidence: Evidence) -> Verdict | None:
    if not (evidence.usage and evidence.usage.signal):
        return None
    message = f"Died of {signal_name(evidence.usage.signal)}{after(evidence)}. No limit or deletion explains it."
    return Verdict("signal", OBSERVED, message, f"usage: signal={evidence.usage.signal}")


def exited_non_zero(evidence: Evidence) -> Verdict | None:
    if not evidence.usage:
        return None
    status = evidence.usage.exit_status
    meaning = {99: ", which asks Grid Engine to run it again", 100: ", which asks Grid Engine to hold it in error"}
    message = f"Exited by itself with status {status}{after(evidence)}{meaning.get(status, '')}."
    if number := evidence.finding.signal:
        message += f" A process of it died of {signal_name(number)}."
        return from_output(evidence, Verdict("exit_status", OBSERVED, message))
    if 128 < status < 160:
        message += f" A shell exits with that when its last command died of {signal_name(status - 128)}."
    return Verdict("exit_status", OBSERVED, message, f"usage: exit_status={status}")


RULES = (
    spool_disk_full,
    execd_could_not_start_it,
    never_started,
    reservation_ended,
    hard_limit_logged,
    tasks_ran_out_of_time,
    completed,
    migrated,
    host_lost,
    soft_limit_logged,
    limit_reached_without_a_log,
    parallel_task_failed,
    killed_on_request,
    *PROGRAM_RULES,
    died_of_signal,
    exited_non_zero,
)
