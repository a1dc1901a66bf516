"""What an attempt reserved, and what it used with all its parallel tasks."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from sgetools.gridengine.accounting import Entry
from sgetools.gridengine.category import parse_category
from sgetools.gridengine.complexes import Complexes, parse_resource_list
from sgetools.gridengine.xml import number

# The first of these that a job requests is its request for memory.
_VIRTUAL, RESIDENT = ("h_vmem", "s_vmem", "virtual_free", "h_data"), ("h_rss", "m_mem_free", "mem_free")
MEMORY, CLOCKS = (*_VIRTUAL, *RESIDENT), ("h_rt", "s_rt")

Part = tuple[float, float, float, float, float]
"""The start, end, CPU time and peak virtual and resident memory of a job's script, or of one parallel task."""


class Used(NamedTuple):
    """What one attempt used, on all of its hosts."""

    wallclock: float
    cpu: float
    vmem: float
    rss: float


class Claim(NamedTuple):
    """A job's request for one resource."""

    name: str = ""
    amount: float = 0
    """As for `qsub -l`."""
    share: float = 1
    """What that is multiplied by."""

    @property
    def total(self) -> float:
        return self.amount * self.share


class Reservation(NamedTuple):
    slots: int
    memory: Claim
    clock: Claim
    gpus: float


def part_of(entry: Entry) -> Part:
    return entry.start_time, entry.end_time, entry.cpu, entry.max_vmem, entry.max_rss


def is_part_of(task: Part, own: Part) -> bool:
    """Return whether a parallel task belongs to this attempt of its job."""
    return own[0] - 1 <= task[0] <= own[1]


def used_by(entry: Entry, parallel_entries: Sequence[Entry]) -> Used:
    """Return what an attempt used, with its parallel tasks, which have entries of their own."""
    own = part_of(entry)
    return together(entry.wallclock, [own, *(task for task in map(part_of, parallel_entries) if is_part_of(task, own))])


def together(wallclock: float, parts: Sequence[Part]) -> Used:
    vmem, rss = (_peak_together((part[0], part[1], part[at]) for part in parts) for at in (3, 4))
    return Used(wallclock, sum(part[2] for part in parts), vmem, rss)


def _peak_together(spans: Iterable[tuple[float, float, float]]) -> float:
    changes = sorted(change for start, end, size in spans for change in ((start, size), (max(end, start + 0.5), -size)))
    peak = level = 0.0
    for _, change in changes:
        level += change
        peak = max(peak, level)
    return peak


def claim_of(names: Sequence[str], requests: Mapping[str, str], slots: int, complexes: Complexes) -> Claim:
    """Return the first of these resources that is requested, or else the first whose default is debited."""
    asked = [(name, number(requests[name])) for name in names if name in requests]
    by_default = [(name, complexes.debited_default(name)) for name in names if name not in requests]
    name, amount = next(((name, amount) for name, amount in (*asked, *by_default) if 0 < amount < 2**63), ("", 0))
    entry = complexes.get(name)
    is_once = name in CLOCKS or (entry and entry.consumable in ("JOB", "HOST"))
    return Claim(name, amount, 1 if is_once else max(1, slots))


def reservation_of(category: str, slots: int, complexes: Complexes, gpus: Sequence[str]) -> Reservation:
    """`gpus` are the names that a GPU may be requested by."""
    options = parse_category(category)
    own, master, slave = (parse_resource_list(options.get(f"{s}l_hard", "")) for s in ("", "master_", "slave_"))

    def claim(names: Sequence[str]) -> Claim:
        found = claim_of(names, slave | master | own, slots, complexes)
        if found.name in own or found.share == 1 or not (found.name in master or found.name in slave):
            return found
        total = number(master.get(found.name)) + (slots - 1) * number(slave.get(found.name))
        return found._replace(amount=total / found.share)

    return Reservation(slots, claim(MEMORY), claim(CLOCKS), sum(claim([name]).total for name in gpus))
