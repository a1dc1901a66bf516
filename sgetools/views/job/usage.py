"""What a job uses against what it asked for, and advice where the two are far apart."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sgetools.gridengine.accounting import Entry
from sgetools.gridengine.complexes import Complexes
from sgetools.gridengine.values import format_bytes, format_duration
from sgetools.gridengine.xml import number

# The first of these that a job requests is its request for memory.
_VIRTUAL, _RESIDENT = ("h_vmem", "s_vmem", "virtual_free", "h_data"), ("h_rss", "m_mem_free", "mem_free")
# Before this, a job that is still starting up would look wasteful.
_JUDGE_RUNNING_AFTER, _JUDGE_FINISHED_AFTER = 300, 5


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
    memory = next((name for name in (*_VIRTUAL, *_RESIDENT) if number(requests.get(name))), None)
    entry = complexes.get(memory) if memory else None
    allowed = number(requests[memory]) * (1 if entry and entry.consumable == "JOB" else slots) if memory else None
    clock = next((name for name in ("h_rt", "s_rt") if number(requests.get(name))), None)
    return [
        Bar("time", "seconds", used.wallclock, number(requests[clock]) if clock else None, clock),
        Bar("cpu", "seconds", round(used.cpu, 2), used.wallclock * slots or None, "slots"),
        Bar("memory", "bytes", (used.rss if memory in _RESIDENT else used.vmem) or used.rss, allowed, memory),
    ]


def waste(bars: Sequence[Bar], slots: int, *, is_running: bool) -> list[str]:
    clock, cpu, memory = bars
    if clock.used < (_JUDGE_RUNNING_AFTER if is_running else _JUDGE_FINISHED_AFTER):
        return []
    advice = []
    busy = cpu.used / clock.used
    if slots > 1 and busy < slots / 2:
        advice.append(
            f"It keeps {busy:.1f} of its {slots} cores busy. {max(1, math.ceil(busy))} would do, and start sooner."
        )
    elif busy > 1.5 * slots:
        advice.append(
            f"It keeps {busy:.1f} cores busy but has {slots}. Ask for {math.ceil(busy)} slots, or use fewer threads."
        )
    if memory.available and memory.used and memory.available >= max(4 * memory.used, 1 << 30):
        enough = format_bytes(math.ceil(1.5 * memory.used / slots / (100 << 20)) * (100 << 20))
        times = f"{memory.available / memory.used:.0f} times"
        advice.append(f"It asks for {times} the memory that it needs. -l {memory.request}={enough} would do.")
    if not is_running and clock.available and clock.available >= max(10 * clock.used, 3600):
        enough = format_duration(math.ceil(2 * clock.used / 600) * 600)
        advice.append(
            f"It took a small part of the time that it asked for. With -l {clock.request}={enough} it fits more gaps."
        )
    return advice
