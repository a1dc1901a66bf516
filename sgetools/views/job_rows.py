"""A job as one row, whatever its state and however many tasks it has."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

from sgetools.diagnosis.record import Record
from sgetools.gridengine.accounting import Entry
from sgetools.gridengine.job_details import JobDetails
from sgetools.gridengine.job_list import ListedJob
from sgetools.progress import read_progress
from sgetools.text import printable
from sgetools.views.outcomes import Outcome

Row = dict[str, Any]
"""Every key is always there, with None for what does not apply. Times are epoch seconds."""

# A job is in the first of these that any of its tasks is in.
STATES = ("running", "suspended", "error", "pending", "held", "failed", "completed")


class JobSummary:
    """Takes a job's accounting records, oldest first, and then what qstat says of it."""

    __slots__ = ("job_id", "last", "ended", "failed_attempts", "cpu", "memory", "first", "times", "hosts", "queues")

    def __init__(self, job_id: int) -> None:
        self.job_id = job_id
        self.last: Entry | None = None
        self.ended: dict[int, Outcome] = {}
        self.failed_attempts = 0
        self.cpu = self.memory = 0.0
        self.first = [0.0, 0.0]
        """The earliest submission and start."""
        self.times = [0, 0.0, 0.0]
        """How many attempts ran, for how long in all, and the longest."""
        self.hosts: dict[str, None] = {}
        self.queues: dict[str, None] = {}

    def is_over_before(self, owner: str, submitted: float) -> bool:
        """Whether a job that was submitted then is a newer one with this number."""
        last = self.last
        if not last or owner != last.owner:
            return last is not None
        was_requeued = self.failed_attempts and (last.requeued or last.task_id)
        return not was_requeued and submitted > last.time

    def add(self, entry: Entry, outcome: Outcome) -> None:
        self.cpu += entry.cpu
        self.memory += entry.max_vmem
        self.hosts[entry.host] = self.queues[entry.queue] = None
        if entry.pe_task:
            return
        was_dispatched = bool(entry.host or entry.failed)
        self.last = entry if was_dispatched or not self.last else self.last
        self.ended[entry.task_id or 1] = outcome
        self.failed_attempts += outcome.reason != "completed" and was_dispatched
        self.first = [
            min(old or new, new or old) for old, new in zip(self.first, (entry.submission_time, entry.start_time))
        ]
        if entry.start_time:
            self.times = [self.times[0] + 1, self.times[1] + entry.wallclock, max(self.times[2], entry.wallclock)]

    def row(self, listed: Sequence[ListedJob] = (), details: JobDetails | None = None, deferred: bool = False) -> Row:
        live = min(listed, key=lambda line: STATES.index(line.state), default=None)
        source, last = live or self.last, self.last
        assert source, "a job is in the queue or in accounting"
        ended = self._not_in_the_queue(listed)
        counts = Counter("completed" if outcome.reason == "completed" else "failed" for outcome in ended)
        for line in listed:
            counts[line.state] += line.task_count
        aborts = Counter(
            outcome for outcome in (self.ended.values() if live else ended) if outcome.reason != "completed"
        )
        state = next(state for state in STATES if counts[state])
        chief = aborts.most_common(1)[0][0] if aborts and (counts["failed"] or state == "error") else None
        is_array = bool(live.tasks if live else last and last.task_id)
        running = [line for line in listed if line.has_started]
        # An array began with its first task, and a plain job with its latest attempt.
        start = min(
            filter(
                None,
                (
                    self.first[1] if is_array else last.start_time if last and not live else 0,
                    *(r.start_time for r in running),
                ),
            ),
            default=0,
        )
        end = last.time if last and not live else None
        hosts = list(filter(None, dict.fromkeys([*(line.host for line in running), last and last.host, *self.hosts])))
        queues = list(
            filter(None, dict.fromkeys([*(line.queue for line in running), last and last.queue, *self.queues]))
        )
        waiting = live if live and not live.has_started else None
        why_waiting = _why_waiting(waiting, details, deferred) if waiting else ("", False)
        reason = "pending" if waiting else "running" if live else "completed"
        reported = details.tasks.values() if details else ()
        attempts, total_time, longest = self.times
        return {
            "job_id": self.job_id,
            "name": printable(source.name),
            "owner": printable(source.owner),
            "project": printable(source.project) or None,
            "state": state,
            "reason": chief.reason if chief else reason,
            "limit": (chief and chief.limit) or None,
            "diagnosis": chief.label if chief else why_waiting[0] or None,
            "reasons": sorted({word for outcome in aborts for word in outcome[:2] if word}),
            "exit_status": last.exit_status if last and last.start_time and not (live or is_array) else None,
            "is_array": is_array,
            "tasks": sum(counts.values()),
            "task_states": {state: counts[state] for state in STATES if counts[state]},
            "percent": _percent(counts, is_array, details),
            "slots": sum(line.slots for line in running) or source.slots,
            "queue": printable(queues[0]) if queues else None,
            "host": printable(hosts[0]) if hosts else None,
            "queues": queues,
            "hosts": hosts,
            "requests": source.requests,
            "submission_time": self.first[0]
            or (details.submission_time if details else source.submission_time)
            or None,
            "start_time": start or None,
            "end_time": end or None,
            "wallclock": _wallclock(start, end, last if not (live or is_array) else None, bool(running)),
            "cpu": round(self.cpu + sum(line.cpu for line in running), 2) if start else None,
            "memory": round(self.memory + sum(task.usage.get("maxvmem", 0) for task in reported)) or None,
            "failed_attempts": self.failed_attempts,
            "average_task_time": round(total_time / attempts, 1) if attempts else None,
            "longest_task_time": longest if attempts else None,
            "priority": live.priority if live else None,
            "urgency": live.urgency if live else None,
            "tickets": live.tickets if live else None,
            "posix_priority": live.posix_priority if live else None,
            "eligible": why_waiting[1] if waiting else None,
        }

    def _not_in_the_queue(self, listed: Sequence[ListedJob]) -> list[Outcome]:
        if not (listed and self.ended):
            return list(self.ended.values())
        in_queue = {task for line in listed for task in line.task_numbers()}
        return [outcome for task, outcome in self.ended.items() if task not in in_queue]


