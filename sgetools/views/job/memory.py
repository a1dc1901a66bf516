"""A job's memory over time, on each host. A limit holds for each host by itself."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sgetools.diagnosis.record import Record
from sgetools.gridengine.limits import MEMORY_KINDS
from sgetools.history.job import Job

Samples = Sequence[Sequence[int]]
"""Seconds, virtual bytes and resident bytes."""


class HostMemory(NamedTuple):
    host: str | None
    samples: Samples
    limit: float | None


def of_a_running_job(seen: Sequence[Mapping[str, Any]]) -> list[HostMemory]:
    """Return the sum of the job's script and parallel tasks on each host, from the watchers' snapshots."""
    began, hosts = min(each["dispatched"] for each in seen), []
    for host in dict.fromkeys(each["host"] for each in seen):
        own = [each for each in seen if each["host"] == host]
        series = [
            [[at + int(each["dispatched"] - began), *amounts] for at, *amounts in each["memory_samples"]]
            for each in own
        ]
        hosts.append(HostMemory(host, _summed(series), own[0]["limits"].get("h_vmem")))
    return hosts


def _summed(series: Sequence[Samples]) -> Samples:
    times = [[sample[0] for sample in own] for own in series]

    def total_at(moment: int) -> list[int]:
        latest = [own[at - 1] for own, known in zip(series, times) if (at := bisect_right(known, moment))]
        return [moment, sum(sample[1] for sample in latest), sum(sample[2] for sample in latest)]

    return list(map(total_at, sorted({moment for own in times for moment in own})))


def was_at_a_memory_limit(record: Record) -> bool:
    return (record.verdict.limit or "").endswith(MEMORY_KINDS)


def of_an_attempt(job: Job, record: Record, kept: Samples, requested: float | None) -> HostMemory:
    """Return that of the master host or, if a task on another host ended the job, of that host."""
    verdict = record.verdict
    if host := verdict.task_host:
        died = [
            each
            for each in job.parallel_records
            if (each.task, each.host, each.verdict.evidence) == (record.task, host, verdict.evidence)
        ]
        record, kept, requested = died[-1] if died else Record(job.job_id, verdict, host=host), (), None
    samples = [list(sample) for sample in record.samples or kept]
    if not was_at_a_memory_limit(record):
        return HostMemory(record.host, samples, requested)
    # execd's own last look, which the watcher may not have had.
    if samples and verdict.used and max(samples[-1][1:]) < verdict.used:
        at, vmem, rss = samples[-1]
        amounts = (max(vmem, verdict.used), verdict.used) if "rss" in (verdict.limit or "") else (verdict.used, rss)
        samples.append([max(at, int(record.wallclock or 0)), *map(int, amounts)])
    return HostMemory(record.host, samples, verdict.limit_value)
