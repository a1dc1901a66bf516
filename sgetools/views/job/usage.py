"""What a job uses against what it asked for."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from sgetools.diagnosis.peaks import highest
from sgetools.gridengine.complexes import Complexes
from sgetools.history.use import CLOCKS, MEMORY, RESIDENT, Used, claim_of


class Bar(NamedTuple):
    what: str
    unit: str
    used: float
    available: float | None
    request: str | None
    """The resource that `available` comes from."""
    host: str | None = None
    """Set where the amounts are one host's, of several."""


def bars(used: Used, requests: Mapping[str, str], slots: int, complexes: Complexes) -> list[Bar]:
    memory, clock = (claim_of(names, requests, slots, complexes) for names in (MEMORY, CLOCKS))
    peak = used.rss if memory.name in RESIDENT else highest(used.vmem, used.rss)
    return [
        Bar("time", "seconds", used.wallclock, clock.total or None, clock.name or None),
        Bar("cpu", "seconds", round(used.cpu, 2), used.wallclock * slots or None, "slots"),
        Bar("memory", "bytes", peak, memory.total or None, memory.name or None),
    ]
