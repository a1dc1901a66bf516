"""The scheduler's `schedule` file, which it writes under `MONITOR=1` and never shortens."""

from __future__ import annotations

import math
import os
import re
import time
from collections.abc import Iterable
from typing import NamedTuple

from sgetools.gridengine.values import epoch_seconds
from sgetools.system.files import read_tail
from sgetools.system.text import decode

_FIRST_LOOK, _LAST_LOOK = 1 << 16, 1 << 26
_BETWEEN_RUNS, _ONE_RUN, _STALE_AFTER = b"::::::::\n", 8 << 20, 600


class Debit(NamedTuple):
    start: float
    level: str
    """G for the cell, H for a host, Q for a queue instance, P for a parallel environment."""
    where: str
    resource: str
    amount: float


def latest_debits(path: str, job_id: int, task_number: int) -> list[Debit]:
    """The task's lines in the last scheduler run that has it starting or running. Reads from the end, up to 64 MiB."""
    prefixes = tuple(f"\n{job_id}:{task_number}:{state}:".encode() for state in ("STARTING", "RUNNING"))
    with open(path, "rb") as file:
        size, length = os.fstat(file.fileno()).st_size, _FIRST_LOOK
        while True:
            tail = os.pread(file.fileno(), length, max(0, size - length))
            prefix = max(prefixes, key=tail.rfind)
            block = _last_block(tail, prefix)
            if (block and not tail.partition(b"\n")[2].startswith(block[0])) or length >= min(size, _LAST_LOOK):
                return _summed(filter(None, map(_parse, block)))
            length *= 8


def reserved_starts(path: str) -> dict[int, float]:
    """Return the earliest start that the scheduler's last whole run has planned for each job."""
    try:
        is_current = time.time() - os.path.getmtime(path) < _STALE_AFTER
        runs = read_tail(path, _ONE_RUN).split(_BETWEEN_RUNS) if is_current else []
    except OSError:
        return {}
    starts: dict[int, float] = {}
    # One engine writes the separator before a run, and the other after it.
    for job, start in re.findall(rb"(?m)^(\d{1,10}):\d+:RESERVING:(\d{1,19}):", b"".join(runs[-2:])):
        starts[int(job)] = min(epoch_seconds(int(start)), starts.get(int(job), math.inf))
    return {job: start for job, start in starts.items() if time.time() - _STALE_AFTER < start < 2**32 - 10**8}


def _summed(debits: Iterable[Debit]) -> list[Debit]:
    """Master and slave requests have a line each."""
    totals: dict[Debit, float] = {}
    for debit in debits:
        place = debit._replace(amount=0)
        totals[place] = totals.get(place, 0) + debit.amount
    return [place._replace(amount=amount) for place, amount in totals.items()]


def _last_block(tail: bytes, prefix: bytes) -> list[bytes]:
    lines, at = [], tail.rfind(prefix)
    while at >= 0 and tail.startswith(prefix, at):
        lines.append(tail[at + 1 : tail.find(b"\n", at + 1)])
        at = tail.rfind(b"\n", 0, at)
    return lines[::-1]


def _parse(line: bytes) -> Debit | None:
    try:
        _, _, _, start, _, level, where, resource, amount = decode(line).split(":")
        return Debit(epoch_seconds(int(start)), level, where, resource, float(amount))
    except ValueError:
        return None
