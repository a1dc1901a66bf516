"""A queue's run-time limits, which no file on the host states.

qmaster is asked only after a run-time kill that the job's own request does not explain, and the answer is kept.
"""

from __future__ import annotations

import os
import time

from sgetools.diagnosis.evidence import AttemptSetup, Limit
from sgetools.errors import SgetoolsError
from sgetools.gridengine import qconf
from sgetools.gridengine.values import parse_number
from sgetools.home.installation import read_installation
from sgetools.home.places import Home, NodeState
from sgetools.system.children import Errand
from sgetools.system.files import read_if_present, write_atomically
from sgetools.system.locks import locked
from sgetools.system.privileges import Account

_NAMES = ("h_rt", "s_rt")
_KEEP_IF_FITTING, _KEEP_OTHERWISE = 3600, 10
_TIMEOUT = 3


def with_queue_limits(attempt: AttemptSetup, ran: float, home: Home, node: NodeState) -> AttemptSetup:
    """Return the attempt with its queue's `h_rt` and `s_rt` among its limits.

    `ran` is how long the job ran before it was stopped.
    """
    try:
        os.makedirs(node.queue_limits, exist_ok=True)
        with locked(f"{node.queue_limits}/.lock"):  # An array's tasks are killed together, and one asks for all.
            values = _current_values(attempt, ran, home, node)
    except (OSError, SgetoolsError):
        return attempt
    limits = dict(attempt.limits)
    for name, value in zip(_NAMES, values):
        # Where the job's own request is unknown, the queue's limit counts only if the job got that far.
        if value < (limits[name].value if name in limits else ran + 3):
            limits[name] = Limit(value, "queue")
    return attempt._replace(limits=limits)


def _current_values(attempt: AttemptSetup, ran: float, home: Home, node: NodeState) -> list[float]:
    path = f"{node.queue_limits}/{attempt.queue}"
    keep = _KEEP_IF_FITTING if any(abs(ran - value) <= 3 for value in _read(path)) else _KEEP_OTHERWISE
    if not os.path.exists(path) or abs(time.time() - os.path.getmtime(path)) > keep:
        write_atomically(path, b"")  # So that a qmaster that is away is not waited for by every job.
        asking = Errand(lambda: _ask(home, attempt), Account.owning(node.execd_spool))  # The home may hang.
        write_atomically(path, asking.result(_TIMEOUT + 1))
    return _read(path)


def _ask(home: Home, attempt: AttemptSetup) -> bytes:
    queue = qconf.queue(read_installation(home).cell, f"{attempt.queue}@{attempt.host}", _TIMEOUT)
    return " ".join(queue[name] for name in _NAMES).encode()


def _read(path: str) -> list[float]:
    return [parse_number(word) for word in read_if_present(path, 200).decode().split()]
