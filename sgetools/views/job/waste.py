"""Advice for a job that used far less than it asked for. A job that follows all of it must still work."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence

from sgetools.diagnosis.peaks import SMALLEST_TELLING
from sgetools.diagnosis.suggestion import round_up
from sgetools.gridengine.complexes import Complexes
from sgetools.gridengine.limits import LIMITS, MEMORY_KINDS, PER_SLOT_LIMITS, format_requests
from sgetools.gridengine.values import format_plain
from sgetools.gridengine.xml import number
from sgetools.views.job.usage import RESIDENT, Bar, Used

# Before this, a job that is still starting up would look wasteful.
_JUDGE_RUNNING_AFTER, _JUDGE_FINISHED_AFTER = 300, 5
_MEMORY_MARGIN, _MEMORY_STEP, _TIME_STEP = 1.5, 100 << 20, 600

Allows = Callable[[int, Mapping[str, float]], bool]
"""Whether the cell would run the job with these slots and these changed requests."""


class Waste:
    def __init__(
        self, used: Used, bars: Sequence[Bar], requests: Mapping[str, str], slots: int, pe: str, complexes: Complexes
    ) -> None:
        self._used, self._slots, self._pe, self._complexes = used, slots, pe, complexes
        self._clock, _, self._memory = bars
        defaults = {entry.name: entry.default for entry in complexes.consumables if entry.name != "slots"}
        self._requests = {name: number(text) for name, text in (defaults | dict(requests)).items() if number(text)}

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
                changes = self._for_fewer_slots(slots) | parts[0] | parts[1]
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
            options = f"-pe {self._pe} {slots}" + f" -l {self._format(changes)}" * bool(changes)
            advice = [f"{self._busy} {slots} would do, and start sooner: {options}"]
        if memory:
            times = (self._memory.available or 0) / self._memory.used
            advice.append(
                f"It asks for {times:.0f} times the memory that it needs. -l {self._format(memory)} would do."
            )
        if time:
            advice.append(
                f"It took a small part of the time that it asked for. With -l {self._format(time)} it fits more gaps."
            )
        return advice

    def _format(self, requests: Mapping[str, float]) -> str:
        has_unit = {name: self._complexes.type_of(name) in ("MEMORY", "TIME") for name in requests}
        parts = (format_requests({n: a}) if has_unit[n] else f"{n}={format_plain(a)}" for n, a in requests.items())
        return ",".join(parts)

    def _share(self, name: str, slots: int) -> int:
        """Return what a request is multiplied by."""
        entry = self._complexes.get(name)
        kind = entry.consumable if entry else "NO"
        return slots if kind == "YES" or (kind == "NO" and name in PER_SLOT_LIMITS) else 1

    def _for_fewer_slots(self, slots: int) -> dict[str, float]:
        """Return the requests that keep every total as it was, and leave time for the work on fewer cores."""
        if slots == self._slots:
            return {}
        shared = (name for name in self._requests if self._share(name, self._slots) > 1)
        changes = {name: self._rounded(name, self._requests[name] * self._slots / slots) for name in shared}
        clocks = {name: amount for name, amount in self._requests.items() if name.endswith("_rt") and name in LIMITS}
        lacking = self._longest(slots) - min(clocks.values(), default=math.inf)
        return changes | {name: math.ceil(amount + lacking) for name, amount in clocks.items() if lacking > 0}

    def _rounded(self, name: str, amount: float) -> float:
        step = 1 << 20 if self._complexes.type_of(name) == "MEMORY" else 1
        return math.ceil(amount / step) * step

    def _limits_needed(self, slots: int) -> dict[str, float]:
        """Return what the queue's own limits must allow, since they too count per slot."""
        used = self._used
        needs = {"h_vmem": _MEMORY_MARGIN * max(used.vmem, used.rss) / slots, "h_cpu": 1.25 * used.cpu / slots}
        needs |= {"h_rt": self._longest(slots)}
        return {name: amount for name, amount in needs.items() if slots != self._slots and name not in self._requests}

    def _longest(self, slots: int) -> float:
        """Return a time in which the job would end on these slots, even if it did all its work in one burst."""
        return 1.25 * (self._used.wallclock + (self._used.cpu / slots if slots != self._slots else 0))

    def _less_memory(self, slots: int) -> dict[str, float]:
        used, (_, _, peak, available, name) = self._used, self._memory
        # Virtual memory is sampled. If the kernel counted more that was resident, the samples missed the peak.
        was_missed = name not in RESIDENT and (not used.vmem or used.rss > max(used.vmem, SMALLEST_TELLING))
        if not (name and peak and available and available >= max(4 * peak, 1 << 30)) or was_missed:
            return {}
        total = _MEMORY_MARGIN * peak + _MEMORY_STEP / 2
        # A soft limit must not stay above the hard one.
        names = [name, *(other for other in self._requests if other == f"s{name[1:]}" and name[2:] in MEMORY_KINDS)]
        return {each: math.ceil(total / self._share(each, slots) / _MEMORY_STEP) * _MEMORY_STEP for each in names}

    def _less_time(self, slots: int) -> dict[str, float]:
        _, _, _, available, name = self._clock
        if not (name and available and available >= max(8 * self._longest(slots), 3600)):
            return {}
        enough = round_up(math.ceil(1.6 * self._longest(slots) / _TIME_STEP) * _TIME_STEP, is_time=True)
        if name == "h_rt" and self._requests.get("s_rt", 0) >= enough:
            return {"h_rt": enough + min(max(0, available - self._requests["s_rt"]), _TIME_STEP), "s_rt": enough}
        return {name: enough}
