"""Advice for a job that used far less than it asked for. A job that follows all of it must still work."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence

from sgetools.diagnosis.enough import MEMORY_MARGIN, TIME_MARGIN, enough_memory, enough_time, with_its_soft_limit
from sgetools.diagnosis.peaks import SMALLEST_TELLING
from sgetools.gridengine.complexes import Complexes
from sgetools.gridengine.limits import LIMITS, PER_SLOT_LIMITS, format_requests
from sgetools.gridengine.values import format_plain
from sgetools.gridengine.xml import number
from sgetools.history.use import MEMORY, RESIDENT, Used
from sgetools.views.job.usage import Bar

# Before this, a job that is still starting up would look wasteful.
_JUDGE_RUNNING_AFTER, _JUDGE_FINISHED_AFTER = 300, 5

Allows = Callable[[int, Mapping[str, float]], bool]
"""Whether the cell would run the job with these slots and these changed requests."""


def format_changes(requests: Mapping[str, float], complexes: Complexes) -> str:
    """Return requests of any type as the argument of `qsub -l`."""
    has_unit = {name: name in MEMORY or complexes.type_of(name) in ("MEMORY", "TIME") for name in requests}
    return ",".join(format_requests({n: a}) if has_unit[n] else f"{n}={format_plain(a)}" for n, a in requests.items())


class Waste:
    def __init__(
        self, used: Used, bars: Sequence[Bar], requests: Mapping[str, str], slots: int, pe: str, complexes: Complexes
    ) -> None:
        self._used, self._slots, self._pe, self._complexes = used, slots, pe, complexes
        self._clock, _, self._memory = bars
        defaults = {entry.name: entry.default for entry in complexes.consumables if entry.name != "slots"}
        self.requests = {name: number(text) for name, text in (defaults | dict(requests)).items() if number(text)}

    def of_a_running_job(self) -> list[str]:
        """Return only what it does so far, since it may yet need more."""
        return [self._busy] if self._used.wallclock >= _JUDGE_RUNNING_AFTER and self._busy else []

    def of_a_finished_job(self, allows: Allows, *, is_on_one_host: bool) -> list[str]:
        if self._used.wallclock < _JUDGE_FINISHED_AFTER:
            return []
        cores = math.ceil(self._used.cpu / self._used.wallclock) or 1
        fewer = cores if self._busy and cores < self._slots and is_on_one_host and self._pe else self._slots
        # The first of these that the cell allows: fewer slots or not, less memory or not, less time or not.
        for slots in dict.fromkeys((fewer, self._slots)):
            memory = self._less_memory(slots) if is_on_one_host else {}
            for parts in ((memory, self._less_time(slots)), (memory, {}), ({}, self._less_time(slots)), ({}, {})):
                changes = self.for_fewer_slots(slots) | parts[0] | parts[1]
                if (changes or slots != self._slots) and allows(slots, self._limits_needed(slots) | changes):
                    return self._sentences(slots, changes, *parts)
        return [self._busy] if self._busy else []

    @property
    def _busy(self) -> str:
        busy, slots = self._used.cpu / self._used.wallclock, self._slots
        if slots > 1 and busy < slots / 2:
            return f"It keeps {busy:.1f} of its {slots} cores busy."
        if busy > 1.5 * slots:
            return f"It keeps {busy:.1f} cores busy but has {slots}. Use no more threads than $NSLOTS."
        return ""

    def _sentences(
        self, slots: int, changes: dict[str, float], memory: dict[str, float], time: dict[str, float]
    ) -> list[str]:
        advice = [self._busy] if self._busy else []
        if slots != self._slots:
            options = f"-pe {self._pe} {slots}" + f" -l {format_changes(changes, self._complexes)}" * bool(changes)
            advice = [f"{self._busy} {slots} would do, and start sooner: {options}"]
        if memory:
            times = (self._memory.available or 0) / self._memory.used
            options = f"-l {format_changes(memory, self._complexes)}"
            advice.append(f"It asks for {times:.0f} times the memory that it needs. {options} would do.")
        if time:
            options = f"-l {format_changes(time, self._complexes)}"
            advice.append(f"It took a small part of the time that it asked for. With {options} it fits more gaps.")
        return advice

    def _share(self, name: str, slots: int) -> int:
        """Return what a request is multiplied by."""
        entry = self._complexes.get(name)
        kind = entry.consumable if entry else "NO"
        return slots if kind == "YES" or (kind == "NO" and name in PER_SLOT_LIMITS) else 1

    def for_fewer_slots(self, slots: int) -> dict[str, float]:
        """Return the requests that keep every total as it was, and leave time for the work on fewer cores."""
        if slots == self._slots:
            return {}
        shared = (name for name in self.requests if self._share(name, self._slots) > 1)
        changes = {name: self._rounded(name, self.requests[name] * self._slots / slots) for name in shared}
        clocks = {name: amount for name, amount in self.requests.items() if name.endswith("_rt") and name in LIMITS}
        lacking = self._safe_time(slots) - min(clocks.values(), default=math.inf)
        return changes | {name: math.ceil(amount + lacking) for name, amount in clocks.items() if lacking > 0}

    def _rounded(self, name: str, amount: float) -> float:
        step = 1 << 20 if self._complexes.type_of(name) == "MEMORY" else 1
        return math.ceil(amount / step) * step

    def _limits_needed(self, slots: int) -> dict[str, float]:
        """Return what the queue's own limits must allow, since they too count per slot."""
        used = self._used
        needs = {"h_vmem": MEMORY_MARGIN * max(used.vmem, used.rss) / slots, "h_cpu": 1.25 * used.cpu / slots}
        needs |= {"h_rt": self._safe_time(slots)}
        return {name: amount for name, amount in needs.items() if slots != self._slots and name not in self.requests}

    def longest(self, slots: int) -> float:
        """Return how long the job would take on these slots, even if it did all its work in one burst."""
        return self._used.wallclock + (self._used.cpu / slots if slots != self._slots else 0)

    def _safe_time(self, slots: int) -> float:
        return TIME_MARGIN * self.longest(slots)

    def _less_memory(self, slots: int) -> dict[str, float]:
        used, (_, _, peak, available, name, _) = self._used, self._memory
        # Virtual memory is sampled. If the kernel counted more that was resident, the samples missed the peak.
        was_missed = name not in RESIDENT and (not used.vmem or used.rss > max(used.vmem, SMALLEST_TELLING))
        if not (name and peak and available and available >= max(4 * peak, 1 << 30)) or was_missed:
            return {}
        return with_its_soft_limit(name, enough_memory(peak, self._share(name, slots)), self.requests)

    def _less_time(self, slots: int) -> dict[str, float]:
        available, name = self._clock.available, self._clock.request
        if not (name and available and available >= max(8 * self._safe_time(slots), 3600)):
            return {}
        return with_its_soft_limit(name, enough_time(self.longest(slots)), self.requests)
