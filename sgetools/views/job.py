"""`sgetools job` as data: one job in depth. Others than its owner and the managers get its row and its reasons."""

from __future__ import annotations

import time
from collections import Counter
from typing import Any

from sgetools.diagnosis.record import Record
from sgetools.grants import SIGNATURE_VARIABLE, resolve_requests
from sgetools.gridengine.job_details import TaskDetails
from sgetools.gridengine.values import BadValue, whole
from sgetools.gridengine.xml import number
from sgetools.progress import read_progress
from sgetools.snapshots import read_snapshot
from sgetools.views import job_usage
from sgetools.views.job_files import output_tails
from sgetools.views.job_rows import JobSummary, Row, as_entry
from sgetools.views.outcomes import COMPLETED, outcome_of
from sgetools.views.story import Story
from sgetools.views.why import UnknownJob, explain

_MOST_ACTIVITY = 200


def describe_job(story: Story, task_id: int | None = None) -> dict[str, Any]:
    """The parts that are about one attempt are empty for a whole array."""
    answers = explain(story, task_id)
    task = task_id or (None if story.is_array else 1)
    row = _row(story, task, answers)
    view = row | {"task_id": task if story.is_array else None, "attempts": answers}
    view["is_restricted"] = not story.sources.may_see_all_of(row["owner"])
    return view if view["is_restricted"] else view | _InDepth(story, task, row, answers).parts()


def _row(story: Story, task: int | None, answers: list[Record]) -> Row:
    summary = JobSummary(story.job_id)
    for entry in story.entries:
        if entry.pe_task and task in (None, entry.task_id or 1):
            summary.add(entry, COMPLETED)
    attempts = (
        attempt for number, attempts in story.finished.items() if task in (None, number) for attempt in attempts
    )
    for answer, own in sorted(attempts, key=lambda attempt: attempt.answer.get("end_time", 0)):
        # A rescheduled attempt's times are only in its record.
        entry_times = {key: answer.get(key, 0) for key in ("submission_time", "start_time")}
        summary.add(own._replace(**entry_times) if own else as_entry(answer), outcome_of(answer))
    listed = story.listed
    if task:
        line = story.in_queue.get(task)
        listed = [line._replace(tasks=[range(task, task + 1)] if line.tasks else [])] if line else []
    if not (summary.last or listed):  # Between the queue and accounting.
        raise UnknownJob(f"job {story.job_id}: {answers[-1]['message']}")
    return summary.row(listed, story.details if listed else None)


