"""Which job reran which. Users cannot write to the record store, so each has these in their own home.

`~/.local/state/sgetools/<cell>/reruns/<job>` has a JSON line for each rerun that the job is the old or the new side of.
"""

from __future__ import annotations

import contextlib
import json
import os
import pwd
import zlib
from typing import NamedTuple

from sgetools.errors import SgetoolsError
from sgetools.gridengine.cell import Cell
from sgetools.gridengine.ranges import parse_ranges
from sgetools.system.files import read_if_present
from sgetools.system.text import encode
from sgetools.system.typed_json import restored

CONTEXT_KEY = "rerun_of"
"""Marks a rerun in its job context, where everyone can see it."""
_MAX_BYTES, _MOST_TASKS = 64 << 20, 1 << 22


class Rerun(NamedTuple):
    job_id: int
    rerun_of: int
    time: int
    tasks: str
    """As ranges. A job that is no array has task 1."""
    script: str = ""
    """The old job's path, where the new one was submitted from the kept copy."""
    at_once: int = 0
    """How many tasks are released at a time, where the scheduler cannot be left to count them."""

    @property
    def task_numbers(self) -> frozenset[int]:
        return frozenset(number for tasks in parse_ranges(self.tasks) for number in tasks)


class UserState:
    """What sgetools remembers for one user of one cell. No variable moves it, so every shell finds the same."""

    def __init__(self, cell: Cell, user: str) -> None:
        try:
            home = pwd.getpwnam(user).pw_dir
        except KeyError:
            home = "/nonexistent"
        path = f"{home}/.local/state/sgetools/{cell.name}-{zlib.crc32(encode(os.path.realpath(cell.root))):08x}"
        self.reruns = f"{path}/reruns"
        self.throttled = f"{path}/throttled"
        self.missing = f"{path}/missing"

    def read_reruns(self, job_id: int) -> bytes:
        return read_if_present(f"{self.reruns}/{job_id}", _MAX_BYTES)

    def add_rerun(self, rerun: Rerun) -> None:
        # The old job's file last, since that is what takes its tasks.
        for job_id in (rerun.job_id, rerun.rerun_of):
            with open(f"{self.reruns}/{job_id}", "a") as file:
                file.write(f"\n{json.dumps(rerun._asdict())}\n")


def parse_reruns(data: bytes) -> list[Rerun]:
    """Return the reruns, oldest first. A damaged line is passed over."""
    reruns = []
    for line in filter(None, data.splitlines()):
        with contextlib.suppress(ValueError, TypeError, AttributeError, RecursionError, SgetoolsError):
            rerun = restored(Rerun, json.loads(line))
            if sum(map(len, parse_ranges(rerun.tasks))) <= _MOST_TASKS:
                reruns.append(rerun)
    return reruns
