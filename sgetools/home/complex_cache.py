"""`state/complexes` and `state/queues`: copies of `qconf -sc` and `-sq`, so that nothing asks qmaster per job."""

from __future__ import annotations

import contextlib
import os
import re
import time
from typing import TYPE_CHECKING

from sgetools.errors import SgetoolsError
from sgetools.gridengine.attributes import highest_limits, parse_queues
from sgetools.gridengine.complexes import Complexes, parse_complexes
from sgetools.home.places import Home
from sgetools.system.files import read_if_present, write_atomically
from sgetools.system.text import decode, encode

if TYPE_CHECKING:
    from sgetools.gridengine.cell import Cell


def read_cached(home: Home) -> tuple[Complexes, float]:
    """Return the complexes and their age in seconds. Without a readable copy: none, and infinitely old."""
    try:
        with open(home.complexes, "rb") as file:
            return parse_complexes(decode(file.read())), abs(time.time() - os.fstat(file.fileno()).st_mtime)
    except (OSError, SgetoolsError):
        return Complexes(()), float("inf")


def current_complexes(home: Home, cell: Cell, max_age: float, *, save: bool = True) -> tuple[Complexes, float]:
    """Return the complexes and their age, asking qmaster if the copy is older than `max_age`."""
    complexes, age = read_cached(home)
    if age < max_age:
        return complexes, age
    both = cell.run("qconf", "-sc", "-sq", "*", timeout=10, check=False)  # A cell may have no queue.
    text, *queues = re.split(r"(?m)^(?=qname +\S+ *$)", both)
    complexes = parse_complexes(text)
    if save:
        with contextlib.suppress(OSError):  # A full disk is no reason to go without them.
            write_atomically(home.complexes, encode(text))
            write_atomically(home.queues, encode("".join(queues)))
    return complexes, 0


def read_cached_queue_limits(home: Home) -> dict[str, dict[str, float]]:
    """Return each cluster queue's finite limits, or nothing without a readable copy."""
    try:
        queues = parse_queues(decode(read_if_present(home.queues, 16 << 20)))
        return {name: highest_limits(queue) for name, queue in queues.items()}
    except SgetoolsError:
        return {}
