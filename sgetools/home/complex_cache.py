"""`state/complexes`: a copy of `qconf -sc`, so that nothing has to ask qmaster for it per job."""

from __future__ import annotations

import contextlib
import os
import time

from sgetools.errors import SgetoolsError
from sgetools.gridengine.cell import Cell
from sgetools.gridengine.complexes import Complexes, parse_complexes
from sgetools.home.places import Home
from sgetools.system.files import write_atomically
from sgetools.system.text import decode, encode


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
    text = cell.run("qconf", "-sc", timeout=10)
    complexes = parse_complexes(text)
    if save:
        with contextlib.suppress(OSError):  # A full disk is no reason to go without them.
            write_atomically(home.complexes, encode(text))
    return complexes, 0
