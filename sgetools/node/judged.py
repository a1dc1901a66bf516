"""Marks on a host for the attempts that have been judged.

With them a watcher that was away tells the jobs that it missed from those that the epilog saw to.
A mark holds the attempt's record, or nothing after a success.
"""

from __future__ import annotations

import contextlib
import os
import time
from typing import TYPE_CHECKING, NamedTuple

from sgetools.gridengine.task_key import TaskKey
from sgetools.home.places import NodeState
from sgetools.system.files import list_if_present, read_if_present, write_atomically

if TYPE_CHECKING:
    from sgetools.diagnosis.record import Record
    from sgetools.settings.loading import Settings

WATCHER_IS_GONE = 600
_KEEP = 600
_WATCHER_MAY_RETURN = 14 * 86400


class Ending(NamedTuple):
    """How an attempt was seen to end."""

    exit_status: int | None
    """None if the job never ran, or its end was not seen."""
    record: Record | None
    path: str
    """Of the abort-reason file. A success has none, even with a warning."""


def watcher_silence(node: NodeState) -> float:
    """Return the seconds since this host's watcher last saved its memory."""
    try:
        return abs(time.time() - node.modified(node.watcher_memory))
    except OSError:
        return float("inf")


def watcher_is_alive(node: NodeState, settings: Settings) -> bool:
    return watcher_silence(node) < 3 * settings.watcher_interval


def has_watcher(node: NodeState) -> bool:
    """Return whether this host has a watcher, or had one lately."""
    return watcher_silence(node) < _WATCHER_MAY_RETURN


def mark(node: NodeState, task: TaskKey, dispatched: int, record: bytes = b"") -> None:
    """Mark an attempt as judged. Only a watcher removes marks, so a host without one gets none."""
    if has_watcher(node):
        with contextlib.suppress(OSError):
            write_atomically(f"{node.judged}/{task}.{dispatched}", record)


def read_ending(node: NodeState, task: TaskKey, dispatched: int) -> Ending:
    """Return how the watcher saw an attempt end. One that it knew only from execd's log has a later time."""
    from sgetools.records.abort_reason import MAX_BYTES, parse_record

    is_own = is_marked(node, task, dispatched)
    times = [dispatched] if is_own else sorted(read_marks(node).get(task, ()))
    for path in (f"{node.judged}/{task}.{when}" for when in times if when // 1000 >= dispatched // 1000):
        if (data := read_if_present(path, MAX_BYTES)) and not (record := parse_record(data)).pe_task_id:
            return Ending(record.exit_status, record, "" if record.reason == "completed" else path)
    return Ending(0 if is_own else None, None, "")


def read_marks(node: NodeState) -> dict[TaskKey, dict[int, float]]:
    """Return when each attempt was judged: by task, then by the time of its dispatch."""
    marks: dict[TaskKey, dict[int, float]] = {}
    for name in list_if_present(node.judged):
        with contextlib.suppress(OSError, ValueError):
            job_id, number, dispatched = map(int, name.split("."))
            marks.setdefault(TaskKey(job_id, number), {})[dispatched] = node.modified(f"{node.judged}/{name}")
    return marks


def is_marked(node: NodeState, task: TaskKey, dispatched: int) -> bool:
    return os.path.exists(f"{node.judged}/{task}.{dispatched}")


def forget_old_marks(node: NodeState) -> None:
    for name in list_if_present(node.judged):
        with contextlib.suppress(OSError):
            if time.time() - node.modified(f"{node.judged}/{name}") > _KEEP:
                os.unlink(f"{node.judged}/{name}")
