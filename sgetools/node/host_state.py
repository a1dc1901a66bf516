"""What the load sensor has found of this host, from its files in the host's own state."""

from __future__ import annotations

import time

from sgetools.home.places import NodeState
from sgetools.system.files import read_if_present
from sgetools.system.text import decode, printable

# A job that was dispatched just before the scheduler knew may take this long to arrive.
_ON_ITS_WAY = 10


def own_fault(node: NodeState, states: tuple[str, ...] = ("out", "sick")) -> str:
    """Return why the host is in one of these states, or nothing."""
    state = decode(read_if_present(f"{node.health}/state", 1 << 12))
    return printable(state.partition(": ")[2].strip()) if state.startswith(states) else ""


def fault_unknown_to_the_scheduler(node: NodeState) -> str:
    """Return why the host is out, for as long as the scheduler may send jobs in ignorance of that."""
    if not (fault := own_fault(node, ("out",))):
        return ""
    try:
        return fault if time.time() - node.modified(f"{node.health}/known") < _ON_ITS_WAY else ""
    except OSError:
        return fault


def sent_back_for(fault: str) -> str:
    """Return the words for a job that a fault of its host has kept from starting."""
    return f"{fault}; the host is at fault, so it goes back to the queue"
