"""Why a request can never run, in words, and the nearest requests that could."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from sgetools.gridengine.complexes import Complex, parse_resource_list
from sgetools.gridengine.limits import LIMITS
from sgetools.placement.bounds import ACCESS, FORCED, NUMERIC_TYPES, QUEUES, QUOTA, SLOTS, TYPE, amount_in, show
from sgetools.placement.request import Request
from sgetools.placement.room import Room

_WORDS = {QUOTA: "quota", ACCESS: "access", FORCED: "resource", TYPE: "queue", SLOTS: "slots", QUEUES: "queue"}
_MOST_STEPS, _MOST_WAYS, _MOST_NAMED, _MOST_SLOTS_TRIED = 6, 3, 3, 512


class Never(NamedTuple):
    waiting_for: str
    message: str
    advice: str
    suggestion: dict[str, int]
    """Empty unless these requests are all that has to change."""


def why_never(room: Room, request: Request) -> Never | None:
    """Return None if the room may have a place for the request."""
    if room.fit(request).fits:
        return None
    conflict, ways = Conflict(room, request), _ways_out(room, request)
    options = [_as_options(request, way) for way in ways]
    advice = f"It would fit {', or '.join(options)}." if ways else "No smaller request would fit. Ask the admins."
    return Never(
        conflict.waiting_for, f"It can never start: {conflict.in_words()}.", advice, _suggestion(request, ways)
    )


class Conflict:
    """The fewest aspects of a request that leave it no room. Each of them is part of the cause."""

    def __init__(self, room: Room, request: Request) -> None:
        self._room, self._request, self._complexes = room, request, room.offer.complexes
        defaults = [
            each.name for each in self._complexes.consumables if amount_in(each.default) and each.name != "slots"
        ]
        # Those that come first are let off first.
        aspects = dict.fromkeys((QUOTA, ACCESS, FORCED, QUEUES, TYPE, *defaults, SLOTS, *request.asked))
        self.ignored: frozenset[str] = frozenset()
        for aspect in aspects:
            if not room.fit(request, self.ignored | {aspect}).fits:
                self.ignored |= {aspect}
        self.aspects = [aspect for aspect in aspects if aspect not in self.ignored]
        self.resources = [entry for name in self.aspects if (entry := self._complexes.get(name))]
        self._fit = room.fit(request, self.ignored)

    @property
    def waiting_for(self) -> str:
        first = next((aspect for aspect in _WORDS if aspect in self.aspects), QUEUES)
        return "resource" if self.resources and first not in (QUOTA, ACCESS) else _WORDS[first]

    @property
    def counts_slots(self) -> bool:
        return SLOTS in self.aspects

    def most_of(self, entry: Complex) -> float | None:
        """Return the largest amount that would fit, 0 if there is none, and None for what is not an amount."""
        if entry.type not in NUMERIC_TYPES or entry.type == "BOOL" or entry.relop != "<=":
            return None
        low, high = 0, math.ceil(min(amount_in(self._text_of(entry)), 2**62))
        # It is nearly always an amount that is on offer, or a slot's share of one.
        offered = (amount_in(text) for text in self._room.offer.amounts_of(entry.name))
        shares = {int(each // n) for each in offered if each < math.inf for n in (1, self._request.fewest_slots)}
        likely = sorted({1, *shares, *(share + 1 for share in shares)})
        while high - low > 1:
            likely = [amount for amount in likely if low < amount < high]
            middle = likely[len(likely) // 2] if likely else (low + high) // 2
            fits = self._room.fit(self._request.with_resource(entry.name, str(middle)), self.ignored).fits
            low, high = (middle, high) if fits else (low, middle)
        is_round = entry.type != "MEMORY" or low < 100 << 20 or low % 10**6 == 0
        return low if is_round else low >> 20 << 20

    def most_slots(self) -> int:
        """Return the most that the request can have as it is or, if that is none, with its other faults mended."""
        for ignored in (frozenset[str](), self.ignored):
            most = min(self._room.fit(self._request, ignored).most_slots, self._request.fewest_slots - 1)
            for count in range(most, 0, -1)[:_MOST_SLOTS_TRIED]:
                if self._room.fit(_with_slots(self._request, count), ignored).fits:
                    return count
        return 0

    def obstacles(self, aspect: str) -> list[str]:
        return list(self._fit.obstacles.get(aspect, ())) if aspect in self.aspects else []

    def in_words(self, verb: str = "it asks for") -> str:
        asks = [*map(self.asked, self.resources), *self._slots_asked()]
        lead = f"{verb} {' and '.join(asks)}" if asks else ""
        if QUOTA in self.aspects and (rules := self.obstacles(QUOTA) or self._quotas_in_play()):
            return _joined(lead, f"the quota {' and the quota '.join(rules[:_MOST_NAMED])}")
        if not lead:
            return ", and ".join(self._closed_places()[:_MOST_NAMED]) or self._without_a_queue()
        # Which of the closed places has enough slots is not known.
        others = "" if self.counts_slots else " and ".join(self._closed_places()[:2])
        return (
            f"{lead}, {self._shortfall(several=len(self.resources) > 1)}"
            + f". Of the other queues, {others}" * bool(others)
        )

    def _quotas_in_play(self) -> list[str]:
        greedy = _with_slots(self._request, 10**6)
        return list(self._room.fit(greedy, self.ignored - {SLOTS}).obstacles.get(QUOTA, ()))

    def _text_of(self, entry: Complex) -> str:
        return self._request.asked.get(entry.name, entry.default)

    def asked(self, entry: Complex) -> str:
        text = self._text_of(entry)
        shown = f"{entry.name}={show(entry, amount_in(text)) if entry.type == 'TIME' else text}"
        return shown + " by default" * (entry.name not in self._request.asked)

    def _slots_asked(self) -> list[str]:
        request, count = self._request, self._request.fewest_slots
        if SLOTS not in self.aspects:
            return (
                [f"the parallel environment {request.pe}"]
                if TYPE in self.aspects and request.pe and self.resources
                else []
            )
        per_slot = [each for each in self.resources if each.consumable == "YES"]
        totals = [f"{show(each, count * amount_in(self._text_of(each)))} of {each.name}" for each in per_slot]
        return [f"{count} slots of {request.pe}" + f", which makes {' and '.join(totals)}" * bool(totals)]

    def _shortfall(self, several: bool) -> str:
        place = self._place()
        if SLOTS in self.aspects and not self.resources:
            rule = getattr(self._room.offer.environments.get(self._request.pe), "rule", "")
            if rule.isdecimal() and self._request.fewest_slots % int(rule):
                return f"which gives slots only in multiples of {rule}"
            where = "on one host" if rule == "$pe_slots" else "in all"
            return f"and the most that it can have{place and f' in a queue{place}'} is {self.most_slots()} {where}"
        if several:
            return f"which no single queue{place} offers together"
        (entry,) = self.resources
        subject = f"queue{place}" if place or entry.name in LIMITS else "host or queue"
        if SLOTS in self.aspects:
            slots = self.most_slots()
            return f"and it can have at most {slots} such slot{'s' * (slots != 1)}{place and f' in a queue{place}'}"
        if most := self.most_of(entry):
            return f"and no {subject} offers more than {entry.name}={show(entry, most)}"
        return f"which no {subject} offers"

    def _place(self, but: str = "") -> str:
        """Return which queues are meant, as a clause that follows the word."""
        named = ",".join((*self._request.master_queues, *self._request.queues))
        clauses = {QUEUES: f"that it names ({named})", ACCESS: "that it may use", FORCED: "that it may use"}
        clauses |= {} if self._request.pe else {TYPE: "that it may use"}
        found = dict.fromkeys(clause for aspect, clause in clauses.items() if aspect in self.aspects and aspect != but)
        return f" {' and '.join(found)}" if found else ""

    def _closed_places(self) -> list[str]:
        forced = (each.partition(" ") for each in self.obstacles(FORCED))
        return [
            *(
                f"{queue} is only for jobs that request {','.join(parse_resource_list(text))}, a forced resource"
                for queue, _, text in forced
            ),
            *self.obstacles(ACCESS),
        ]

    def _without_a_queue(self) -> str:
        if TYPE in self.aspects:
            what = f"has the parallel environment {self._request.pe}" if self._request.pe else "takes batch jobs"
            return f"no queue{self._place(TYPE)} {what}"
        return f"no queue{self._place()} has any slots"


def _joined(lead: str, rest: str) -> str:
    return f"{lead}, and {rest}" if lead else rest


def _with_slots(request: Request, count: int) -> Request:
    return request._replace(slots=(range(count, count + 1),))


def _ways_out(room: Room, request: Request) -> list[Request]:
    """Return requests that fit and differ in one thing or, failing that, one that differs in several."""
    for _ in range(_MOST_STEPS):
        if not (steps := list(_steps(room, request))):
            break
        if ways := [step for step in steps if room.fit(step).fits]:
            nearest = list(dict.fromkeys(ways))[:_MOST_WAYS]
            return [way._replace(queues=room.queues_to_name(way) or way.queues) for way in nearest]
        request = steps[0]
    return []


def _steps(room: Room, request: Request) -> Iterator[Request]:
    """Return the requests that are past the first conflict. Those that give the job no less come first."""
    conflict, offer = Conflict(room, request), room.offer
    steps = []
    for forced in conflict.obstacles(FORCED):
        steps.append(
            request._replace(resources=(*request.resources, *parse_resource_list(forced.partition(" ")[2]).items()))
        )
    if ACCESS in conflict.aspects:
        own = (name for name, access in offer.projects.items() if access.admits(request, offer.usersets)[0])
        steps += [request._replace(project=name) for name in (*own, "")]
    if QUEUES in conflict.aspects:
        steps.append(request._replace(queues=(), master_queues=()))
    if request.pe and not {TYPE, ACCESS}.isdisjoint(conflict.aspects):
        steps += [request._replace(pe=name) for name in offer.environments]
    for entry in conflict.resources:
        most = conflict.most_of(entry)
        if most and entry.name in offer.changing_loads and entry.type == "MEMORY":  # All of it is never free.
            most = int(0.9 * min(most, max(amount_in(host.loads.get(entry.name, "")) for host in offer.hosts.values())))
            most = most >> 20 << 20
        steps.append(request.with_resource(entry.name, show(entry, most) if most else None))
    if SLOTS in conflict.aspects:
        steps += [_with_slots(request, count) for count in filter(None, [conflict.most_slots()])]
        rule = getattr(offer.environments.get(request.pe), "rule", "")
        steps += [_with_slots(request, int(rule))] if rule.isdecimal() and request.fewest_slots < int(rule) else []
    return (step for step in steps if room.fit(step, conflict.ignored).fits)


def _as_options(before: Request, after: Request) -> str:
    changed = ",".join(f"{name}={text}" for name, text in after.asked.items() if before.asked.get(name) != text)
    added = [f"-l {changed}"] * bool(changed) + [f"-P {after.project}"] * (after.project not in ("", before.project))
    if (after.pe, after.slots) != (before.pe, before.slots):
        added.append(f"-pe {after.pe} {after.slot_range}")
    added += [f"-q {','.join(after.queues)}"] * (after.queues not in ((), before.queues))
    dropped = [f"-l {name}" for name in before.asked if name not in after.asked]
    dropped += ["-P"] * bool(before.project and not after.project)
    dropped += ["-q"] * bool(before.queues and not after.queues)
    dropped += ["-masterq"] * (after.master_queues != before.master_queues)
    parts = [f"with {' '.join(added)}"] * bool(added) + [f"without {' and '.join(dropped)}"] * bool(dropped)
    return " and ".join(parts)


def _suggestion(before: Request, ways: list[Request]) -> dict[str, int]:
    for way in ways:
        changed = {name: text for name, text in way.asked.items() if before.asked.get(name) != text}
        is_all = way._replace(resources=before.resources) == before and before.asked.keys() <= way.asked.keys()
        if is_all and all(map(amount_in, changed.values())):
            return {name: int(amount_in(text)) for name, text in changed.items()}
    return {}
