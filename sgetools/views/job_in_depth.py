"""The parts of `sgetools job` that only the job's owner and the cell's managers see."""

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
from sgetools.views.job_activity import activity_of
from sgetools.views.job_files import output_tails
from sgetools.views.job_rows import as_entry
from sgetools.views.rows import Row
from sgetools.views.story import Story


class InDepth:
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
            "activity": activity_of(story, self._task, row, self._answers),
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
        totals: dict[str, float] = {}
        rules = self._story.sources.qmaster.slave_rules(self._running.pe if self._running else "", requests)
        shares = (list(self._allocations.values()) or [row["slots"]]) if self._task and row["start_time"] else []
        for at, slots in enumerate(shares):
            for name, amount in requests.granted(slots, rules, is_master=at == 0).items():
                totals[name] = totals.get(name, 0) + amount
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
