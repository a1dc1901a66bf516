"""Verdicts from qmaster's side: for attempts that left no record, and for what a host cannot know."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache

from sgetools.diagnosis.evidence import Attempt, Evidence, Limit, Peaks
from sgetools.diagnosis.lookup import failed_task_among
from sgetools.diagnosis.phrases import after, killed_at
from sgetools.diagnosis.record import Record, make_record, tidy
from sgetools.diagnosis.rules import diagnose, parallel_task_failed
from sgetools.diagnosis.verdict import INFERRED, LIMIT_KEYS, OBSERVED, Verdict
from sgetools.gridengine import failures
from sgetools.gridengine.accounting import Entry, requests_in
from sgetools.gridengine.limits import LIMITS, PER_SLOT_LIMITS
from sgetools.gridengine.reporting import JobEvent
from sgetools.gridengine.spool import Usage
from sgetools.gridengine.values import BadValue, format_duration, parse_number

_DAEMONS = ("execd@", "qmaster@")
_SLACK = 2


def record_from(entry: Entry) -> Record:
    """What accounting alone says."""
    evidence = _evidence(entry)
    record = make_record(evidence, _verdict(entry, evidence))
    if not entry.end_time:
        del record["end_time"]
    return record


def corrected(record: Record, entry: Entry | None, deletions: Sequence[JobEvent], tasks: Sequence[Record]) -> Record:
    """A host cannot tell qdel from `qmod -rj` or from a failure elsewhere, nor who gave the order."""
    reason = record["reason"]
    ran = f" after {format_duration(record['wallclock'])}" if "wallclock" in record else ""
    by = _person(entry) if entry else ""
    if entry and entry.failed == failures.REQUEUED and reason in ("deleted", "signal", "unknown"):
        return _replace(record, _rescheduled(entry, ran))
    if reason in ("deleted", "signal", "exit_status", "unknown", "completed"):
        deletion = _deletion_of(record, deletions)
        # A job that ended by itself just as it was deleted, or exited on -notify's warning, keeps its own reason.
        if (by or deletion) and (reason in ("deleted", "unknown") or record.get("signal") in ("SIGKILL", "SIGUSR2")):
            proof = f"accounting: deleted_by={by}" if by else f"qmaster: {deletion and deletion.message}"
            return _replace(record, _deleted(by or (deletion.user if deletion else ""), ran, proof))
    if reason in ("deleted", "signal", "exit_status") and "start_time" in record:
        task = failed_task_among(tasks, record["start_time"], record["end_time"], reason == "deleted")
        if verdict := parallel_task_failed(Evidence(Attempt(0, 0, 0, ""), 0, failed_task=task)):
            return _replace(record, verdict)
    if entry and reason == "deleted" and record.get("confidence") == INFERRED:
        accounted = record_from(entry)
        if accounted["reason"] == "limit_exceeded" and (entry.failed in failures.KILLED_AT or entry.deleted_by):
            return _without_verdict(record) | {key: accounted[key] for key in Verdict._fields if key in accounted}
    return record


def deleted_while_pending(deletion: JobEvent) -> Record:
    verdict = _deleted(deletion.user, " before it started", f"qmaster: {deletion.message}")
    known = {"format": 1, "job_id": deletion.job_id, "job_name": deletion.job_name, "owner": deletion.owner}
    return tidy(known | verdict._asdict() | {"task_id": deletion.task_id or None, "end_time": int(deletion.time)})


def _replace(record: Record, verdict: Verdict) -> Record:
    return _without_verdict(record) | tidy(verdict._asdict())


def _without_verdict(record: Record) -> Record:
    return {key: value for key, value in record.items() if key not in LIMIT_KEYS}


def _person(entry: Entry) -> str:
    return "" if entry.deleted_by.startswith(_DAEMONS) else entry.deleted_by.partition("@")[0]


def _deletion_of(record: Record, deletions: Sequence[JobEvent]) -> JobEvent | None:
    end = record.get("end_time", 0)
    return next(
        (event for event in deletions if record.get("start_time", 0) - _SLACK <= event.time <= end + _SLACK), None
    )


def _deleted(by: str, when: str, proof: str) -> Verdict:
    return Verdict("deleted", OBSERVED, f"Deleted by {by}{when}.", proof, by=by)


def _rescheduled(entry: Entry, ran: str) -> Verdict:
    by = entry.deleted_by.partition("@")[0]
    message = f"Sent back to the queue{f' by {by}' if by else ''}{ran}, to be run again."
    return Verdict("rescheduled", OBSERVED, message, f"accounting: failed={entry.failed}", by=by or None)


def _verdict(entry: Entry, evidence: Evidence) -> Verdict:
    proof = f"accounting: failed={entry.failed} exit_status={entry.exit_status}"
    if entry.failed in (24, failures.REQUEUED) and entry.exit_status != 99:
        return _rescheduled(entry, after(evidence))
    if by := _person(entry):
        return _deleted(by, after(evidence), f"accounting: deleted_by={entry.deleted_by}")
    if entry.was_forced:
        message = "Removed by qmaster with no report from its host, most likely by qdel -f."
        return Verdict("deleted", INFERRED, message, f"{proof}, with no usage at all")
    if entry.failed == failures.CGROUP_OUT_OF_MEMORY:
        return Verdict("out_of_memory", OBSERVED, f"Killed{after(evidence)} when its cgroup ran out of memory.", proof)
    verdict = diagnose(evidence) or Verdict("completed", OBSERVED, f"Completed{after(evidence)}.", proof)
    if verdict.reason == "signal" and evidence.killed_by_engine:
        return _engine_kill(entry, evidence, proof)
    if verdict.reason == "signal" and entry.exit_status == 137:
        message = f"Died of SIGKILL{after(evidence)}. Accounting cannot tell qdel from kill -9 or the OOM killer."
        return Verdict("signal", INFERRED, message, proof)
    if verdict.reason == "completed" and entry.failed not in (0, *failures.KILLED_AT):
        message = f"Exited with status 0{after(evidence)}, but Grid Engine marked it failed={entry.failed}."
        return Verdict("unknown", INFERRED, message, proof)
    return verdict._replace(evidence=proof)


def _engine_kill(entry: Entry, evidence: Evidence, proof: str) -> Verdict:
    """The engine says that it killed the job at a limit, but no request matches what the job used."""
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
    by_engine = entry.failed in failures.KILLED_AT or entry.deleted_by.startswith(_DAEMONS)
    signalled = by_engine or entry.failed in (*failures.DIED_OF_SIGNAL, failures.CGROUP_OUT_OF_MEMORY)
    signal = entry.exit_status - 128 if signalled and 128 < entry.exit_status < 193 else 0
    lost = entry.failed == failures.SHEPHERD_LOST
    ran = entry.end_time and not lost and entry.failed not in failures.START_FAILURES
    start = entry.start_time or entry.end_time - entry.wallclock
    limits = limits_of(entry.category, 1 if entry.pe_task else entry.slots)
    attempt = Attempt(
        entry.job_id, entry.task_id or 1, 0, entry.host, entry.pe_task, bool(entry.task_id), entry.name, entry.owner,
        entry.queue, entry.slots, submission_time=entry.submission_time, limits=limits,
        reservation=entry.reservation,
    )  # fmt: skip
    return Evidence(
        attempt,
        now=entry.end_time,
        usage=Usage(entry.exit_status, signal, start, entry.end_time, entry.cpu, int(entry.max_rss)) if ran else None,
        failed=entry.failed,
        shepherd_lost=lost,
        has_log=False,
        killed_by_engine=by_engine,
        peaks=Peaks(vmem=int(entry.max_vmem), rss=int(entry.max_rss)),
    )


@lru_cache(maxsize=4096)
def limits_of(category: str, slots: int) -> dict[str, Limit]:
    """Accounting does not say how a job's slots were spread, so all are taken to be on one host."""
    limits = {}
    for name, text in requests_in(category).items():
        try:
            if name in LIMITS and 0 < (value := parse_number(text)) < math.inf:
                limits[name] = Limit(value, "request", max(slots, 1) if name in PER_SLOT_LIMITS else 1)
        except BadValue:
            continue
    return limits
