"""What running jobs hold of the cell."""

from __future__ import annotations

import contextlib
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sgetools.grants.requests import resolve_requests
from sgetools.gridengine.values import BadValue
from sgetools.gridengine.xml import number
from sgetools.placement.offer import Offer
from sgetools.placement.quotas import Use, counter_for
from sgetools.placement.request import Request


class Pool(NamedTuple):
    """Something that jobs draw one resource from: the cell, a host, a queue instance, an environment or a quota."""

    resource: str
    host: str = ""
    queue: str = ""
    pe: str = ""
    quota: tuple[str, ...] = ()
    """A counter's set, rule and members, but for the host."""


class Share(NamedTuple):
    queue: str
    host: str
    slots: int


class Holder(NamedTuple):
    """A running task, or an advance reservation."""

    request: Request
    """With the parallel environment that it was granted."""
    shares: tuple[Share, ...]
    """The master's first."""
    start: float = 0


def use_of(offer: Offer, holders: Iterable[Holder]) -> dict[Pool, float]:
    alike: dict[Holder, int] = defaultdict(int)
    for holder in holders:
        alike[holder._replace(start=0)] += 1
    used: dict[Pool, float] = defaultdict(float)
    for holder, count in alike.items():
        with contextlib.suppress(BadValue):
            for pool, amount in _draws(offer, holder):
                used[pool] += count * amount
    return used


def _draws(offer: Offer, holder: Holder) -> Iterator[tuple[Pool, float]]:
    request = holder.request
    scopes = {"global": request.resources, "master": request.master_resources, "slave": request.slave_resources}
    requests = resolve_requests({scope: dict(pairs) for scope, pairs in scopes.items()}, offer.complexes)
    for at, (queue, host, slots) in enumerate(holder.shares):
        use = Use(request, request.pe, queue, host, offer.hosts[host].groups if host in offer.hosts else ())
        counters = (counter_for(rules, use, offer.usersets)[0] for rules in offer.quotas if not request.may_be_reserved)
        places = {Pool(""), Pool("", host), Pool("", host, queue), Pool("", pe=request.pe)}
        places |= {Pool("", each.host, quota=each.key) for each in counters if each}
        for name, amount in (requests.granted(slots, is_master=at == 0) | {"slots": slots}).items():
            yield from ((Pool(name, *place[1:]), amount) for place in places if amount and math.isfinite(amount))


def latest_end(offer: Offer, holder: Holder) -> float:
    """Return when `h_rt` ends a task, or inf."""
    queue, host, _ = holder.shares[0]
    instances = offer.hosts[host].instances if host in offer.hosts else ()
    limits = [
        holder.request.asked.get("h_rt"),
        *(each.attributes.get("h_rt") for each in instances if each.queue == queue),
    ]
    return holder.start + min(filter(None, map(number, limits)), default=math.inf)
