"""Marks on a host for the attempts that have been judged.

With them a watcher that was away tells the jobs that it missed from those that the epilog saw to.
A mark that the watcher made holds the attempt's record, or nothing after a success.
"""

from __future__ import annotations

import contextlib
import os
import time
from typing import Any, NamedTuple

from sgetools.files import list_if_present, read_if_present
from sgetools.home import NodeState

WATCHER_IS_GONE = 600
_KEEP = 600
_WATCHER_MAY_RETURN = 14 * 86400


class Outcome(NamedTuple):
    exit_status: int | None
    """None if the job never ran, or its end was not seen."""
    record: dict[str, Any] | None
    path: str


def watcher_silence(node: NodeState) -> float:
    """Seconds since this host's watcher last saved its memory."""
    try:
        return abs(time.time() - os.path.getmtime(node.watcher_memory))
    except OSError:
        return float("inf")


def has_watcher(node: NodeState) -> bool:
    """Return whether this host has a watcher, or had one lately."""
    return watcher_silence(node) < _WATCHER_MAY_RETURN


def mark(node: NodeState, job_id: int, task_number: int, dispatched: int, record: bytes = b"") -> None:
    """Only a watcher removes marks, so a host without one gets none."""
    if has_watcher(node):
        with contextlib.suppress(OSError), open(f"{node.judged}/{job_id}.{task_number}.{dispatched}", "wb") as file:
            file.write(record)


def read_outcome(node: NodeState, job_id: int, task_number: int, dispatched: int) -> Outcome:
    """Return how the watcher saw an attempt end. One that it knew only from execd's log has a later time."""
    from sgetools.diagnosis.record import MAX_BYTES, parse_record

    is_own = is_marked(node, job_id, task_number, dispatched)
    times = [dispatched] if is_own else sorted(read_marks(node).get((job_id, task_number), ()))
    for path in (
        f"{node.judged}/{job_id}.{task_number}.{when}" for when in times if when // 1000 >= dispatched // 1000
    ):
        if (data := read_if_present(path, MAX_BYTES)) and "pe_task_id" not in (record := parse_record(data)):
            return Outcome(record.get("exit_status"), record, path)
    return Outcome(0 if is_own else None, None, "")


def read_marks(node: NodeState) -> dict[tuple[int, int], dict[int, float]]:
    """By job and task, then by the attempt's dispatch: when it was judged."""
    marks: dict[tuple[int, int], dict[int, float]] = {}
    for name in list_if_present(node.judged):
        with contextlib.suppress(OSError, ValueError):
            job_id, task_number, dispatched = map(int, name.split("."))
            marks.setdefault((job_id, task_number), {})[dispatched] = os.path.getmtime(f"{node.judged}/{name}")
    return marks


def is_marked(node: NodeState, job_id: int, task_number: int, dispatched: int) -> bool:
    return os.path.exists(f"{node.judged}/{job_id}.{task_number}.{dispatched}")


def forget_old_marks(node: NodeState) -> None:
    for name in list_if_present(node.judged):
        with contextlib.suppress(OSError):
            if time.time() - os.path.getmtime(f"{node.judged}/{name}") > _KEEP:
                os.unlink(f"{node.judged}/{name}")
