"""Marks on a host for the attempts that have been judged.

With them a watcher that was away tells the jobs that it missed from those that the epilog saw to.
"""

from __future__ import annotations

import contextlib
import os
import time

from sgetools.files import list_if_present
from sgetools.home import NodeState

_KEEP = 600
_WATCHER_MAY_RETURN = 14 * 86400


def watcher_silence(node: NodeState) -> float:
    """Seconds since this host's watcher last saved its memory."""
    try:
        return abs(time.time() - os.path.getmtime(node.watcher_memory))
    except OSError:
        return float("inf")


def mark(node: NodeState, job_id: int, task_number: int, dispatched: int) -> None:
    """Only a watcher removes marks, so a host without one gets none."""
    if watcher_silence(node) < _WATCHER_MAY_RETURN:
        with contextlib.suppress(OSError):
            open(f"{node.judged}/{job_id}.{task_number}.{dispatched}", "wb").close()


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
