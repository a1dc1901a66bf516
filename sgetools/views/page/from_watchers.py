"""What the watchers' snapshots say in qmaster's place, while that is away."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from sgetools.gridengine.job_list import ListedJob
from sgetools.records.snapshots import Snapshot


def running_jobs(snapshots: Sequence[Snapshot]) -> list[ListedJob]:
    return [_as_listed(job, host) for job, host in _sightings(snapshots) if not job["pe_task_id"]]


def shares(snapshots: Sequence[Snapshot]) -> list[ListedJob]:
    """Return a line for each running task on each of its hosts. A watcher does not know its slots there."""
    jobs = {(job["job_id"], job["task_id"], host): job for job, host in _sightings(snapshots)}
    return [_as_listed(job, host)._replace(slots=0) for (_, _, host), job in jobs.items()]


def _sightings(snapshots: Sequence[Snapshot]) -> Iterator[tuple[dict[str, Any], str]]:
    return ((job, snapshot["host"]) for snapshot in snapshots if snapshot["is_fresh"] for job in snapshot["jobs"])


def _as_listed(job: dict[str, Any], host: str) -> ListedJob:
    """An older watcher's snapshot has no name, queue or slots."""
    tasks = [range(task, task + 1)] if (task := job["task_id"]) else []
    return ListedJob(
        job["job_id"], job.get("name", ""), job["owner"], "", "r", job.get("queue", ""), host, job.get("slots") or 1,
        tasks, 0, job["dispatched"], job["cpu"], 0, 0, 0, 0, {}, [],
    )  # fmt: skip
