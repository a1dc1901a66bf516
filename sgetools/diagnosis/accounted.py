"""The record of an attempt, from its accounting entry alone."""

from __future__ import annotations

import math
from functools import lru_cache

from sgetools.diagnosis.evidence import AttemptSetup, Evidence, Limit, Peaks
from sgetools.diagnosis.peaks import highest
from sgetools.diagnosis.phrases import after, killed_at
from sgetools.diagnosis.program_rules import has_reached
from sgetools.diagnosis.record import Record
from sgetools.diagnosis.recording import make_record
from sgetools.diagnosis.rules import diagnose
from sgetools.diagnosis.verdict import COMPLETED, INFERRED, OBSERVED, Outcome, Verdict
from sgetools.gridengine import failures
from sgetools.gridengine.accounting import Entry, requests_in
from sgetools.gridengine.limits import LIMITS, PER_SLOT_LIMITS
from sgetools.gridengine.spool import Usage
from sgetools.gridengine.values import BadValue, format_duration, parse_number

# No rule blames a limit on CPU time of which the job used less than this share.
_NEAR = 0.5
_MOST_REMEMBERED = 20_000
_outcomes: dict[object, Outcome] = {}


def record_from(entry: Entry) -> Record:
    """Return what accounting alone says of an attempt."""
    if entry.succeeded and 0 < entry.start_time <= entry.end_time:
        return _record_of_a_success(entry)
    return diagnosed_record(entry)


def diagnosed_record(entry: Entry) -> Record:
    evidence = _evidence(entry)
    return make_record(evidence, _verdict(entry, evidence))


def _record_of_a_success(entry: Entry) -> Record:
    """Return what `diagnosed_record` would, five times as quickly. An array may have 75,000 of them."""
    ran, vmem, rss = round(entry.end_time - entry.start_time), int(entry.max_vmem), int(entry.max_rss)
    return Record(
        entry.job_id, _completed_after(ran), entry.task_id or None, entry.pe_task or None, exit_status=0,
        job_name=entry.name or None, owner=entry.owner or None, host=entry.host or None, queue=entry.queue or None,
        slots=entry.slots or None, reservation=entry.reservation or None,
        submission_time=int(entry.submission_time) if entry.submission_time else None,
        start_time=int(entry.start_time), end_time=int(entry.end_time) or None, wallclock=ran,
        cpu=round(max(0, entry.cpu), 2) or None, peak_vmem=highest(max(0, vmem), rss) or None,
        peak_rss=max(0, rss) or None,
    )  # fmt: skip


def _completed_after(seconds: int) -> Verdict:
    message = f"Completed after {format_duration(seconds)}."
    return Verdict("completed", OBSERVED, message, "accounting: failed=0 exit_status=0")


def outcome_from(entry: Entry) -> Outcome:
    """Return `record_from(entry).outcome`, quickly."""
    if entry.succeeded:
        return COMPLETED
    if not (outcome := _outcomes.get(key := likeness(entry))):
        if len(_outcomes) > _MOST_REMEMBERED:
            _outcomes.clear()
        outcome = _outcomes[key] = record_from(entry).outcome
    return outcome


def likeness(entry: Entry) -> tuple[object, ...]:
    """Return a key that is the same only for entries with one outcome. It leaves out amounts far from any limit."""
    is_forced = entry.was_forced
    key: list[object] = [entry.failed, entry.exit_status, entry.deleted_by[:8], bool(entry.reservation)]
    key += [is_forced, entry.start_time > 0, entry.end_time > 0]
    if entry.exit_status > 128 or entry.failed or entry.deleted_by or is_forced:
        ran = entry.end_time - entry.start_time if entry.start_time else entry.wallclock
        for name, limit in limits_of(entry.category, 1 if entry.pe_task else entry.slots).items():
            if name.endswith("_rt"):
                key.append((name, limit.total, round(ran), ran > limit.total) if ran >= limit.total - 2 else name)
            elif name.endswith("_cpu"):
                key.append((name, limit.total, entry.cpu) if entry.cpu >= _NEAR * limit.total else name)
            else:
                used = entry.max_rss if name.endswith("rss") else entry.max_vmem
                key.append((name, int(used) > limit.total, limit.total if name.endswith("fsize") else 0))
    return tuple(key)


def spent_cpu_limit(task: Entry) -> str:
    """Return the limit on CPU time that a process of a parallel task has most likely reached, or nothing."""
    for name, limit in limits_of(task.category, 1).items():
        # The limit is on each process, and the entry has the sum. That tells if it is near, or if time enough passed.
        is_one = task.cpu <= 1.1 * limit.value + 1 or has_reached(task.wallclock + 1, limit.value)
        if name.endswith("_cpu") and has_reached(task.cpu, limit.value) and is_one:
            return name
    return ""


def deleted(by: str, when: str, proof: str) -> Verdict:
    """Return the verdict on a job that this user deleted. `when` continues the sentence."""
    return Verdict("deleted", OBSERVED, f"Deleted by {by}{when}.", proof, by=by)


def rescheduled(entry: Entry, when: str) -> Verdict:
    """Return the verdict on an attempt that accounting says was rescheduled or migrated."""
    by, proof = entry.deleted_by.partition("@")[0], f"accounting: failed={entry.failed}"
    if entry.failed == failures.MIGRATING:
        return Verdict("rescheduled", OBSERVED, f"Stopped{when} to be moved, and goes on from its checkpoint.", proof)
    message = f"Sent back to the queue{f' by {by}' if by else ''}{when}, to be run again."
    return Verdict("rescheduled", OBSERVED, message, proof, by=by or None)


