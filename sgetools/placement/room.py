"""Whether the whole cell has room for a request: empty, or with some of it in use or closed."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from sgetools.placement.bounds import SLOTS, TYPE, Bounds, Judge, Known
from sgetools.placement.matching import matches
from sgetools.placement.offer import Host, Instance, Offer
from sgetools.placement.request import Request
from sgetools.placement.use import Pool

_MOST_REMEMBERED = 50_000


class Fit(NamedTuple):
    fits: bool
    is_sure: bool
    """That it does not fit is always sure."""
    most_slots: int
    obstacles: dict[str, dict[str, None]]


class _Alike(NamedTuple):
    """One host that stands for several."""

    host: Host
    instances: Sequence[Instance]
    """Those that are open."""
    hosts: int


class Room:
    def __init__(
        self,
        offer: Offer,
        used: Mapping[Pool, float] = {},
        closed: Collection[tuple[str, str]] = (),
        *,
        is_now: bool = False,
    ) -> None:
        """`closed` are queues on hosts. With `is_now`, load values count as they are."""
        self.offer, self._used, self._closed, self._is_now = offer, used, closed, is_now
        self._fits: dict[tuple[Request, frozenset[str]], Fit] = {}
        self._known: Known = {}

    def fit(self, request: Request, ignored: frozenset[str] = frozenset()) -> Fit:
        """Return how the request fits, with these aspects of it left out of account."""
        if (request, ignored) not in self._fits:
            if len(self._fits) + len(self._known) > _MOST_REMEMBERED:
                self._fits, self._known = {}, {}
            self._fits[request, ignored] = self._fit(request, ignored)
        return self._fits[request, ignored]

    def places_for(self, request: Request) -> list[tuple[Instance, Host]]:
        """Return every queue instance on which the request could have a slot."""
        return self._places(request, self._each_host, frozenset())

    def queues_to_name(self, request: Request) -> tuple[str, ...]:
        """Return the queues that a request has to name although it fits.

        Under a quota, the engines may never start a parallel job whose resources rule out one of its queues.
        """
        if not (request.pe and self.offer.quotas):
            return ()
        fitting, tried = (
            {instance.queue for instance, _ in self._places(request, self._hosts_for(request), ignored)}
            for ignored in (frozenset[str](), frozenset(request.asked))
        )
        return tuple(sorted(fitting)) if fitting != tried else ()

    def _places(
        self, request: Request, hosts: Sequence[_Alike], ignored: frozenset[str]
    ) -> list[tuple[Instance, Host]]:
        judges = [self._judge(request, pe, ignored) for pe in self._environments(request)]
        places = ((instance, each.host) for each in hosts for instance in each.instances)
        return [(one, host) for one, host in places if any(_gives(judge.bounds(host, one)) for judge in judges)]

    def _fit(self, request: Request, ignored: frozenset[str]) -> Fit:
        wanted = (range(1, 10**7),) if SLOTS in ignored else request.slots
        most, is_sure, obstacles = 0, True, dict[str, dict[str, None]]()
        environments = self._environments(request)
        for pe in environments or [""] * (TYPE in ignored):
            judge = self._judge(request, pe, ignored)
            rule = self.offer.environments[pe].rule if pe else "$fill_up" if request.pe else "$pe_slots"
            step = int(rule) if rule.isdecimal() and SLOTS not in ignored and int(rule) else 1
            least = min((n for each in wanted if (n := -(-each.start // step) * step) in each), default=math.inf)
            slots, is_sure = _most_slots(judge, self._hosts_for(request), rule, step, least)
            if slots >= least:
                return Fit(True, is_sure, slots, {})
            most = max(most, slots)
            for aspect, words in judge.obstacles.items():
                obstacles.setdefault(aspect, {}).update(words)
        return Fit(False, True, most, obstacles)

    def _judge(self, request: Request, pe: str, ignored: frozenset[str]) -> Judge:
        return Judge(self.offer, request, pe, ignored, self._used, self._is_now, self._known)

    def _environments(self, request: Request) -> list[str]:
        if not request.pe:
            return [""]
        return [name for name in self.offer.environments if matches(request.pe, name) is not False]

    def _hosts_for(self, request: Request) -> Sequence[_Alike]:
        names_hosts = any(
            "@" in pattern and "@@" not in pattern for pattern in (*request.queues, *request.master_queues)
        )
        tells_them_apart = {"hostname", *(self.offer.changing_loads if self._is_now else ())}
        return self._each_host if names_hosts or not tells_them_apart.isdisjoint(request.asked) else self._alike_hosts

    @cached_property
    def _each_host(self) -> list[_Alike]:
        def is_open(instance: Instance, host: str) -> bool:
            has_a_slot = instance.slots > self._used.get(Pool("slots", host, instance.queue), 0)
            return has_a_slot and (instance.queue, host) not in self._closed

        hosts = self.offer.hosts.values()
        return [_Alike(host, own, 1) for host in hosts if (own := [i for i in host.instances if is_open(i, host.name)])]

    @cached_property
    def _alike_hosts(self) -> list[_Alike]:
        use: dict[str, set[object]] = defaultdict(set)
        for pool, amount in self._used.items():
            use[pool.host].add((pool._replace(host=""), amount))
        alike: dict[object, _Alike] = {}
        for each in self._each_host:
            name = each.host.name
            key = self.offer.kinds[name], frozenset(use[name]), *(instance.queue for instance in each.instances)
            alike[key] = alike[key]._replace(hosts=alike[key].hosts + 1) if key in alike else each
        return list(alike.values())


def _gives(bounds: Bounds | None) -> bool:
    return bounds is not None and min(bounds.pools.values()) >= 1


def _most_slots(judge: Judge, hosts: Sequence[_Alike], rule: str, step: int, enough: float) -> tuple[int, bool]:
    """Return a bound on the slots that the request can have, and whether it is sure. This may stop at `enough`."""
    shares: list[tuple[Bounds, int]] = []
    most = total = 0.0
    has_master, is_sure = False, True
    for host, instances, count in hosts:
        own = []
        for instance in instances:
            if (bounds := judge.bounds(host, instance)) and _gives(bounds):
                if enough == 1 and bounds.can_be_master and bounds.is_sure:
                    return 1, True
                own.append(bounds)
        if not own:
            continue
        here = _within_pools([(bounds, 1) for bounds in own], lambda pool: True)
        is_sure_here = all(bounds.is_sure for bounds in own)
        if rule == "$pe_slots":
            most = max(most, here * any(bounds.can_be_master for bounds in own))
            if most >= enough:
                return int(most), is_sure_here
        elif here >= step:
            total += count * (step if rule.isdecimal() else here)
            shares += [(bounds, count) for bounds in own]
            has_master, is_sure = has_master or any(each.can_be_master for each in own), is_sure and is_sure_here
    if has_master:
        most = min(total, _within_pools(shares, lambda pool: not pool.host)) // step * step
    return int(most), is_sure


def _within_pools(shares: Iterable[tuple[Bounds, int]], counts: Callable[[Pool], bool]) -> float:
    """Return the most that queue instances can give together, where several of them draw on one pool."""
    total = 0.0
    drawn: dict[object, dict[Pool, float]] = defaultdict(lambda: defaultdict(float))
    limits: dict[Pool, float] = {}
    for bounds, count in shares:
        total += (own := count * min(bounds.pools.values()))
        for pool in filter(counts, bounds.pools):
            # An instance draws on at most one pool of each such family.
            family = pool.resource, bool(pool.host), bool(pool.queue), pool.pe, pool.quota[:1]
            drawn[family][pool] += own
            limits[pool] = bounds.pools[pool]
    return total - max(
        (sum(max(0, own - limits[pool]) for pool, own in each.items()) for each in drawn.values()), default=0
    )
