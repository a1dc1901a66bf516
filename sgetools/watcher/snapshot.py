"""The content of a host's snapshot. records/snapshots.py reads it."""

from __future__ import annotations

import json
import time
from collections.abc import Collection

from sgetools import __version__
from sgetools.records.snapshots import FORMAT
from sgetools.watcher.jobs import TrackedJob

_MAX_PROCESSES = 32


class SnapshotMaker:
    """On a full host the jobs are sampled less often than a snapshot is due, so their text is kept."""

    def __init__(self) -> None:
        self._state: object = None
        self._jobs = ""

    def make(self, jobs: Collection[TrackedJob], **host: object) -> bytes:
        if (state := [(job.attempt, job.peaks, job.processes) for job in jobs]) != self._state:
            self._state, self._jobs = state, json.dumps([_job(job) for job in jobs])
        header = {"format": FORMAT, "version": __version__, "time": round(time.time(), 3)}
        return f'{json.dumps(header | host)[:-1]}, "jobs": {self._jobs}}}'.encode()


def _job(job: TrackedJob) -> dict[str, object]:
    attempt, peaks = job.attempt, job.peaks
    largest = sorted(job.processes, key=lambda process: -process.rss)[:_MAX_PROCESSES]
    return {
        "job_id": attempt.job_id,
        "task_id": attempt.task_number if attempt.is_array else None,
        "pe_task_id": attempt.pe_task or None,
        "name": attempt.job_name,
        "owner": attempt.owner,
        "queue": attempt.queue,
        "slots": attempt.slots,
        "dispatched": attempt.dispatched / 1000,
        "limits": {name: limit.total for name, limit in attempt.limits.items()},
        "vmem": sum(process.vmem for process in job.processes),
        "rss": sum(process.rss for process in job.processes),
        "cpu": round(peaks.cpu, 2),
        "peak_vmem": peaks.vmem,
        "peak_rss": peaks.rss,
        "largest_process": peaks.largest_process,
        "process_count": len(job.processes),
        "processes": [process._asdict() for process in largest],
        "memory_samples": peaks.series,
    }
