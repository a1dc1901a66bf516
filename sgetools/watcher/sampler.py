"""Measuring jobs' processes. They are found by the job's supplementary group, which a daemonised child keeps.

One read of `/proc/PID/stat` has every figure, for which psutil reads several files.
"""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Collection
from typing import NamedTuple

from sgetools.gridengine.spool import SHEPHERD
from sgetools.system.privileges import ROOT, acting_as
from sgetools.system.processes import groups_of
from sgetools.system.text import decode
from sgetools.watcher.jobs import ProcessSample, TrackedJob

# The shepherd's child takes the job's group a moment after it is born.
_SETTLED_AFTER = 10
# A pid can be another process's by the next sample, so each is looked at afresh once in this many.
_TURNS = 17
_TICKS, _PAGE = os.sysconf("SC_CLK_TCK"), os.sysconf("SC_PAGE_SIZE")
_STATES = {"R": "running", "S": "sleeping", "D": "disk-sleep", "T": "stopped", "t": "tracing-stop", "I": "idle"}


class _Stat(NamedTuple):
    sample: ProcessSample
    session: int
    born: int
    """Clock ticks after boot. With the pid it names one process for good."""


class Sampler:
    def __init__(self) -> None:
        self._groups: dict[tuple[int, int], list[int]] = {}
        self._strangers: set[int] = set()
        """Settled processes of no job. Most of a large host's are, as kernel threads."""
        self._turn = 0

    def sample(self, jobs: Collection[TrackedJob]) -> None:
        found: dict[int, list[ProcessSample]] = {id(job): [] for job in jobs}
        by_group = {job.attempt.group: found[id(job)] for job in jobs if job.attempt.group}
        # An execd that is not root gives out no groups.
        by_session = {job.attempt.job_pid: found[id(job)] for job in jobs if job.attempt.job_pid}
        now, before, self._groups = time.time(), self._groups, {}
        settled = (time.clock_gettime(time.CLOCK_BOOTTIME) - _SETTLED_AFTER) * _TICKS
        pids = set(map(int, filter(str.isdigit, os.listdir("/proc")))) if jobs else set()
        self._turn = (self._turn + 1) % _TURNS
        self._strangers = {pid for pid in self._strangers & pids if pid % _TURNS != self._turn}
        with acting_as(ROOT):
            for pid in sorted(pids - self._strangers):
                with contextlib.suppress(OSError, IndexError):  # It ended while we looked.
                    sample, session, born = _read_stat(pid)
                    groups = before[pid, born] if (pid, born) in before else groups_of(pid)
                    own = next((by_group[group] for group in groups if group in by_group), by_session.get(session))
                    if born < settled and own is None:
                        self._strangers.add(pid)
                    elif born < settled:
                        self._groups[pid, born] = groups
                    # A zombie has no state here, and a shepherd's child has yet to become the job.
                    if own is not None and sample.state and sample.name != SHEPHERD:
                        own.append(_named(sample))
        for job in jobs:
            job.add_sample(found[id(job)], now)


def _read_stat(pid: int) -> _Stat:
    with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
        name, _, rest = file.read(4096).partition(b"(")[2].rpartition(b")")
    fields = rest.split(None, 22)
    state, cpu = _STATES.get(fields[0].decode(), ""), round(sum(map(int, fields[11:15])) / _TICKS, 2)
    sample = ProcessSample(pid, int(fields[2]), decode(name), state, int(fields[20]), int(fields[21]) * _PAGE, cpu)
    return _Stat(sample, int(fields[3]), int(fields[19]))


def _named(sample: ProcessSample) -> ProcessSample:
    """A spooled script goes by its job's number, so it gets its interpreter's name."""
    if not sample.name.isdecimal():
        return sample
    return sample._replace(name=os.path.basename(os.readlink(f"/proc/{sample.pid}/exe"))[:15])
