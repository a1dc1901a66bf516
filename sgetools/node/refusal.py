"""Not letting a job start: back to the queue a bounded number of times, then into error. The queue stays up."""

from __future__ import annotations

import contextlib
import os
import time

from sgetools.gridengine.failures import AFTER_JOB
from sgetools.gridengine.spool import JobSpool
from sgetools.gridengine.task_key import TaskKey
from sgetools.home.places import NodeState
from sgetools.node.suspects import Suspect
from sgetools.system.children import Errand
from sgetools.system.files import list_if_present, read_if_present, write_atomically
from sgetools.system.privileges import Account, acting_as
from sgetools.system.text import encode, printable

REQUEUE_STATUS, ERROR_STATUS = 99, 100
_FORGET_AFTER = 86400
_CLIENT_WAIT = 5


class Refusal(Exception):
    def __init__(self, reason: str, *, requeue: bool, suspect: Suspect | None = None) -> None:
        """`requeue` if another try, or another host, might do better. `suspect` if this host may be at fault."""
        super().__init__(reason)
        self.requeue, self.suspect = requeue, suspect


def decide(refusal: Refusal, node: NodeState, spool: JobSpool, most: int) -> tuple[int, str]:
    """Return the hook's exit status, and the words for the user. Each host counts for itself."""
    if refusal.requeue:
        with contextlib.suppress(OSError):  # What cannot be counted cannot be bounded.
            if (count := _count(node, spool.task, most)) <= most:
                return (
                    REQUEUE_STATUS,
                    f"{refusal}; it goes back to the queue ({count} of at most {most} times on this host)",
                )
    words = f"{refusal}; it is held in error until `qmod -cj {spool.job_id}`, or removed if it came through DRMAA"
    _append(spool, "error", f"sgetools: {refusal}")  # `qstat -j` and the engine's mail give its first line.
    return ERROR_STATUS, words


def turn_away(refusal: Refusal, spool: JobSpool, owner: str) -> bool:
    """Tell the person at a qrsh or qlogin why it does not start, and have the job removed. Return whether that worked.

    Sent back, the job would be removed in silence, or leave its client waiting for ever. The code in `exit_status` is
    one that puts nothing in error, and with any code there the shepherd starts neither the job nor an epilog.
    """
    if not spool.config("qrsh_control_port"):
        return False
    from sgetools.gridengine.qrsh_client import dismiss_client

    text = printable(f"sgetools: job {spool.job_id} was not started: {refusal}.")
    try:
        Errand(lambda: dismiss_client(spool, text), Account.named(owner)).result(_CLIENT_WAIT)
    except (OSError, KeyError):
        return False
    return _append(spool, "exit_status", str(AFTER_JOB))


def _append(spool: JobSpool, name: str, line: str) -> bool:
    """Add a line to one of the shepherd's files that belong to the job's owner. Return whether that worked."""
    path = f"{spool.path}/{name}"
    try:
        with acting_as(Account.owning(path)), open(path, "ab") as file:
            file.write(encode(f"{printable(line)}\n"))
    except OSError:
        return False
    return True


def _count(node: NodeState, task: TaskKey, most: int) -> int:
    os.makedirs(node.requeues, exist_ok=True)
    for name in list_if_present(node.requeues):
        with contextlib.suppress(OSError):
            if time.time() - os.path.getmtime(f"{node.requeues}/{name}") > _FORGET_AFTER:
                os.unlink(f"{node.requeues}/{name}")
    path = f"{node.requeues}/{task}"
    count = len(read_if_present(path, 1 << 16)) + 1
    write_atomically(path, b"." * (count if count <= most else 0))  # Cleared from error, it starts afresh.
    return count
