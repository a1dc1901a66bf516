"""What a job uses against what it asked for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sgetools.diagnosis.peaks import highest
from sgetools.gridengine.accounting import Entry
from sgetools.gridengine.complexes import Complexes
from sgetools.gridengine.xml import number

# The first of these that a job requests is its request for memory.
_VIRTUAL, RESIDENT = ("h_vmem", "s_vmem", "virtual_free", "h_data"), ("h_rss", "m_mem_free", "mem_free")


class Used(NamedTuple):
    """What one attempt used, on all of its hosts."""

    wallclock: float
    cpu: float
    vmem: float
    rss: float


class Bar(NamedTuple):
    what: str
    unit: str
    used: float
    available: float | None
    request: str | None
    """The resource that `available` comes from."""


def used_by(entry: Entry, parallel_entries: Sequence[Entry]) -> Used:
    """Return what an attempt used, with its parallel tasks, which have entries of their own."""
    parts = [entry, *(task for task in parallel_entries if entry.start_time - 1 <= task.start_time <= entry.end_time)]
    vmem, rss = (
        _peak_together([(p.start_time, p.end_time, getattr(p, key)) for p in parts]) for key in ("max_vmem", "max_rss")
    )
    return Used(entry.wallclock, sum(part.cpu for part in parts), vmem, rss)


def _peak_together(spans: list[tuple[float, float, float]]) -> float:
    changes = sorted(change for start, end, size in spans for change in ((start, size), (max(end, start + 0.5), -size)))
    peak = level = 0.0
    for _, change in changes:
        level += change
        peak = max(peak, level)
    return peak


def bars(used: Used, requests: Mapping[str, str], slots: int, complexes: Complexes) -> list[Bar]:
    memory = next((name for name in (*_VIRTUAL, *RESIDENT) if number(requests.get(name))), None)
    entry = complexes.get(memory) if memory else None
    allowed = number(requests[memory]) * (1 if entry and entry.consumable == "JOB" else slots) if memory else None
    clock = next((name for name in ("h_rt", "s_rt") if number(requests.get(name))), None)
    return [
        Bar("time", "seconds", used.wallclock, number(requests[clock]) if clock else None, clock),
        Bar("cpu", "seconds", round(used.cpu, 2), used.wallclock * slots or None, "slots"),
        Bar("memory", "bytes", used.rss if memory in RESIDENT else highest(used.vmem, used.rss), allowed, memory),
    ]
