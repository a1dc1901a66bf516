"""A job as one row, whatever its state and however many tasks it has."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence

from sgetools.diagnosis.verdict import Outcome
from sgetools.gridengine.accounting import Entry
from sgetools.gridengine.job_details import JobDetails
from sgetools.gridengine.job_list import ListedJob
from sgetools.history.attempt import Attempt
from sgetools.history.job import STATES, Job
from sgetools.system.text import printable
from sgetools.views.rows import Row

_PRIORITY = dict.fromkeys(("priority", "urgency", "tickets", "posix_priority"))


def row_of(job: Job, is_deferred: bool = False) -> Row | None:
    """Return the job's row, or None if it is neither in the queue nor known to have ended."""
    attempts = [attempt for own in job.ended.values() for attempt in own]
    live = min(job.listed, key=lambda line: STATES.index(line.state)) if job.listed else None
    last = _latest_entry(job)
    if not (source := live or last):
        return None
    running = [line for line in job.listed if line.has_started]
    entries = [*(attempt.entry for attempt in attempts), *job.parallel_entries]
    submitted = _earliest([attempt.entry.submission_time for attempt in attempts])
    return {
        "job_id": job.job_id,
        "name": printable(source.name),
        "owner": printable(source.owner),
        "project": printable(source.project) or None,
        "is_array": job.is_array,
        **_fate(job, live, is_deferred),
        "slots": sum(line.slots for line in running) or source.slots,
        **_places([*running, *([last] if last else []), *entries]),
        "requests": source.requests,
        "submission_time": submitted or (job.details or source).submission_time or None,
        **_use(job, attempts, entries, running, None if live else last),
        **({key: getattr(live, key) for key in _PRIORITY} if live else _PRIORITY),
    }


def _latest_entry(job: Job) -> Entry | None:
    """Return the entry that speaks for the job: its latest, and if possible one that had a host."""
    of_each_task = [own[-1] if own[-1].was_dispatched or len(own) < 2 else own[-2] for own in job.ended.values()]
    if len(of_each_task) > 1:
        of_each_task.sort(key=lambda attempt: (attempt.was_dispatched, attempt.entry.time))
    return of_each_task[-1].entry if of_each_task else None


def _fate(job: Job, live: ListedJob | None, is_deferred: bool) -> Row:
    counts = job.count_states()
    state = "unknown" if job.may_have_more_tasks and not live else next(iter(counts))
    is_waiting = live is not None and not live.has_started
    why_waiting, eligible = _why_waiting(live, job.details, is_deferred) if live and is_waiting else ("", None)
    words = {word for own in job.ended.values() if own[-1].is_abort for word in own[-1].outcome[:2] if word}
    if aborts := job.last_aborts() if words else []:
        chief = Counter(attempt.outcome._replace(cause="") for attempt in aborts).most_common(1)[0][0]
    else:
        chief = Outcome("pending" if is_waiting else "running" if live else state, "", why_waiting)
        chief = chief._replace(label=state) if state == "suspended" else chief
    return {
        "state": state,
        "reason": chief.reason,
        "limit": chief.limit or None,
        "diagnosis": chief.label or None,
        "reasons": sorted(words),
        "failures": _failures(aborts),
        "eligible": eligible,
        "waiting_for": None,
        "can_run": None,
        "tasks": sum(counts.values()),
        "task_states": counts,
        "percent": _percent(job, counts),
    }


def _failures(aborts: Sequence[Attempt]) -> list[Row]:
    """Return each way in which tasks have failed, the commonest first, with the hosts on which they did."""
    alike: dict[Outcome, list[Attempt]] = {}
    for attempt in aborts:
        alike.setdefault(attempt.outcome, []).append(attempt)
    return [
        {
            "diagnosis": outcome.label,
            "reason": outcome.reason,
            "limit": outcome.limit or None,
            "cause": outcome.cause or None,
            "task_reason": own[0].settled.verdict.task_reason if own[0].settled else None,
            "tasks": len(own),
            "hosts": [printable(host) for host in dict.fromkeys(map(_host_of_its_death, own)) if host],
            "end_time": int(max(attempt.entry.time for attempt in own)) or None,
        }
        for outcome, own in sorted(alike.items(), key=lambda pair: -len(pair[1]))
    ]


