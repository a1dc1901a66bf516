"""Why a request that the empty cell has room for does not start now.

The cell is made fuller step by step: queues that are closed, then quotas, slots, other resources, load and
reservations. The first step that leaves no room is the reason.
"""

from __future__ import annotations

import math
import time
from collections import Counter
from functools import cached_property

from sgetools.gridengine.hosts import IS_OUT
from sgetools.gridengine.xml import number
from sgetools.placement.bounds import QUOTA, show
from sgetools.placement.never import Conflict
from sgetools.placement.offer import Offer
from sgetools.placement.request import Request
from sgetools.placement.room import Room
from sgetools.placement.use import Pool, latest_end, use_of
from sgetools.views.columns import format_time
from sgetools.views.waiting.cell_state import CellState
from sgetools.views.waiting.wait import Wait

_CLOSED = {
    "u": "unreachable",
    "E": "in error",
    "d": "disabled",
    IS_OUT: "out of service",
    **dict.fromkeys("DC", "closed by a calendar"),
    **dict.fromkeys("co", "misconfigured"),
    **dict.fromkeys("sSA", "suspended"),
}
_OVERLOADED = "a"
_MOST_NAMED = 3


class NotNow:
    def __init__(self, state: CellState, offer: Offer) -> None:
        self._state, self._offer = state, offer
        self._reserved_rooms: dict[tuple[int, ...], Room] = {}

    def word_for(self, request: Request) -> str:
        """Return what the request waits for, or nothing if it seems to have room."""
        blocked = next((word for word, room in self._steps if not room.fit(request).fits), "")
        if blocked == "queue" and self._offer.has_calendars and set(self._closed_for(request)) == {_CLOSED["D"]}:
            return "calendar"
        if blocked == "slots" and self._room("slots").fit(request, frozenset(self._offer.exclusive)).fits:
            return "resource"
        if not blocked and (ahead := self._reservations_during(request)):
            return "" if self._with_reservations(ahead).fit(request).fits else "reservation"
        return blocked.replace("load", "queue")

    def explain(self, request: Request) -> Wait | None:
        if not (word := self.word_for(request)):
            return None
        if word == "reservation":
            return self._for_a_reservation(request)
        if word in ("queue", "calendar"):
            return self._for_a_queue(word, request)
        message, advice = {"quota": self._on_a_quota, "slots": self._on_slots, "resource": self._on_a_resource}[word](
            request
        )
        start = self._room_by(request)
        return Wait(word, message, advice, expected_start=start, is_estimate=start is not None)

    def calendars_of(self, request: Request) -> list[str]:
        """Return the calendars of the queues that have room for the request now, if each of those has one."""
        names = {instance.calendar for instance, _ in self._steps[-1][1].places_for(request)}
        return [] if "" in names else sorted(names)

    @cached_property
    def _used(self) -> dict[Pool, float]:
        return use_of(self._offer, self._state.holders)

    @cached_property
    def _closed(self) -> set[tuple[str, str]]:
        return {place for place, letters in self._state.queue_states.items() if not _CLOSED.keys().isdisjoint(letters)}

    @cached_property
    def _steps(self) -> list[tuple[str, Room]]:
        offer, used, closed = self._offer, self._used, self._closed
        overloaded = {place for place, letters in self._state.queue_states.items() if _OVERLOADED in letters}
        quotas = {pool: amount for pool, amount in used.items() if pool.quota}
        slots = {pool: amount for pool, amount in used.items() if pool.resource == "slots"}
        return [
            ("queue", Room(offer, {}, closed)),
            ("quota", Room(offer, quotas, closed)),
            ("slots", Room(offer, quotas | slots, closed)),
            ("resource", Room(offer, used, closed, is_now=True)),
            ("load", Room(offer, used, closed | overloaded, is_now=True)),
        ]

    def _room(self, word: str) -> Room:
        return dict(self._steps)[word]

    def _closed_for(self, request: Request) -> dict[str, list[str]]:
        """Return the request's queue instances that take no jobs, by the words for their state."""
        assert self._state.empty_room
        found: dict[str, list[str]] = {}
        for instance, host in self._state.empty_room.places_for(request):
            letters = self._state.queue_states.get((instance.queue, host.name), "")
            states = (words for letter, words in (_CLOSED | {_OVERLOADED: "overloaded"}).items() if letter in letters)
            if words := next(states, ""):
                found.setdefault(words, []).append(f"{instance.queue}@{host.name}")
        return found

    def _for_a_queue(self, word: str, request: Request) -> Wait:
        closed = self._closed_for(request)
        clauses = [f"{_some(names)} {'is' if len(names) == 1 else 'are'} {words}" for words, names in closed.items()]
        needs_admins = closed.keys() - {_CLOSED["D"], _CLOSED[IS_OUT], "overloaded", "suspended"}
        advice = "Only the admins can open them." if needs_admins else "It starts by itself when they open."
        advice += " sgetools hosts says what is wrong with a host." * (_CLOSED[IS_OUT] in closed)
        return Wait(word, f"It waits for a queue that can take it: {', and '.join(clauses)}.", advice)

    def _on_a_quota(self, request: Request) -> tuple[str, str]:
        room = self._room("quota")
        greedy = request._replace(slots=(range(10**6, 10**6 + 1),))
        rules = room.fit(request).obstacles.get(QUOTA) or room.fit(greedy).obstacles.get(QUOTA, {})
        message = f"It waits for a quota: {' and '.join(list(rules)[:_MOST_NAMED])}."
        return message, "It starts when enough of the jobs that count towards that have ended."

    def _on_slots(self, request: Request) -> tuple[str, str]:
        need, free = request.fewest_slots, Conflict(self._room("slots"), request).most_slots()
        if need == 1:
            return "It waits for a slot: the queues that can take it are full.", ""
        rule = getattr(self._offer.environments.get(request.pe), "rule", "")
        where = " on one host" * (rule == "$pe_slots")
        message = f"It waits for {need} slots{where}, and can have {free or 'none'} now."
        return message, f"-pe {request.pe} {free} has room now." * bool(free)

    def _on_a_resource(self, request: Request) -> tuple[str, str]:
        conflict = Conflict(self._room("resource"), request)
        if not conflict.resources:
            return "It waits for a host that another job has for itself.", ""
        most = {entry: conflict.most_of(entry) for entry in conflict.resources}
        asks = (
            " and ".join(map(conflict.asked, most))
            + f" for each of {request.fewest_slots} slots" * conflict.counts_slots
        )
        free = [f"{entry.name}={show(entry, amount)}" for entry, amount in most.items() if amount]
        if len(most) > 1:
            return f"It waits for {asks}, which are nowhere free together.", ""
        advice = f"-l {free[0]} has room now." if free else ""
        return f"It waits for {asks}, and {f'at most {free[0]}' if free else 'none'} is free where it can run.", advice

    def _room_by(self, request: Request) -> float | None:
        """Return when the running jobs' `h_rt` will have made room, if they do."""
        ending = [(latest_end(self._offer, holder), holder) for holder in self._state.holders]
        ends = sorted({end for end, _ in ending if end < math.inf})

        def has_room_at(moment: float) -> bool:
            used = use_of(self._offer, (holder for end, holder in ending if end > moment))
            return Room(self._offer, used, self._closed).fit(request).fits

        low, high = 0, len(ends)
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if has_room_at(ends[middle]) else (middle + 1, high)
        waits_for_load = not self._offer.changing_loads.isdisjoint(request.asked)
        return max(time.time(), ends[low]) if low < len(ends) and not waits_for_load else None

    def _reservations_during(self, request: Request) -> tuple[int, ...]:
        """Return the advance reservations that the job would run into if it began now."""
        ends = time.time() + (number(request.asked.get("h_rt")) or math.inf)
        return tuple(key for key, each in self._state.reservations.items() if each.start < ends)

    def _with_reservations(self, keys: tuple[int, ...]) -> Room:
        if keys not in self._reserved_rooms:
            used = Counter(self._used)
            for name, slots in (pair for key in keys for pair in self._state.reservations[key].slots.items()):
                queue, _, host = name.partition("@")
                used.update(dict.fromkeys((Pool("slots", host), Pool("slots", host, queue)), slots))
            self._reserved_rooms[keys] = Room(self._offer, used, self._closed, is_now=True)
        return self._reserved_rooms[keys]

    def _for_a_reservation(self, request: Request) -> Wait:
        keys = self._reservations_during(request)
        key = min(keys, key=lambda key: self._state.reservations[key].start)
        first, last = self._state.reservations[key], max(self._state.reservations[key].end for key in keys)
        span = f"{format_time(first.start)} to {format_time(first.end)}"
        message = f"It waits for a reservation: number {key} has the slots from {span}, and it might run into that."
        advice = "With an h_rt that ends before then, it could start now." * (first.start > time.time())
        return Wait("reservation", message, advice, expected_start=last, is_estimate=True, is_inferred=True)


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + f" and {more} more" * (more > 0)
