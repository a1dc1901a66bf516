"""Settling why one attempt ended, from its host's word and qmaster's.

The host saw the most, so its file stands. But a host cannot tell qdel from `qmod -rj` or from a failure elsewhere,
and is not told who gave the order. Each function in CORRECTIONS mends one such case, and the first that answers wins.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from sgetools.diagnosis.accounted import deleted, limits_of, record_from, rescheduled, spent_cpu_limit
from sgetools.diagnosis.parallel import MAY_FOLLOW_A_TASKS_DEATH, blame, failed_task_among
from sgetools.diagnosis.peaks import with_believable_peaks
from sgetools.diagnosis.phrases import describe, over_limit
from sgetools.diagnosis.record import Record
from sgetools.diagnosis.signatures import MPICH, OPEN_MPI
from sgetools.diagnosis.start_failures import not_started
from sgetools.diagnosis.verdict import INFERRED, Verdict
from sgetools.gridengine import failures
from sgetools.gridengine.accounting import Entry
from sgetools.gridengine.reporting import JobEvent
from sgetools.gridengine.values import format_duration

_SLACK = 2
_KILLED_FOR_CPU = (137, 152)
# What a kill on request looks like, to a host or in accounting.
_MAY_BE_ORDERED = ("deleted", "signal", "unknown")


class Case(NamedTuple):
    """One attempt, and what the rest of its job's history says about it. It has an entry, a file or both."""

    entry: Entry | None
    filed: Record | None
    deletions: Sequence[JobEvent] = ()
    failed_tasks: Sequence[Record] = ()
    """The records of its parallel tasks that died."""
    start_failure: JobEvent | None = None
    killed_with: str = ""
    """The other tasks of its array that were killed at the same moment, in words."""
    goes_on: bool = False
    """Whether the task was in the queue again afterwards."""
    spent_tasks: Sequence[Entry] = ()
    """The entries of its parallel tasks that used up their CPU time, however they ended."""


def settle(case: Case) -> Record:
    record = _merged(case)
    verdict = next(filter(None, (correction(record, case) for correction in CORRECTIONS)), None)
    return with_believable_peaks(record.with_verdict(verdict) if verdict else record)


def _merged(case: Case) -> Record:
    """Return the file's record, with accounting's facts where the host had none."""
    entry, filed = case.entry, case.filed
    if not entry:
        assert filed
        return filed
    accounted = record_from(entry)
    if not filed or (filed.reason == "unknown" and filed.verdict.confidence == INFERRED):
        return accounted
    if filed.reason == "completed" and not entry.succeeded:
        return accounted
    if entry.was_forced:
        return filed
    if filed.verdict.limit and filed.verdict.limit == accounted.verdict.limit and not filed.verdict.limit_value:
        filed = filed.with_verdict(filed.verdict.with_limit_of(accounted.verdict))
    vmem, rss = max(filed.peak_vmem or 0, entry.max_vmem), max(filed.peak_rss or 0, accounted.peak_rss or 0)
    return filed.filled_from(accounted)._replace(peak_vmem=vmem, peak_rss=rss)


def _after(record: Record) -> str:
    return "" if record.wallclock is None else f" after {format_duration(record.wallclock)}"


def _is_unexplained_kill(record: Record) -> bool:
    return record.reason == "deleted" and record.verdict.confidence == INFERRED


def sent_back(record: Record, case: Case) -> Verdict | None:
    entry = case.entry
    if entry and entry.failed in failures.SENT_BACK and entry.exit_status != failures.EXIT_TO_REQUEUE:
        return rescheduled(entry, _after(record)) if record.reason in _MAY_BE_ORDERED else None
    return None


def deleted_by_someone(record: Record, case: Case) -> Verdict | None:
    """A kill during a qdel. With no file, an exit status counts too: `terminate_method` lets a job choose it."""
    if not (record.reason in _MAY_BE_ORDERED or (record.reason == "exit_status" and not case.filed)):
        return None
    if case.entry and case.entry.deleter:
        return deleted(case.entry.deleter, _after(record), f"accounting: deleted_by={case.entry.deleted_by}")
    earliest, latest = (record.start_time or 0) - _SLACK, (record.end_time or 0) + _SLACK
    if not case.goes_on and (event := next((each for each in case.deletions if earliest <= each.time <= latest), None)):
        return deleted(event.user, _after(record), f"qmaster: {event.message}")
    return None


def ended_by_a_parallel_task(record: Record, case: Case) -> Verdict | None:
    if record.reason not in MAY_FOLLOW_A_TASKS_DEATH or not (record.start_time and record.end_time):
        return None
    task = failed_task_among(case.failed_tasks, record.start_time, record.end_time, record.reason == "deleted")
    return blame(task) if task else None


def rank_at_its_cpu_limit(record: Record, case: Case) -> Verdict | None:
    """The kernel kills an MPI rank on another host. Its task is MPI's daemon, which reports that and exits with 0."""
    entry, filed, start, end = case.entry, case.filed, record.start_time, record.end_time
    lost_a_rank = record.exit_status in _KILLED_FOR_CPU or record.verdict.signature in (OPEN_MPI, MPICH)
    if not (start and end and lost_a_rank and record.reason == "exit_status"):
        return None
    tasks = [task for task in case.spent_tasks if start - 1 <= task.start_time <= end + 1]
    if entry and entry.pe and filed:  # Under accounting_summary, the job's entry has its tasks' use.
        tasks.append(entry._replace(host="", cpu=entry.cpu - (filed.cpu or 0)))
    for task in tasks:
        if name := spent_cpu_limit(task):
            limit, used = limits_of(task.category, 1)[name], round(task.cpu, 2)
            proof = f"accounting: {used} s of CPU time there, and the job ended as for a rank that is killed"
            there = over_limit(name, limit, used, INFERRED, f"A rank reached {describe(name, limit)}.", proof)
            return blame(Record(record.job_id, there, host=task.host or None))
    return None


def limit_in_accounting(record: Record, case: Case) -> Verdict | None:
    """A kill that the host could not explain, where the engine itself says that it enforced a limit."""
    entry = case.entry
    if not (entry and _is_unexplained_kill(record) and (entry.failed in failures.KILLED_AT or entry.deleted_by)):
        return None
    verdict = record_from(entry).verdict
    return verdict if verdict.reason in ("limit_exceeded", "reservation_ended") else None


def killed_with_its_array(record: Record, case: Case) -> Verdict | None:
    if not (case.killed_with and record.reason == "signal" and not case.filed):
        return None
    message = f"Killed{_after(record)} together with other tasks on other hosts, most likely by qdel."
    return Verdict("deleted", INFERRED, message, f"accounting: {case.killed_with}")


def killed_and_queued_again(record: Record, case: Case) -> Verdict | None:
    if case.entry or not (case.goes_on and _is_unexplained_kill(record)):
        return None
    message = f"Sent back to the queue{_after(record)}, to be run again."
    return Verdict("rescheduled", INFERRED, message, "it was killed on request, and was in the queue afterwards")


def start_failure_in_the_log(record: Record, case: Case) -> Verdict | None:
    if not (event := case.start_failure) or case.filed or record.reason != "start_failed":
        return None
    return not_started(failures.START_FAILURES[event.failed], event.message, f"qmaster: failed on host {event.host}")


CORRECTIONS = (
    sent_back,
    deleted_by_someone,
    ended_by_a_parallel_task,
    rank_at_its_cpu_limit,
    limit_in_accounting,
    killed_with_its_array,
    killed_and_queued_again,
    start_failure_in_the_log,
)
