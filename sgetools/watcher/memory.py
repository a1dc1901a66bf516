"""`watcher.json`: what a watcher needs to go on where the last one stopped."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, get_args, get_origin, get_type_hints

from sgetools.diagnosis.evidence import AttemptSetup, Peaks
from sgetools.gridengine.execd_log import ExecdEvent
from sgetools.gridengine.spool import JobSpool
from sgetools.home.places import NodeState
from sgetools.system.files import read_if_present, write_atomically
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
        return _restored(Position, memory["position"]), jobs
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None, {}


def _job(attempt: dict[str, Any], peaks: dict[str, Any], events: list[Any]) -> TrackedJob:
    return TrackedJob(_restored(AttemptSetup, attempt), _restored(Peaks, peaks), _restored(list[ExecdEvent], events))


def _restored(kind: Any, value: Any) -> Any:
    """Return a JSON value as the type that it was saved from. Raises TypeError or ValueError if it cannot be one."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin is dict:
        return {key: _restored(parts[1], item) for key, item in value.items()}
    if origin is list or ... in parts:
        return origin(_restored(parts[0], item) for item in value)
    if origin is tuple and len(value) == len(parts):
        return tuple(map(_restored, parts, value))
    if hasattr(kind, "_fields"):
        hints, fields = get_type_hints(kind), value if isinstance(value, dict) else dict(zip(kind._fields, value))
        return kind(**{name: _restored(hints[name], item) for name, item in fields.items()})
    if not isinstance(value, (int, float) if kind is float else kind) or (kind is not str and not 0 <= value < 2**63):
        raise ValueError(value)
    return value
