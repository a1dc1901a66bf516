"""A job as one row, whatever its state and however many tasks it has."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence

from sgetools.diagnosis.record import Record
from sgetools.gridengine.accounting import Entry
from sgetools.gridengine.job_details import JobDetails
from sgetools.gridengine.job_list import ListedJob
from sgetools.progress import read_progress
from sgetools.text import printable
from sgetools.views.outcomes import Outcome
from sgetools.views.rows import STATES, Row


class JobSummary:
    """Takes a job's accounting records, oldest first, and then what qstat says of it."""

    __slots__ = (
        "job_id", "last", "ended", "failed_attempts", "cpu", "memory", "hosts", "queues",
        "first_submission", "first_start", "runs", "total_time", "longest_time",
    )  # fmt: skip

    def __init__(self, job_id: int) -> None:
        self.job_id = job_id
        self.last: Entry | None = None
        self.ended: dict[int, Outcome] = {}
        self.failed_attempts = 0
        self.cpu = self.memory = 0.0
        self.first_submission = self.first_start = self.total_time = self.longest_time = 0.0
        self.runs = 0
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
        self.first_submission = _earliest(self.first_submission, entry.submission_time)
        self.first_start = _earliest(self.first_start, entry.start_time)
        if entry.start_time:
            self.runs += 1
            self.total_time += entry.wallclock
            self.longest_time = max(self.longest_time, entry.wallclock)

    def row(self, listed: Sequence[ListedJob] = (), details: JobDetails | None = None, deferred: bool = False) -> Row:
        live = min(listed, key=lambda line: STATES.index(line.state), default=None)
        source = live or self.last
        assert source, "a job is in the queue or in accounting"
        is_array = bool(source.tasks if isinstance(source, ListedJob) else source.task_id)
        running = [line for line in listed if line.has_started]
        submitted = self.first_submission or (details or source).submission_time
        return {
            "job_id": self.job_id,
            "name": printable(source.name),
            "owner": printable(source.owner),
            "project": printable(source.project) or None,
            "is_array": is_array,
            **self._fate(listed, live, details, is_array, deferred),
            "slots": sum(line.slots for line in running) or source.slots,
            **self._places(running),
            "requests": source.requests,
            "submission_time": submitted or None,
            **self._use(running, None if live else self.last, details, is_array),
            **{key: getattr(live, key, None) for key in ("priority", "urgency", "tickets", "posix_priority")},
        }

    def _fate(
        self,
        listed: Sequence[ListedJob],
        live: ListedJob | None,
        details: JobDetails | None,
        is_array: bool,
        deferred: bool,
    ) -> Row:
        ended = self._not_in_the_queue(listed)
        counts = Counter("completed" if outcome.reason == "completed" else "failed" for outcome in ended)
        for line in listed:
            counts[line.state] += line.task_count
        state = next(state for state in STATES if counts[state])
        aborts = Counter(outcome for outcome in self.ended.values() if outcome.reason != "completed")
        is_waiting = live is not None and not live.has_started
        why_waiting, eligible = _why_waiting(live, details, deferred) if live and is_waiting else ("", None)
        if aborts and (counts["failed"] or state == "error"):
            chief = aborts.most_common(1)[0][0]
        else:
            chief = Outcome("pending" if is_waiting else "running" if live else "completed", "", why_waiting)
        return {
            "state": state,
            "reason": chief.reason,
            "limit": chief.limit or None,
            "diagnosis": chief.label or None,
            "reasons": sorted({word for outcome in aborts for word in (outcome.reason, outcome.limit) if word}),
            "eligible": eligible,
            "tasks": sum(counts.values()),
            "task_states": {state: counts[state] for state in STATES if counts[state]},
            "percent": _percent(counts, is_array, details),
        }

    def _places(self, running: Sequence[ListedJob]) -> Row:
        """The latest come first."""
        latest: list[ListedJob | Entry] = [*running, *([self.last] if self.last else [])]
        hosts = list(filter(None, dict.fromkeys([*(one.host for one in latest), *self.hosts])))
        queues = list(filter(None, dict.fromkeys([*(one.queue for one in latest), *self.queues])))
        return {
            "queue": printable(queues[0]) if queues else None,
            "host": printable(hosts[0]) if hosts else None,
            "queues": queues,
            "hosts": hosts,
        }

    def _use(
        self, running: Sequence[ListedJob], final: Entry | None, details: JobDetails | None, is_array: bool
    ) -> Row:
        """`final` is the last attempt of a job that has left the queue."""
        only = None if is_array else final
        # An array began with its first task, and a plain job with its latest attempt.
        began = self.first_start if is_array else only.start_time if only else 0
        start, end = _earliest(began, *(line.start_time for line in running)), final.time if final else None
        reported = details.tasks.values() if details else ()
        return {
            "start_time": start or None,
            "end_time": end or None,
            "exit_status": only.exit_status if only and only.start_time else None,
            "wallclock": _wallclock(start, end, only, bool(running)),
            "cpu": round(self.cpu + sum(line.cpu for line in running), 2) if start else None,
            "memory": round(self.memory + sum(task.usage.get("maxvmem", 0) for task in reported)) or None,
            "failed_attempts": self.failed_attempts,
            "average_task_time": round(self.total_time / self.runs, 1) if self.runs else None,
            "longest_task_time": self.longest_time if self.runs else None,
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
    number, task, slots = answer["job_id"], answer.get("task_id", 0), answer.get("slots", 1)
    return Entry._make((number, task, "", *text, *times, *use, slots, "", "", 0, ""))


def _earliest(*times: float) -> float:
    """Of those that are known."""
    return min(filter(None, times), default=0)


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