def as_entry(answer: Record) -> Entry:
    """An attempt that accounting does not have, or not yet."""
    text = (answer.get(key, "") for key in ("job_name", "owner", "project", "queue", "host"))
    times = (answer.get(key, 0) for key in ("submission_time", "start_time", "end_time", "failed", "exit_status"))
    use = (answer.get(key, 0) for key in ("wallclock", "cpu", "peak_rss", "peak_vmem"))
    fields = (
        answer["job_id"],
        answer.get("task_id", 0),
        "",
        *text,
        *times,
        *use,
        answer.get("slots", 1),
        "",
        "",
        0,
        "",
    )
    return Entry._make(fields)


def _why_waiting(line: ListedJob, details: JobDetails | None, deferred: bool) -> tuple[str, bool]:
    """And whether the scheduler may start it."""
    if line.waits_for:
        return f"waits for job {', '.join(line.waits_for[:10])}", False
    if line.state != "pending":
        return {"held": "on hold", "error": "in error"}[line.state], False
    if deferred or (details and details.not_before > time.time()):
        return "waits for its start time", False
    return printable(details.scheduler_says[0]) if details and details.scheduler_says else "", True


def _percent(counts: Counter[str], is_array: bool, details: JobDetails | None) -> float | None:
    if is_array:
        return round(100 * (counts["completed"] + counts["failed"]) / sum(counts.values()), 1)
    progress = read_progress(details.context, None) if details else None
    return 100 if counts["completed"] else progress.percent if progress else None


def _wallclock(start: float, end: float | None, only: Entry | None, is_running: bool) -> float | None:
    if only:
        return only.wallclock if only.start_time else None
    return max(0, round((end or time.time()) - start)) if start and (end or is_running) else None
