"""The parts of `sgetools job` that only the job's owner and the cell's managers see."""

from __future__ import annotations

import time
from typing import Any

from sgetools.grants.requests import SIGNATURE_VARIABLE, resolve_requests
from sgetools.gridengine.job_details import TaskDetails
from sgetools.gridengine.values import BadValue, whole
from sgetools.gridengine.xml import number
from sgetools.history.job import Job
from sgetools.history.kept import read_run, read_submission
from sgetools.history.sources import Sources
from sgetools.history.use import Used, used_by
from sgetools.records.snapshots import read_snapshot
from sgetools.views.job import memory, usage
from sgetools.views.job.activity import activity_of
from sgetools.views.job.allocation import slots_by_host
from sgetools.views.job.files import output_paths, output_tails
from sgetools.views.job.waste import Waste
from sgetools.views.room import Cluster, Requests, Room
from sgetools.views.rows import Row

_WITH_AN_END = ("failed", "completed", "error", "unknown")


class InDepth:
    def __init__(self, sources: Sources, job: Job, row: Row) -> None:
        self._sources, self._job, self._row, self._details = sources, job, row, job.details
        task = next(job.tasks()) if job.only_task or not job.is_array else None
        self._task = task.key.number if task else None
        self._progress = job.progress_of(task) if task else None
        self._running = task.line if task and task.line and task.line.has_started else None
        self._ended = task.attempts[-1] if task and task.attempts and task.state in _WITH_AN_END else None
        self._reported = job.details.tasks.get(self._task or 0, TaskDetails()) if job.details else TaskDetails()
        self._submission = None if job.details else read_submission(sources, job)
        has_run = self._ended or (job.ended and not task and not job.details)
        self._run = read_run(sources, job, self._ended) if has_run else None
        self._complexes = sources.qmaster.complexes()
        self._allocations = slots_by_host(sources, job, task)
        store = sources.store
        snapshots = [read_snapshot(store, host) for host in self._allocations] if store and self._running else []
        self._snapshots = [snapshot for snapshot in snapshots if snapshot and snapshot["is_fresh"]]
        self._seen = [
            seen | {"host": snapshot["host"]}
            for snapshot in self._snapshots
            for seen in snapshot["jobs"]
            if (seen["job_id"], seen["task_id"] or 1) == (job.job_id, self._task)
        ]

    def parts(self) -> dict[str, Any]:
        job, row, details = self._job, self._row, self._details
        array_task = self._task if job.is_array else None
        used = self._used()
        bars = usage.bars(used, row["requests"], row["slots"], self._complexes) if used else []
        names = (job.job_id, array_task, row["name"], row["owner"], row["host"] or "")
        paths = output_paths(details, self._run, self._submission)
        return {
            "properties": self._properties(),
            "resources": self._resources(),
            "allocations": [{"host": host, "slots": slots} for host, slots in self._allocations.items()],
            "binding": self._reported.binding or None,
            "devices": [
                {"host": snapshot["host"], "name": device["name"], "id": device["id"]}
                for snapshot in self._snapshots
                for device in snapshot.get("devices", ())
                if (device["job_id"], device["task_number"]) == (job.job_id, self._task)
            ],
            "progress": self._progress and self._progress._asdict(),
            "time_left": self._time_left(bars),
            "usage": [bar._asdict() for bar in self._as_the_verdict_has_them(bars)],
            "waste": self._waste(used, bars) if used else [],
            "processes": [process | {"host": seen["host"]} for seen in self._seen for process in seen["processes"]],
            **self._memory_over_time(),
            **activity_of(job, row["submission_time"]),
            "output": output_tails(paths, *names) if self._task and row["start_time"] and self._sources.cell else [],
        }

    def _used(self) -> Used | None:
        if running := self._running:
            reported, seen = self._reported.usage, self._seen
            cpu = max(running.cpu, reported.get("cpu", 0), sum(job["cpu"] for job in seen))
            vmem = max(reported.get("maxvmem", 0), sum(job["peak_vmem"] for job in seen))
            rss = max(reported.get("maxrss", 0), sum(job["peak_rss"] for job in seen))
            return Used(max(0, round(time.time() - running.start_time)), cpu, vmem, rss)
        if not self._ended or self._job.listed or not (record := self._ended.record).start_time:
            return None
        entry = self._ended.entry
        if self._ended.is_abort:
            entry = entry._replace(max_vmem=record.peak_vmem or 0, max_rss=record.peak_rss or 0)
        elif run := self._run:
            entry = entry._replace(
                max_vmem=max(entry.max_vmem, run.peak_vmem), max_rss=max(entry.max_rss, run.peak_rss)
            )
        return used_by(entry, self._job.parallel_entries)

    def _as_the_verdict_has_them(self, bars: list[usage.Bar]) -> list[usage.Bar]:
        """A limit on memory holds on each host, so the sum over a job's hosts does not show why it was killed."""
        if not (bars and self._ended and memory.was_at_a_memory_limit(record := self._ended.record)):
            return bars
        verdict, spans_hosts = record.verdict, len(self._allocations) > 1
        host = verdict.task_host or (record.host if spans_hosts else None)
        samples = self._memory_by_host()[0].samples
        seen = max((max(sample[1:]) for sample in samples), default=0) if host else bars[-1].used
        if not (verdict.used or seen):
            return bars[:-1]
        return [
            *bars[:-1],
            usage.Bar("memory", "bytes", verdict.used or seen, verdict.limit_value, verdict.limit, host),
        ]

    def _waste(self, used: Used, bars: list[usage.Bar]) -> list[str]:
        row, ended = self._row, self._ended
        waste = Waste(used, bars, row["requests"], row["slots"], ended.entry.pe if ended else "", self._complexes)
        if not ended:
            return waste.of_a_running_job()
        if ended.is_abort or ended.record.verdict.warning:
            return []
        cluster = Cluster(self._sources)

        def allows(slots: int, requests: Requests) -> bool:
            return not Room(cluster, ended.entry, slots)(requests).objection

        is_on_one_host = (
            len(self._allocations) == 1 and all(self._allocations.values()) and not self._job.parallel_entries
        )
        return waste.of_a_finished_job(allows, is_on_one_host=is_on_one_host)

    def _time_left(self, bars: list[usage.Bar]) -> float | None:
        limit = (bars[0].available if bars else None) or next((job["limits"].get("h_rt") for job in self._seen), None)
        return max(0, limit - bars[0].used) if self._running and limit else None

    def _properties(self) -> dict[str, Any]:
        details = self._details
        if not details:
            entries = (attempt.entry for own in self._job.ended.values() for attempt in own if attempt.is_accounted)
            entry = next(entries, None)
            return {
                "pe": (entry and entry.pe) or None,
                "reservation": (entry and entry.reservation) or None,
            } | self._kept_properties()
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

    def _kept_properties(self) -> dict[str, Any]:
        if kept := self._submission:
            environment = {name: value for name, value in kept.environment.items() if name != SIGNATURE_VARIABLE}
            environment |= {f"SGE_O_{name}": value for name, value in kept.origin.items()}
            cwd = "".join(kept.options.get("-wd", ())) or (self._run and self._run.cwd) or None
            named = {"command": kept.command, "arguments": kept.arguments}
            return named | {"cwd": cwd, "context": kept.context, "environment": environment}
        if not ((run := self._run) and run.command):
            return {}
        command = (self._job.rerun_of and self._job.rerun_of.script) or run.command[0]
        return {"command": command, "arguments": run.command[1:], "cwd": run.cwd or None}

    def _resources(self) -> list[dict[str, Any]]:
        """Return the job's requests. A consumable's grant is its total on all of the job's hosts."""
        row = self._row
        texts = dict(row["requests"])
        try:
            requests = resolve_requests(self._details.hard if self._details else {"global": texts}, self._complexes)
        except BadValue:
            requests = resolve_requests({}, self._complexes)
        totals: dict[str, float] = {}
        rules = self._sources.qmaster.slave_rules(self._running.pe if self._running else "", requests)
        shares = list(filter(None, self._allocations.values())) or [row["slots"]]
        for at, slots in enumerate(shares if self._task and row["start_time"] else ()):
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
        first, *_ = hosts = self._memory_by_host()
        by_host = [each._asdict() for each in hosts if each.samples]
        return {"memory_samples": first.samples, "memory_limit": first.limit, "memory_by_host": by_host}

    def _memory_by_host(self) -> list[memory.HostMemory]:
        """Return it for at least one host. The master host, or the one that ended the job, is first."""
        if self._seen:
            return memory.of_a_running_job(self._seen)
        row = self._row
        slots = next(iter(self._allocations.values()), None) if len(self._allocations) > 1 else row["slots"]
        is_one_share = len(row["hosts"]) == 1 or bool(self._task)
        requested = (number(row["requests"].get("h_vmem")) * (slots or 0) if is_one_share else 0) or None
        if not self._ended:
            return [memory.HostMemory(row["host"], [], requested)]
        kept = self._run.memory_samples if self._run else ()
        return [memory.of_an_attempt(self._job, self._ended.record, kept, requested)]
