"""What the watcher knows of one attempt while it runs."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from sgetools.diagnosis.evidence import AttemptSetup, Peaks
from sgetools.gridengine.execd_log import ExecdEvent

MAX_SERIES = 40
_MAX_PIDS = 256


class ProcessSample(NamedTuple):
    pid: int
    group: int
    """The process group."""
    name: str
    state: str
    vmem: int
    rss: int
    cpu: float


@dataclass
class TrackedJob:
    attempt: AttemptSetup
    peaks: Peaks = Peaks()
    events: list[ExecdEvent] = field(default_factory=list)
    processes: list[ProcessSample] = field(default_factory=list)
    is_judged: bool = False

    def add_event(self, event: ExecdEvent) -> None:
        """execd repeats a limit line every second. The first and the latest of each kind are enough."""
        alike = [old for old in self.events if (old.kind, old.limit) == (event.kind, event.limit)]
        if len(alike) > 1:
            self.events.remove(alike[-1])
        self.events.append(event)

    def add_sample(self, processes: list[ProcessSample], now: float) -> None:
        self.processes = processes
        if not processes:
            return
        old = self.peaks
        vmem, rss = sum(process.vmem for process in processes), sum(process.rss for process in processes)
        age = max(0, int(now - self.attempt.dispatched / 1000))
        self.peaks = Peaks(
            vmem=max(old.vmem, vmem),
            rss=max(old.rss, rss),
            cpu=max(old.cpu, sum(process.cpu for process in processes)),
            largest_process=max(processes, key=lambda p: p.rss).name if rss >= old.rss else old.largest_process,
            pids=tuple(dict.fromkeys([*(process.pid for process in processes), *old.pids]))[
                : _MAX_PIDS + len(processes)
            ],
            series=_extended(old.series, (age, vmem, rss)),
        )


_Point = tuple[int, int, int]


def _extended(series: tuple[_Point, ...], point: _Point) -> tuple[_Point, ...]:
    """One point for each stretch of time, with its peak. The stretches double whenever there are too many."""
    width = 1 << (point[0] // MAX_SERIES).bit_length()
    settled = len(series) - 1 if 0 < len(series) < MAX_SERIES else 0
    points = list(series[:settled])
    for at, vmem, rss in (*series[settled:], point):
        if points and points[-1][0] // width >= at // width:
            _, old_vmem, old_rss = points.pop()
            vmem, rss = max(vmem, old_vmem), max(rss, old_rss)
        points.append((at, vmem, rss))
    return tuple(points[-MAX_SERIES:])
