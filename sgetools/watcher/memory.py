"""`watcher.json`: what a watcher needs to go on where the last one stopped."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from sgetools.diagnosis.evidence import AttemptSetup, Peaks
from sgetools.gridengine.execd_log import ExecdEvent
from sgetools.gridengine.spool import JobSpool
from sgetools.home.places import NodeState
from sgetools.system.files import read_if_present, write_atomically
from sgetools.system.typed_json import restored
from sgetools.watcher.follower import Position
from sgetools.watcher.jobs import TrackedJob


def save(node: NodeState, position: Position, jobs: Mapping[str, TrackedJob]) -> None:
    stored = {path: (job.attempt._asdict(), job.peaks._asdict(), job.events) for path, job in jobs.items()}
    memory = {"position": position, "jobs": stored}
    write_atomically(node.watcher_memory, json.dumps(memory).encode(), mode=0o600)


def load(node: NodeState) -> tuple[Position | None, dict[str, TrackedJob]]:
    """Return nothing after a first start, and if the file is damaged."""
    try:
        memory = json.loads(read_if_present(node.watcher_memory, 1 << 28))
        jobs = {path: _job(*stored) for path, stored in memory["jobs"].items() if JobSpool(path).job_id}
        return restored(Position, memory["position"]), jobs
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None, {}


def _job(attempt: dict[str, Any], peaks: dict[str, Any], events: list[Any]) -> TrackedJob:
    return TrackedJob(restored(AttemptSetup, attempt), restored(Peaks, peaks), restored(list[ExecdEvent], events))
