"""The inner loop of a replay: counting each job in accounting once, with those that were submitted alike."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from sgetools.gridengine.accounting import Entry, is_comment, parse_entry
from sgetools.system.text import encode

_NO_MEMORY = (b"0.000000", b"0")
_FINAL = (b"0", b"37", b"100")


class Use(NamedTuple):
    """Of a job that succeeded, or the most of any task of it that did."""

    rt: float = math.inf
    cpu: float = math.inf
    vmem: float = math.inf
    rss: float = math.inf


class Alike:
    """Jobs of one owner, with the same requests and slots, that ran in one queue."""

    __slots__ = ("first", "tasks", "jobs", "ceilings", "watches_all", "watch")

    def __init__(self, first: Entry, tasks: int) -> None:
        self.first, self.tasks, self.jobs = first, tasks, 0
        self.ceilings: Use | None = None
        self.watches_all = False
        self.watch: Callable[[int, Use | None], object] = lambda job_id, use: None
        """Called for each job that went past a ceiling, or with `watches_all` for every job."""


class PastJobs:
    def __init__(self, meet: Callable[[Alike], object], *, by_name: bool, moments: Sequence[float]) -> None:
        """`meet` is called with each new kind. Jobs that were submitted on either side of a moment are not alike."""
        self._meet, self._by_name, self._moments = meet, by_name, moments
        self._kinds: dict[object, Alike] = {}
        self._by_fields: dict[object, Alike] = {}
        self._arrays: dict[object, _Array] = {}
        self._sent_back: dict[int, Entry] = {}
        self.damaged = 0

    def read(self, blocks: Iterable[bytes], since: float, until: float) -> list[Alike]:
        """A job counts if it, or a task of it, ended in that time."""
        for block in blocks:
            for line in self._count_known(block, since, min(until, 1e10)):
                if not (entry := parse_entry(line)):
                    self.damaged += not is_comment(line)
                elif not entry.pe_task and since <= (entry.time or since) < until:
                    self._take(entry, line)
        for entry in self._sent_back.values():
            self._count(entry, 0, None)
        for array in self._arrays.values():
            self._count(array.first, array.tasks, array.use)
        return list(self._kinds.values())

    def _count_known(self, block: bytes, since: float, until: float) -> Iterable[bytes]:
        """Count the plain records of kinds and arrays that have been met, and return the other lines one by one."""
        kinds, arrays, sent_back, is_plain = self._by_fields, self._arrays, self._sent_back, self._is_plain
        for line in block.split(b"\n"):
            f = line.split(b":")
            if len(f) != 45 or f[11] not in _FINAL or f[41] != b"NONE" or f[16] in _NO_MEMORY or line[0] == 35:
                yield line
                continue
            try:
                if not since <= int(f[10]) < until:
                    yield line
                elif f[35] != b"0":
                    arrays[int(f[5]), f[3], f[4]].add(_use_in(f))
                else:
                    alike = kinds[(f[3], f[2], f[31], f[32], f[39], f[0], f[34]) if is_plain else self._key(f)]
                    if sent_back:
                        sent_back.pop(int(f[5]), None)
                    if most := alike.ceilings:
                        rt, cpu, vmem, rss = most
                        if (
                            alike.watches_all
                            or float(f[13]) > rt
                            or float(f[42]) > vmem
                            or float(f[36]) > cpu
                            or float(f[16]) * 1024 > rss
                        ):
                            alike.watch(int(f[5]), _use_in(f))
                    alike.jobs += 1
            except (KeyError, ValueError):
                yield line

    @property
    def _is_plain(self) -> bool:
        return not (self._by_name or self._moments)

    def _key(self, f: list[bytes]) -> object:
        key = f[3], f[2], f[31], f[32], f[39], f[0], f[34]
        return key if self._is_plain else (key, self._by_name and f[4], bisect_right(self._moments, int(f[8])))

    def _take(self, entry: Entry, line: bytes) -> None:
        use = Use(entry.wallclock, entry.cpu, entry.max_vmem, entry.max_rss) if entry.succeeded else None
        if entry.task_id:
            array = self._arrays.setdefault((entry.job_id, encode(entry.owner), encode(entry.name)), _Array(entry))
            array.first = array.first if array.first.submission_time else entry
            if not entry.requeued:
                array.add(use)
        elif not entry.requeued:
            self._sent_back.pop(entry.job_id, None)
            alike = self._count(entry, 0, use)
            if len(f := line.split(b":")) == 45 and not line.startswith(b"{"):
                self._by_fields[self._key(f)] = alike
        elif entry.time:  # It counts only if no later attempt follows.
            self._sent_back[entry.job_id] = entry

    def _count(self, entry: Entry, tasks: int, use: Use | None) -> Alike:
        who = entry.owner, entry.group, entry.project, entry.department, self._by_name and entry.name
        key = who, entry.category, entry.queue, entry.slots, tasks, bisect_right(self._moments, entry.submission_time)
        if not (alike := self._kinds.get(key)):
            self._meet(alike := self._kinds.setdefault(key, Alike(entry, tasks)))
        alike.jobs += 1
        if alike.ceilings:
            alike.watch(entry.job_id, use)
        return alike


class _Array:
    __slots__ = ("first", "tasks", "use")

    def __init__(self, first: Entry) -> None:
        self.first, self.tasks = first, 0
        self.use: Use | None = None

    def add(self, use: Use | None) -> None:
        self.tasks += 1
        self.use = Use(*map(max, use, self.use)) if use and self.use else use or self.use


def _use_in(f: list[bytes]) -> Use | None:
    return Use(float(f[13]), float(f[36]), float(f[42]), float(f[16]) * 1024) if f[11] == f[12] == b"0" else None