def _host_of_its_death(attempt: Attempt) -> str:
    return (attempt.settled and attempt.settled.verdict.task_host) or attempt.entry.host


def _places(latest_first: Sequence[ListedJob | Entry]) -> Row:
    hosts = [printable(host) for host in dict.fromkeys([one.host for one in latest_first]) if host]
    queues = [printable(queue) for queue in dict.fromkeys([one.queue for one in latest_first]) if queue]
    return {
        "queue": queues[0] if queues else None,
        "host": hosts[0] if hosts else None,
        "queues": queues,
        "hosts": hosts,
    }


def _use(
    job: Job, attempts: Sequence[Attempt], entries: Sequence[Entry], running: Sequence[ListedJob], final: Entry | None
) -> Row:
    """Return the row's times and amounts. `final` is the last attempt of a job that qstat does not list."""
    only = None if job.is_array else final
    runs = [attempt.entry for attempt in attempts if attempt.entry.start_time]
    # An array began with its first task, and a plain job with its latest attempt.
    began = [run.start_time for run in runs] if job.is_array else [only.start_time] if only else []
    start = _earliest([*began, *(line.start_time for line in running)])
    end = (max(own[-1].entry.time for own in job.ended.values()) or final.written_about) if final else None
    memory = sum([attempt.peak_vmem for attempt in attempts] + [entry.max_vmem for entry in job.parallel_entries])
    if job.details and running:
        reported = (job.details.tasks.get(next(line.task_numbers())) for line in running)
        memory += sum(task.usage.get("maxvmem", 0) for task in reported if task)
    times = [run.wallclock for run in runs]
    return {
        "start_time": start or None,
        "end_time": end or None,
        "exit_status": only.exit_status if only and only.start_time else None,
        "wallclock": _wallclock(start, end, only, bool(running)),
        "cpu": round(sum([one.cpu for one in entries] + [line.cpu for line in running]), 2) if start else None,
        "memory": round(memory) or None,
        "failed_attempts": sum([attempt.is_abort and attempt.was_dispatched for attempt in attempts]),
        "average_task_time": round(sum(times) / len(times), 1) if times else None,
        "longest_task_time": max(times) if times else None,
    }


def _earliest(times: Sequence[float]) -> float:
    """Return the earliest of the times that are known, or 0."""
    return min(filter(None, times), default=0)


def _why_waiting(line: ListedJob, details: JobDetails | None, is_deferred: bool) -> tuple[str, bool]:
    """Return what a job waits for, and whether the scheduler may start it."""
    if line.waits_for:
        return f"waits for job {', '.join(line.waits_for[:10])}", False
    if line.state != "pending":
        return {"held": "on hold", "error": "in error"}[line.state], False
    if is_deferred or (details and details.not_before > time.time()):
        return "waits for its start time", False
    return printable(details.scheduler_says[0]) if details and details.scheduler_says else "", True


def _percent(job: Job, counts: dict[str, int]) -> float | None:
    if job.may_have_more_tasks:
        return None
    has_a_word = job.details and job.details.context and (job.only_task or not job.is_array)
    if has_a_word and (progress := job.progress_of(next(job.tasks()))):
        return progress.percent
    if job.is_array:
        return round(100 * (1 - sum(line.task_count for line in job.listed) / sum(counts.values())), 1)
    return 100 if "completed" in counts else None


def _wallclock(start: float, end: float | None, only: Entry | None, is_running: bool) -> float | None:
    if only:
        return only.wallclock if only.start_time else None
    return max(0, round((end or time.time()) - start)) if start and (end or is_running) else None
