"""The request that would have served a group of jobs with one name, and what it would have freed."""

from __future__ import annotations

import math

from sgetools.diagnosis.enough import enough_memory, enough_time, with_its_soft_limit
from sgetools.gridengine.accounting import Entry, parse_entry
from sgetools.gridengine.complexes import Complexes
from sgetools.gridengine.values import whole
from sgetools.history.sources import Sources
from sgetools.history.use import CLOCKS, Used, claim_of
from sgetools.history.use_totals import UseTotals
from sgetools.views.job.usage import bars
from sgetools.views.job.waste import Waste, format_changes
from sgetools.views.room import Cluster, Room
from sgetools.views.rows import Row

# Holding a request against the cell takes some milliseconds.
_MOST_CHECKED = 500


class GroupAdvice:
    def __init__(self, sources: Sources, complexes: Complexes) -> None:
        self._cluster, self._complexes = Cluster(sources), complexes
        self._objections: dict[object, str] = {}

    def for_group(self, use: UseTotals) -> Row:
        """The worst groups must come first, since only so many are held against the cell and its policy."""
        example = use.example[1]
        entry = parse_entry(example) if isinstance(example, bytes) else example
        slots, requests, objection = self._best(use, entry) if entry else (0, {}, "")
        options = [f"-pe {entry.pe} {slots}"] if entry and slots != entry.slots else []
        options += [f"-l {format_changes(requests, self._complexes)}"] * bool(requests)
        shrink = slots / entry.slots if entry and options and entry.slots else 1
        freed = {True: 0.0, False: 0.0}
        for name, spread in use.spreads.items():
            if entry and name in requests and spread.weight:
                is_shared = claim_of([name], {name: "1"}, 2, self._complexes).share > 1
                freed[name in CLOCKS] += spread.asked - requests[name] * spread.weight * (shrink if is_shared else 1)
        return {
            "suggestion": {name: whole(amount) for name, amount in requests.items()},
            "suggested_slots": slots if shrink != 1 else None,
            "options": " ".join(options) or None,
            "objection": objection or None,
            "needed_more": sum(spread.killed for spread in use.spreads.values()),
            "freed_core_seconds": round(use.counts.core_seconds * (1 - shrink)),
            "freed_byte_seconds": round(freed[False]),
            "freed_requested_seconds": round(freed[True]),
        }

    def _best(self, use: UseTotals, entry: Entry) -> tuple[int, dict[str, float], str]:
        """Return the slots and the requests, and why the cell allows no better ones."""
        needs = self._needs(use)
        if fewer := self._on_fewer_slots(use, entry, needs):
            slots, requests = fewer
            if not self._objection(entry, slots, requests):
                return slots, requests, ""
        requests = self._changes(use, entry, needs)
        if not (objection := self._objection(entry, entry.slots, requests)):
            return entry.slots, requests, ""
        alone = (self._changes(use, entry, {name: amount}) for name, amount in needs.items())
        allowed = {
            name: n for each in alone if not self._objection(entry, entry.slots, each) for name, n in each.items()
        }
        return entry.slots, allowed, objection

    def _needs(self, use: UseTotals) -> dict[str, float]:
        """A resource is left alone if most of the jobs that succeeded have no figure for it."""
        spreads = {name: spread for name, spread in use.spreads.items() if name != "slots" and spread.jobs}
        return {
            name: spread.enough(enough_time if name in CLOCKS else enough_memory)
            for name, spread in sorted(spreads.items())
            if spread.killed or 2 * spread.jobs >= use.counts.jobs - use.counts.aborts
        }

    def _changes(self, use: UseTotals, entry: Entry, needs: dict[str, float]) -> dict[str, float]:
        """Return the needs that differ from what all the jobs asked for."""
        asked, changes = self._waste(entry, Used(1, 0, 0, 0)).requests, dict[str, float]()
        for name, amount in needs.items():
            spread = use.spreads[name]
            if amount != spread.most_asked or not math.isclose(spread.asked, amount * spread.weight):
                changes |= with_its_soft_limit(name, amount, {name: 0} | asked)
        return changes

    def _on_fewer_slots(
        self, use: UseTotals, entry: Entry, needs: dict[str, float]
    ) -> tuple[int, dict[str, float]] | None:
        """As for one job, if all had the same slots on one host."""
        busy, room = use.spreads.get("slots"), entry.pe and self._cluster.room
        environment = room.offer.environments.get(entry.pe) if room else None
        if not (busy and environment and environment.rule == "$pe_slots" and len(use.slots) == 1):
            return None
        clock = next((use.spreads[name] for name in CLOCKS if name in use.spreads), None)
        cores, longest = busy.enough(float), max(1, clock.top) if clock else 1
        if (
            2 * busy.jobs < use.counts.jobs - use.counts.aborts
            or cores >= entry.slots / 2
            or any(s.killed for s in use.spreads.values())
        ):
            return None
        slots, waste = max(1, math.ceil(cores)), self._waste(entry, Used(longest, cores * longest, 0, 0))
        requests = waste.for_fewer_slots(slots)
        for name, amount in needs.items():
            if name in CLOCKS:
                amount = enough_time(waste.longest(slots))
            elif name in requests:
                amount = math.ceil(amount * entry.slots / slots / 2**20) << 20
            requests |= with_its_soft_limit(name, amount, {name: 0} | waste.requests)
        return slots, requests

    def _waste(self, entry: Entry, used: Used) -> Waste:
        own = bars(used, entry.requests, entry.slots, self._complexes)
        return Waste(used, own, entry.requests, entry.slots, entry.pe, self._complexes)

    def _objection(self, entry: Entry, slots: int, requests: dict[str, float]) -> str:
        key = entry.owner, entry.project, entry.queue, entry.category, entry.slots, slots, *requests.items()
        if key not in self._objections and requests and len(self._objections) < _MOST_CHECKED:
            self._objections[key] = Room(self._cluster, entry, slots)(requests).objection
        return self._objections.get(key, "")
