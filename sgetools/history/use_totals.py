"""What a group of attempts reserved and used, in sums that can be added up across pieces of accounting."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from operator import add
from typing import NamedTuple

from sgetools.diagnosis.peaks import SMALLEST_TELLING
from sgetools.diagnosis.record import Record
from sgetools.diagnosis.suggestion import suggest
from sgetools.diagnosis.verdict import INFERRED, Outcome, Verdict
from sgetools.gridengine.accounting import Entry
from sgetools.gridengine.accounting_totals import Row
from sgetools.gridengine.limits import MEMORY_KINDS
from sgetools.history.spread import Spread
from sgetools.history.use import RESIDENT, Reservation

Batch = tuple[Reservation, Outcome, Sequence[Row]]
# A job that is still starting up says nothing of its cores.
_CORES_TELL_AFTER = 5


class Measure(NamedTuple):
    """One resource, in units times seconds, over the jobs that have a usable figure for it."""

    reserved: float = 0
    used: float = 0
    idle: float = 0
    """One job's excess does not make up for another's idleness."""
    jobs: int = 0

    def plus(self, other: Iterable[float]) -> Measure:
        return Measure._make(map(add, self, other))


class Counts(NamedTuple):
    """Over all the jobs."""

    jobs: int = 0
    aborts: int = 0
    core_seconds: float = 0
    cpu_seconds: float = 0
    gpu_jobs: int = 0
    gpu_seconds: float = 0


class UseTotals:
    __slots__ = ("counts", "measures", "spreads", "slots", "example")

    def __init__(self) -> None:
        self.counts, self.measures = Counts(), dict.fromkeys(("cpu", "memory", "time", "gpu"), Measure())
        self.spreads: dict[str, Spread] = defaultdict(Spread)
        """By resource, and under `slots` the cores that were kept busy."""
        self.slots: set[int] = set()
        self.example: tuple[float, bytes | Entry] = 0, b""
        """A late attempt's end, and its line or entry."""

    def add(self, batches: Sequence[Batch]) -> None:
        """This is the efficiency report's inner loop."""
        jobs = aborts = gpu_jobs = cpu_jobs = memory_jobs = time_jobs = 0
        core_seconds = cpu_seconds = gpu_seconds = cores = cores_used = cores_idle = 0.0
        bytes_held = bytes_used = bytes_idle = asked = taken = spare = 0.0
        for (slots, (memory, amount, share), (_, clock, _), gpus), outcome, rows in batches:
            total, is_resident, seconds = amount * share, memory in RESIDENT, 0.0
            for wall, cpu, vmem, rss, _, _, _, _ in rows:
                cpu_seconds += cpu
                if wall <= 0:
                    continue
                seconds += wall
                if not (cpu or vmem or rss):
                    continue
                cpu_jobs, cores, cores_used = cpu_jobs + 1, cores + slots * wall, cores_used + cpu
                if cpu < slots * wall:
                    cores_idle += slots * wall - cpu
                if clock:
                    time_jobs, asked, taken = time_jobs + 1, asked + clock, taken + wall
                    spare += clock - wall if clock > wall else 0
                # This is `highest`, without the call.
                if total and (peak := rss if is_resident or (rss > vmem and rss >= SMALLEST_TELLING) else vmem) > 0:
                    memory_jobs, bytes_held, bytes_used = (
                        memory_jobs + 1,
                        bytes_held + total * wall,
                        bytes_used + peak * wall,
                    )
                    bytes_idle += (total - peak) * wall if total > peak else 0
            jobs, core_seconds = jobs + len(rows), core_seconds + slots * seconds
            if outcome.reason != "completed":
                aborts += len(rows)
            if gpus:
                gpu_jobs, gpu_seconds = gpu_jobs + len(rows), gpu_seconds + gpus * seconds
        self.counts = Counts._make(
            map(add, self.counts, (jobs, aborts, core_seconds, cpu_seconds, gpu_jobs, gpu_seconds))
        )
        self.add_to("cpu", (cores, cores_used, cores_idle, cpu_jobs))
        self.add_to("memory", (bytes_held, bytes_used, bytes_idle, memory_jobs))
        self.add_to("time", (asked, taken, spare, time_jobs))

    def add_to(self, name: str, measure: Iterable[float]) -> None:
        self.measures[name] = self.measures[name].plus(measure)

    def add_needs(self, batches: Sequence[Batch]) -> None:
        spreads = self.spreads
        for reserved, outcome, rows in batches:
            slots, (memory, amount, share), (clock, limit, _), _ = reserved
            walls = [row[0] for row in rows]
            self.slots.add(slots)
            if memory:
                spreads[memory].add_request(amount, share * sum(walls))
            if clock:
                spreads[clock].add_request(limit, len(rows))
            if outcome.limit:
                self._add_kills(reserved, outcome, rows)
            if outcome.reason != "completed":  # What it used says little of what it needed.
                continue
            if clock:
                spreads[clock].fresh += walls
            if slots > 1:
                spreads["slots"].fresh += [row[1] / row[0] for row in rows if row[0] >= _CORES_TELL_AFTER]
            if memory in RESIDENT:
                spreads[memory].fresh += [row[3] / share for row in rows if row[3]]
            elif memory:
                # Virtual memory is sampled. If the kernel counted more that was resident, the samples missed the peak.
                seen = [row[2] / share for row in rows if row[3] <= row[2] or row[3] <= SMALLEST_TELLING]
                spreads[memory].fresh += filter(None, seen)
                if len(seen) < len(rows):
                    spreads[memory].add_need(amount, len(rows) - len(seen))
        for spread in spreads.values():
            spread.condense()

    def merge(self, other: UseTotals, *, with_spreads: bool = True) -> None:
        self.counts = Counts._make(map(add, self.counts, other.counts))
        for name, measure in other.measures.items():
            self.add_to(name, measure)
        for name, spread in other.spreads.items() if with_spreads else ():
            self.spreads[name].merge(spread)
        self.slots |= other.slots
        self.example = other.example if other.example[0] > self.example[0] else self.example

    def _add_kills(self, reserved: Reservation, outcome: Outcome, rows: Sequence[Row]) -> None:
        """Where a job did not request the limit that it reached, what it used stands for that."""
        if (kind := outcome.limit[2:]) != "rt" and kind not in MEMORY_KINDS:
            return
        claim, slots = (reserved.clock, 1) if kind == "rt" else (reserved.memory, max(1, reserved.slots))
        is_claimed = claim.name[2:] == kind
        for row in rows:
            limit = claim.amount * slots if is_claimed else row[0] if kind == "rt" else max(row[2], row[3])
            if need := _need_after_a_kill(outcome, limit, slots):
                (spread := self.spreads[claim.name if is_claimed else outcome.limit]).add_need(need)
                spread.killed += 1


@lru_cache(maxsize=1024)
def _need_after_a_kill(outcome: Outcome, limit: float, slots: int) -> int | None:
    """Return what `why` suggests for such a job."""
    verdict = Verdict(outcome.reason, INFERRED, limit=outcome.limit, limit_value=limit, used=limit, limit_slots=slots)
    return suggest(Record(0, verdict._replace(cause=outcome.cause or None))).requests.get(outcome.limit)