class _InDepth:
    def __init__(self, story: Story, task: int | None, row: Row, answers: list[Record]) -> None:
        self._story, self._task, self._row, self._answers = story, task, row, answers
        self._details = story.details
        line = story.in_queue.get(task) if task else None
        self._running = line if line and line.has_started else None
        self._reported = story.details.tasks.get(task or 0, TaskDetails()) if story.details else TaskDetails()
        self._complexes = story.sources.qmaster.complexes()
        self._allocations = self._allocated()
        store = story.sources.store
        snapshots = [read_snapshot(store, host) for host in self._allocations] if store and self._running else []
        self._snapshots = [snapshot for snapshot in snapshots if snapshot and snapshot["is_fresh"]]
        self._seen = [
            job | {"host": snapshot["host"]}
            for snapshot in self._snapshots
            for job in snapshot["jobs"]
            if (job["job_id"], job["task_id"] or 1) == (story.job_id, task)
        ]

    def parts(self) -> dict[str, Any]:
        story, row, details = self._story, self._row, self._details
        array_task = self._task if story.is_array else None
        progress = read_progress(details.context, array_task) if details and self._task else None
        used = self._used()
        bars = job_usage.bars(used, row["requests"], row["slots"], self._complexes) if used else []
        is_sound = self._running or row["state"] == "completed"
        names = (story.job_id, array_task, row["name"], row["owner"], row["host"] or "")
        return {
            "properties": self._properties(),
            "resources": self._resources(),
            "allocations": [{"host": host, "slots": slots} for host, slots in self._allocations.items()],
            "binding": self._reported.binding or None,
            "devices": [
                {"host": snapshot["host"], "name": device["name"], "id": device["id"]}
                for snapshot in self._snapshots
                for device in snapshot.get("devices", ())
                if (device["job_id"], device["task_number"]) == (story.job_id, self._task)
            ],
            "progress": progress and progress._asdict(),
            "time_left": self._time_left(bars),
            "usage": [bar._asdict() for bar in bars],
            "waste": job_usage.waste(bars, row["slots"], is_running=bool(self._running)) if bars and is_sound else [],
            "processes": [process | {"host": job["host"]} for job in self._seen for process in job["processes"]],
            **self._memory_over_time(),
            "activity": self._activity(),
            "output": output_tails(details, *names) if self._task and row["start_time"] and story.sources.cell else [],
        }

    def _allocated(self) -> dict[str, int]:
        """Slots by host, the master's first. Accounting does not say how a finished job was spread."""
        row, story = self._row, self._story
        if not any(line.has_started for line in story.listed) or (self._task and not self._running):
            return {row["host"]: row["slots"]} if len(row["hosts"]) == 1 and self._task else {}
        slots = Counter({self._running.host: 0} if self._running else {})
        for line in story.sources.qmaster.allocations(row["owner"]):
            if line.job_id == story.job_id and (not self._task or self._task in line.task_numbers()):
                slots[line.host] += line.slots
        return dict(slots)

    def _used(self) -> job_usage.Used | None:
        if running := self._running:
            usage, seen = self._reported.usage, self._seen
            cpu = max(running.cpu, usage.get("cpu", 0), sum(job["cpu"] for job in seen))
            vmem = max(usage.get("maxvmem", 0), sum(job["peak_vmem"] for job in seen))
            rss = max(usage.get("maxrss", 0), sum(job["peak_rss"] for job in seen))
            return job_usage.Used(max(0, round(time.time() - running.start_time)), cpu, vmem, rss)
        attempts = self._story.finished.get(self._task or 0)
        if not attempts or self._task in self._story.in_queue or "start_time" not in attempts[-1].answer:
            return None
        answer, entry = attempts[-1]
        used = job_usage.used_by(entry or as_entry(answer), self._story.entries)
        return used._replace(
            vmem=max(used.vmem, answer.get("peak_vmem", 0)), rss=max(used.rss, answer.get("peak_rss", 0))
        )

    def _time_left(self, bars: list[job_usage.Bar]) -> float | None:
        limit = (bars[0].available if bars else None) or next((job["limits"].get("h_rt") for job in self._seen), None)
        return max(0, limit - bars[0].used) if self._running and limit else None

    def _properties(self) -> dict[str, Any]:
        details = self._details
        if not details:
            entry = self._story.entries[-1] if self._story.entries else None
            return {"pe": (entry and entry.pe) or None, "reservation": (entry and entry.reservation) or None}
        environment = {name: value for name, value in details.environment.items() if name != SIGNATURE_VARIABLE}
        return {
            "pe": details.pe or None,
            "reservation": details.reservation or None,
            "not_before": details.not_before or None,
            "command": details.command,
            "arguments": details.arguments,
            "cwd": details.cwd or None,
            "context": details.context,
            "environment": environment,
        }

    def _resources(self) -> list[dict[str, Any]]:
        """A consumable's grant is its total on all of the job's hosts."""
        row = self._row
        texts = dict(row["requests"])
        try:
            requests = resolve_requests(self._details.hard if self._details else {"global": texts}, self._complexes)
        except BadValue:
            requests = resolve_requests({}, self._complexes)
        is_granted = self._task and row["start_time"]
        totals = requests.granted(row["slots"], max(1, len(self._allocations))) if is_granted else {}
        texts |= {name: request.text for name, request in requests.by_name().items() if name != "slots"}
        types = {entry.name: entry.type for entry in self._complexes}
        return [
            {"name": name, "type": types.get(name), "request": text, "requested": whole(number(text)) or None}
            | {"granted": whole(number(str(totals[name]))) if name in totals else None}
            for name, text in texts.items()
        ]

    def _memory_over_time(self) -> dict[str, Any]:
        """On the master host: seconds, virtual and resident bytes."""
        own = next((job for job in self._seen if not job["pe_task_id"]), None)
        if own:
            return {"memory_samples": own["memory_samples"], "memory_limit": own["limits"].get("h_vmem")}
        last = self._answers[-1] if self._task else {}
        points = [
            [int(number(part)) for part in point.split(":")] for point in last.get("memory_samples", "").split(",")
        ]
        samples = [[point[0], point[1] << 20, point[2] << 20] for point in points if len(point) == 3]
        at_memory = last.get("limit", "").endswith(("vmem", "rss", "data")) and "task_host" not in last
        if samples and at_memory and "used" in last:  # execd's own last look, which the watcher may not have had.
            samples.append([max(samples[-1][0], last.get("wallclock", 0)), int(last["used"]), samples[-1][2]])
        requested = (
            number(self._row["requests"].get("h_vmem")) * self._row["slots"] if len(self._row["hosts"]) == 1 else 0
        )
        return {"memory_samples": samples, "memory_limit": last.get("limit_value") if at_memory else requested or None}

    def _activity(self) -> list[dict[str, Any]]:
        """From accounting and the records, with what the job log adds where the site keeps one."""
        lines: list[tuple[Any, int | None, str, str]] = [(self._row["submission_time"], None, "submitted", "")]
        for answer in self._answers:
            task = answer.get("task_id")
            lines.append((answer.get("start_time"), task, "started", f"on {answer.get('queue')}@{answer.get('host')}"))
            if answer["reason"] not in ("running", "pending"):
                lines.append((answer.get("end_time"), task, "ended", answer.get("message", "")))
        for event in self._story.events:
            is_news = event.event in ("suspended", "unsuspended", "held", "released", "error", "restart", "migrate")
            if (is_news or event.is_deletion) and (not self._task or event.task_id in (0, self._task)):
                lines.append((event.time, event.task_id or None, event.event, f"{event.message} ({event.user})"))
        known = sorted((line for line in lines if line[0]), key=lambda line: (int(line[0]), line[2] == "ended"))
        shown = known if len(known) <= _MOST_ACTIVITY else [known[0], *known[-_MOST_ACTIVITY:]]
        return [dict(zip(("time", "task_id", "event", "detail"), line)) for line in shown]
