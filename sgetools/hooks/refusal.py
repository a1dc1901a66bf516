"""Not letting a job start: back to the queue a bounded number of times, then into error. The queue stays up."""

from __future__ import annotations

import contextlib
import os
import time

from sgetools.files import list_if_present, read_if_present, write_atomically
from sgetools.gridengine.spool import JobSpool
from sgetools.home import NodeState

REQUEUE_STATUS, ERROR_STATUS = 99, 100
_FORGET_AFTER = 86400


class Refusal(Exception):
    def __init__(self, reason: str, *, requeue: bool) -> None:
        """`requeue` if another try, or another host, might do better."""
        super().__init__(reason)
        self.requeue = requeue


def decide(refusal: Refusal, node: NodeState, spool: JobSpool, most: int) -> tuple[int, str]:
    """The hook's exit status, and the words for the user. Each host counts for itself."""
    if refusal.requeue:
        with contextlib.suppress(OSError):  # What cannot be counted cannot be bounded.
            if (count := _count(node, f"{spool.job_id}.{spool.task_number}", most)) <= most:
                return REQUEUE_STATUS, f"{refusal}; it goes back to the queue ({count} of at most {most} times)"
    return ERROR_STATUS, f"{refusal}; it is held in error until `qmod -cj {spool.job_id}`"


def _count(node: NodeState, task: str, most: int) -> int:
    os.makedirs(node.requeues, exist_ok=True)
    for name in list_if_present(node.requeues):
        with contextlib.suppress(FileNotFoundError):
            if time.time() - os.path.getmtime(f"{node.requeues}/{name}") > _FORGET_AFTER:
                os.unlink(f"{node.requeues}/{name}")
    path = f"{node.requeues}/{task}"
    count = len(read_if_present(path, 1 << 16)) + 1
    write_atomically(path, b"." * (count if count <= most else 0))  # Cleared from error, it starts afresh.
    return count
