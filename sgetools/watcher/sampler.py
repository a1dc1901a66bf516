"""Measuring jobs' processes. They are found by the job's supplementary group, which a daemonised child keeps."""

from __future__ import annotations

import os
import time
from collections.abc import Collection
from typing import NamedTuple

import psutil

from sgetools.gridengine.spool import SHEPHERD
from sgetools.system.privileges import ROOT, acting_as
from sgetools.system.processes import groups_of
from sgetools.watcher.jobs import ProcessSample, TrackedJob

# The shepherd's child takes the job's group a moment after it is born.
_SETTLED_AFTER = 10
# A pid can be another process's by the next sample, so each is looked up afresh once in this many.
_TURNS = 17


class _Known(NamedTuple):
    process: psutil.Process
    groups: list[int]
    session: int


class Sampler:
    def __init__(self) -> None:
        self._known: dict[int, _Known] = {}
        self._turn = 0

    def sample(self, jobs: Collection[TrackedJob]) -> None:
        found: dict[int, list[ProcessSample]] = {id(job): [] for job in jobs}
        by_group = {job.attempt.group: found[id(job)] for job in jobs if job.attempt.group}
        # An execd that is not root gives out no groups.
        by_session = {job.attempt.job_pid: found[id(job)] for job in jobs if job.attempt.job_pid}
        now, before, self._known = time.time(), self._known, {}
        self._turn = (self._turn + 1) % _TURNS
        with acting_as(ROOT):
            for pid in psutil.pids() if jobs else ():
                try:
                    known = before.get(pid) or _Known(psutil.Process(pid), groups_of(pid), os.getsid(pid))
                    owner = next((by_group[g] for g in known.groups if g in by_group), by_session.get(known.session))
                    if owner is not None and (sample := _measure(known.process)):
                        owner.append(sample)
                    is_settled = pid in before or now - known.process.create_time() > _SETTLED_AFTER
                    if is_settled and pid % _TURNS != self._turn:
                        self._known[pid] = known
                except (psutil.Error, OSError):  # It ended while we looked.
                    continue
        for job in jobs:
            job.add_sample(found[id(job)], now)


def _measure(process: psutil.Process) -> ProcessSample | None:
    with process.oneshot():
        memory, times, state = process.memory_info(), process.cpu_times(), process.status()
        name = process.name()
        if state == psutil.STATUS_ZOMBIE or name == SHEPHERD:  # Its child has yet to become the job.
            return None
        cpu = round(times.user + times.system + times.children_user + times.children_system, 2)
        if name.isdecimal():  # A spooled script goes by its job's number.
            name = os.path.basename(process.exe())
        # psutil completes a long name from the command line, which is not ours to publish.
        return ProcessSample(process.pid, os.getpgid(process.pid), name[:15], state, memory.vms, memory.rss, cpu)
