"""`watcher.json`: what a watcher needs to go on where the last one stopped."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from sgetools.diagnosis.evidence import Attempt, Limit, Peaks
from sgetools.files import read_if_present, write_atomically
from sgetools.gridengine.execd_log import ExecdEvent
from sgetools.home import NodeState
from sgetools.watcher.follower import Position
from sgetools.watcher.jobs import TrackedJob


def save(node: NodeState, position: Position, jobs: Mapping[str, TrackedJob]) -> None:
    stored = {
        path: (job.attempt._asdict(), job.peaks._asdict(), job.events)
        for path, job in jobs.items()
        if not job.is_judged
    }
    memory = {"position": position, "jobs": stored}
    write_atomically(node.watcher_memory, json.dumps(memory).encode(), mode=0o600)


def load(node: NodeState) -> tuple[Position | None, dict[str, TrackedJob]]:
    """Nothing, after a first start or a crash that emptied the file."""
    try:
        memory = json.loads(read_if_present(node.watcher_memory, 1 << 28))
        return Position(*memory["position"]), {path: _job(*stored) for path, stored in memory["jobs"].items()}
    except (ValueError, KeyError, TypeError):
        return None, {}


def _job(attempt: dict[str, Any], peaks: dict[str, Any], events: list[Any]) -> TrackedJob:
    attempt["limits"] = {name: Limit(*limit) for name, limit in attempt["limits"].items()}
    return TrackedJob(Attempt(**attempt), Peaks(**peaks), [ExecdEvent(*event) for event in events])