def _verdict(entry: Entry, evidence: Evidence) -> Verdict:
    proof = f"accounting: failed={entry.failed} exit_status={entry.exit_status}"
    if entry.failed in failures.SENT_BACK and entry.exit_status != failures.EXIT_TO_REQUEUE:
        return rescheduled(entry, after(evidence))
    if entry.deleter:
        return deleted(entry.deleter, after(evidence), f"accounting: deleted_by={entry.deleted_by}")
    if entry.was_forced:
        return _removed_by_qmaster(entry, evidence, f"{proof}, with no usage at all")
    if entry.failed == failures.UNKNOWN_TO_EXECD:
        return Verdict("host_failure", OBSERVED, "Lost by its host: execd no longer knew of the job.", proof)
    if entry.failed == failures.CGROUP_OUT_OF_MEMORY:
        return Verdict("out_of_memory", OBSERVED, f"Killed{after(evidence)} when its cgroup ran out of memory.", proof)
    verdict = diagnose(evidence) or Verdict("completed", OBSERVED, f"Completed{after(evidence)}.", proof)
    if verdict.reason in ("signal", "exit_status") and evidence.killed_by_engine:
        return _engine_kill(entry, evidence, proof)
    if verdict.reason == "signal" and entry.exit_status == 137:
        message = f"Died of SIGKILL{after(evidence)}. Accounting cannot tell qdel from kill -9 or the OOM killer."
        return Verdict("signal", INFERRED, message, proof)
    if verdict.reason == "completed" and entry.failed not in (0, *failures.KILLED_AT):
        message = f"Exited with status 0{after(evidence)}, but Grid Engine marked it failed={entry.failed}."
        return Verdict("unknown", INFERRED, message, proof)
    return verdict._replace(evidence=proof)


def _removed_by_qmaster(entry: Entry, evidence: Evidence, proof: str) -> Verdict:
    """Return the verdict on `qdel -f`, or on an `h_rt` that qmaster enforced while the host was away."""
    limit = evidence.attempt.limits.get("h_rt")
    if limit and entry.start_time and entry.end_time - entry.start_time > limit.total:
        return killed_at(evidence, "h_rt", limit, None, INFERRED, proof)
    message = "Removed by qmaster with no report from its host, most likely by qdel -f."
    return Verdict("deleted", INFERRED, message, proof)


def _engine_kill(entry: Entry, evidence: Evidence, proof: str) -> Verdict:
    """Return the verdict on a kill at a limit, where no request matches what the job used."""
    candidates = failures.KILLED_AT.get(entry.failed, ())
    if len(candidates) == 1:
        limit = evidence.attempt.limits.get(candidates[0], Limit(0))
        return killed_at(evidence, candidates[0], limit, None, OBSERVED, proof)
    if entry.reservation:
        message = f"Killed{after(evidence)}, most likely because its advance reservation {entry.reservation} ran out."
        return Verdict("reservation_ended", INFERRED, message, proof)
    message = f"Killed by Grid Engine{after(evidence)} at a limit that accounting does not name, perhaps the queue's."
    return Verdict("limit_exceeded", INFERRED, message, proof)


def _evidence(entry: Entry) -> Evidence:
    by_engine = entry.failed in failures.KILLED_AT or bool(entry.deleted_by and not entry.deleter)
    signalled = by_engine or entry.failed in (*failures.DIED_OF_SIGNAL, failures.CGROUP_OUT_OF_MEMORY)
    signal = entry.exit_status - 128 if signalled and 128 < entry.exit_status < 193 else 0
    lost = entry.failed == failures.SHEPHERD_LOST
    ran = entry.succeeded or (entry.end_time and not lost and entry.failed not in failures.START_FAILURES)
    end = entry.end_time or entry.start_time + entry.wallclock  # A success lacks it only in a damaged line.
    start = entry.start_time or end - entry.wallclock
    limits = limits_of(entry.category, 1 if entry.pe_task else entry.slots)
    attempt = AttemptSetup(
        *entry.task, 0, entry.host, entry.pe_task, bool(entry.task_id), entry.name, entry.owner,
        entry.queue, entry.slots, submission_time=entry.submission_time, limits=limits,
        reservation=entry.reservation,
    )  # fmt: skip
    return Evidence(
        attempt,
        now=entry.end_time,
        usage=Usage(entry.exit_status, signal, start, end, entry.cpu, int(entry.max_rss)) if ran else None,
        failed=entry.failed,
        shepherd_lost=lost,
        has_log=False,
        killed_by_engine=by_engine,
        peaks=Peaks(vmem=int(entry.max_vmem), rss=int(entry.max_rss)),
    )


@lru_cache(maxsize=4096)
def limits_of(category: str, slots: int) -> dict[str, Limit]:
    """Return the limits among a job's requests, as if all its slots were on one host. Accounting does not say."""
    limits = {}
    for name, text in requests_in(category).items():
        try:
            if name in LIMITS and 0 < (value := parse_number(text)) < math.inf:
                limits[name] = Limit(value, "request", max(slots, 1) if name in PER_SLOT_LIMITS else 1)
        except BadValue:
            continue
    return limits
