"""How many slots one queue instance can give a request, and from which pools they come.

An *aspect* is one side of a request that can be left out of account: a resource's name, or one of the words below.
"""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple, Optional

from sgetools.gridengine.complexes import Complex
from sgetools.gridengine.values import BadValue, format_duration, format_exact_bytes, format_plain, parse_number
from sgetools.placement.matching import Maybe, any_of, matches, matches_host
from sgetools.placement.offer import Host, Instance, Offer
from sgetools.placement.quotas import Use, counter_for
from sgetools.placement.request import Request
from sgetools.placement.use import Pool

# No resource has a space in its name.
QUEUES, TYPE, ACCESS, FORCED, QUOTA, SLOTS = (
    "its queues",
    "its type",
    "its access",
    "the forced",
    "the quotas",
    "its slots",
)
NUMERIC_TYPES = ("INT", "DOUBLE", "MEMORY", "TIME", "RSMAP", "BOOL")
_COMPARISONS = {
    "<=": operator.le, "<": operator.lt, ">=": operator.ge, ">": operator.gt, "==": operator.eq, "!=": operator.ne,
}  # fmt: skip
# Enough for three times 0.1 to fit 0.3, and too little for a byte more than a host has.
_ROUNDING = 1 + 1e-15


class Bounds(NamedTuple):
    pools: dict[Pool, float]
    """The slots that each pool has enough for."""
    can_be_master: bool
    is_sure: bool


Known = dict[tuple[object, ...], tuple[Optional[dict[Pool, float]], bool]]
"""Pools that do not depend on the rest of a request, each with whether they are sure."""


class Judge:
    """Judges queue instances for one request in one parallel environment, or in none."""

    def __init__(
        self,
        offer: Offer,
        request: Request,
        pe: str,
        ignored: frozenset[str],
        used: Mapping[Pool, float],
        is_now: bool,
        known: Known,
    ) -> None:
        """`known` is shared by the judges of one room."""
        self._known = known
        self._offer, self._request, self._pe, self._ignored = offer, request, pe, ignored
        self._used, self._is_now = used, is_now
        self._needs = list(self._needs_of(request))
        self._is_sure = True
        self.obstacles: dict[str, dict[str, None]] = {}
        """What stood in the way, by aspect: clauses for access and quotas, and for the forced a queue and a -l."""

    def _needs_of(self, request: Request) -> Iterator[tuple[Complex, str, str]]:
        """Return each resource with its value and its scope. A default counts only where the resource is offered."""
        complexes = self._offer.complexes
        scopes = {"global": request.resources, "master": request.master_resources, "slave": request.slave_resources}
        asked = [(name, text, scope) for scope, pairs in scopes.items() for name, text in pairs]
        defaults = (each for each in complexes.consumables if each.name not in request.asked and each.name != "slots")
        asked += [(each.name, each.default, "default") for each in defaults if amount_in(each.default)]
        for name, text, scope in asked:
            if name not in self._ignored and (entry := complexes.get(name)):
                yield entry, text, scope

    def bounds(self, host: Host, instance: Instance) -> Bounds | None:
        """Return None if the request can have no slot there."""
        request, self._is_sure = self._request, not (self._request.master_resources or self._request.slave_resources)
        is_master = QUEUES in self._ignored or self._is_named(request.master_queues or request.queues, host, instance)
        if not (is_master or self._is_named(request.queues, host, instance)) or not self._has_the_type(instance):
            return None
        pools = dict(self._once(Judge._slot_pools, host, instance, self._pe) or {})
        for entry, text, scope in self._needs:
            is_masters = scope == "master" or entry.consumable == "JOB"
            found = self._once(Judge._resource_pools, host, instance, entry, text, scope == "default")
            if found is None or any(slots < 1 for slots in found.values()):
                self._note(entry.name, "")
                if is_masters and self._pe:
                    is_master = False
                elif scope != "slave":
                    return None
            elif not is_masters:  # The master's slot is not a slave's.
                pools |= {pool: slots + (scope == "slave") for pool, slots in found.items()}
        if not (self._is_let_in(host, instance) and self._has_the_forced(host, instance)):
            return None
        for pool, slots, is_masters in self._quota_pools(host, instance):
            is_master = is_master and slots >= 1
            pools |= {} if is_masters else {pool: slots}
        return Bounds(pools, is_master, self._is_sure)

    def _once(
        self, find: Callable[..., dict[Pool, float] | None], host: Host, instance: Instance, *more: object
    ) -> dict[Pool, float] | None:
        if not (known := self._known.get(key := (host.name, instance.queue, more))):
            was_sure, self._is_sure = self._is_sure, True
            known = self._known[key] = find(self, host, instance, *more), self._is_sure
            self._is_sure = was_sure
        self._is_sure &= known[1]
        return known[0]

    def _passes(self, answer: Maybe) -> bool:
        self._is_sure = self._is_sure and answer is not None
        return answer is not False

    def _note(self, aspect: str, words: str) -> None:
        self.obstacles.setdefault(aspect, {})[words] = None

    def _is_named(self, patterns: tuple[str, ...], host: Host, instance: Instance) -> bool:
        def fits(pattern: str) -> Maybe:
            queue, _, where = pattern.partition("@")
            return matches(queue or "*", instance.queue) and (not where or self._is_host(where, host))

        return not patterns or self._passes(any_of(map(fits, patterns)))

    def _is_host(self, pattern: str, host: Host) -> Maybe:
        """A plain name that is no host's may be an alias."""
        if (answer := matches_host(pattern, host.name, host.groups)) is False and re.fullmatch(r"[\w.-]+", pattern):
            return False if self._offer.has_host(pattern) else None
        return answer

    def _has_the_type(self, instance: Instance) -> bool:
        if TYPE in self._ignored or self._pe:
            return TYPE in self._ignored or self._pe in instance.environments
        return "BATCH" in instance.types or (self._request.may_be_immediate and "INTERACTIVE" in instance.types)

    def _is_let_in(self, host: Host, instance: Instance) -> bool:
        places = {
            instance.queue: instance.access,
            f"the host {host.name}": host.access,
            "the cell": self._offer.cell.access,
        }
        if self._pe:
            places[f"the parallel environment {self._pe}"] = self._offer.environments[self._pe].access
        for place, access in places.items() if ACCESS not in self._ignored else ():
            answer, clause = access.admits(self._request, self._offer.usersets) if any(access) else (True, "")
            if not self._passes(answer):
                self._note(ACCESS, f"{place} {clause}")
                return False
        return True

    def _has_the_forced(self, host: Host, instance: Instance) -> bool:
        forced, asked = () if FORCED in self._ignored else self._offer.forced, self._request.asked
        offered = (
            (each, values) for each in forced for values in (self._offer.cell.values, host.values, instance.values)
        )
        lacking = {
            each: values[each.name] for each, values in offered if each.name in values and each.name not in asked
        }
        if lacking:
            texts = {
                each: "1" if each.consumable != "NO" and each.type != "BOOL" else text for each, text in lacking.items()
            }
            self._note(FORCED, f"{instance.queue} " + ",".join(f"{each.name}={text}" for each, text in texts.items()))
        return not lacking

    def _slot_pools(self, host: Host, instance: Instance, pe: str) -> dict[Pool, float]:
        offers = {Pool("slots", host.name, instance.queue): instance.slots, Pool("slots", host.name): math.inf}
        for pool, values in ((Pool("slots"), self._offer.cell.values), (Pool("slots", host.name), host.values)):
            offers |= {pool: amount_in(values["slots"])} if "slots" in values else {}
        offers |= {Pool("slots", pe=pe): self._offer.environments[pe].slots} if pe else {}
        for pool in offers:
            # Another job's exclusive use takes every slot.
            names = self._exclusive_in(pool, host, instance)
            is_taken = any(self._used.get(pool._replace(resource=name)) for name in names)
            offers[pool] = 0 if is_taken else offers[pool] - self._used.get(pool, 0)
        return offers

    def _exclusive_in(self, pool: Pool, host: Host, instance: Instance) -> list[str]:
        values = instance.values if pool.queue else host.values if pool.host else {}
        return [name for name in self._offer.exclusive if name in values]

    def _resource_pools(
        self, host: Host, instance: Instance, entry: Complex, text: str, is_default: bool
    ) -> dict[Pool, float] | None:
        name, cell = entry.name, self._offer.cell
        levels = {
            Pool(name): cell.values,
            Pool(name, host.name): host.values,
            Pool(name, host.name, instance.queue): instance.values,
        }
        offers = {pool: values[name] for pool, values in levels.items() if name in values}
        is_counted = entry.consumable != "NO"
        pools = {
            pool: self._enough_for(entry, text, pool, amount_in(offer)) for pool, offer in offers.items() if is_counted
        }
        if is_default:
            return pools
        if name == "hostname":
            return pools if self._passes(self._is_host(text, host)) else None
        fixed = [*(() if is_counted else offers.values()), *filter(None, [instance.attributes.get(name)])]
        answers = {_satisfies(entry, text, offer) for offer in fixed}
        if name in self._offer.load_values and (is_counted or not fixed or self._is_now):
            answers.add(self._load_allows(entry, text, host, is_offered=bool(offers)))
        if not (answers or offers):
            return None
        # Of several amounts the tightest counts. Which of several words does is left to the engine.
        is_mixed = entry.relop in ("==", "!=") and len(answers) > 1
        return (
            pools
            if self._passes(None if is_mixed else False not in answers and (None not in answers or None))
            else None
        )

    def _load_allows(self, entry: Complex, text: str, host: Host, is_offered: bool) -> Maybe:
        value = host.loads.get(entry.name) or self._offer.cell.loads.get(entry.name)
        if self._is_now or entry.name not in self._offer.changing_loads:
            return _satisfies(entry, text, value) if value else True if is_offered else False if self._is_now else None
        total = host.loads.get(entry.name.removesuffix("_free") + "_total")
        return _satisfies(entry, text, total) if total else True if is_offered else None

    def _enough_for(self, entry: Complex, text: str, pool: Pool, capacity: float) -> float:
        amount = amount_in(text)
        if entry.relop == "EXCL":
            return 0 if amount and (not capacity or self._used.get(pool._replace(resource="slots"))) else math.inf
        if not amount or capacity == math.inf:
            return math.inf
        times = math.floor((capacity - self._used.get(pool, 0)) / amount * _ROUNDING)
        return times if entry.consumable == "YES" or times < 1 else math.inf

    def _quota_pools(self, host: Host, instance: Instance) -> Iterator[tuple[Pool, float, bool]]:
        """Return each with its slots, and whether only the master draws on it."""
        if QUOTA in self._ignored or not self._offer.quotas:
            return
        if self._request.may_be_reserved:
            self._is_sure = False
            return
        use = Use(self._request, self._pe, instance.queue, host.name, host.groups)
        needs = {entry.name: (entry, text) for entry, text, scope in self._needs if scope in ("global", "default")}
        for rules in self._offer.quotas:
            counter, is_sure = counter_for(rules, use, self._offer.usersets)
            self._passes(is_sure or None)
            for name, limit in counter.rule.limits if counter else ():
                assert counter
                if name != "slots" and name not in needs:
                    continue
                pool, capacity = Pool(name, counter.host, quota=counter.key), _quota_amount(limit, host)
                if name == "slots" or needs[name][0].consumable != "NO":
                    if not self._passes(capacity is not None or None) or capacity is None:
                        continue
                    used = self._used.get(pool, 0)
                    slots = capacity - used if name == "slots" else self._enough_for(*needs[name], pool, capacity)
                else:
                    slots = math.inf if self._passes(_satisfies(*needs[name], limit)) else 0
                if slots < self._request.fewest_slots:
                    held = self._used.get(pool, 0)
                    in_use = f", and {show(needs[name][0], held) if name in needs else int(held)} is in use" * bool(
                        held
                    )
                    self._note(QUOTA, f"{counter.rule.name} allows {name}={limit}{in_use}")
                yield pool, slots, name in needs and needs[name][0].consumable == "JOB" and bool(self._pe)


@lru_cache(maxsize=4096)
def amount_in(text: str) -> float:
    """Return 0 for what is no number."""
    try:
        amount = parse_number(text)
    except BadValue:
        return 0
    return amount if amount > 0 else 0


def show(entry: Complex, amount: float) -> str:
    """Return an amount as `qsub -l` takes it."""
    return {"MEMORY": format_exact_bytes, "TIME": format_duration}.get(entry.type, format_plain)(amount)


def _quota_amount(limit: str, host: Host) -> float | None:
    """Return None for a formula, unless it is `$resource` or that times a number."""
    if "$" not in limit:
        return amount_in(limit)
    match = re.fullmatch(r"\$(\w+)(?:\*([\d.]+))?", limit)
    value = match and (host.values | host.fixed_loads).get(match[1])
    return amount_in(value) * amount_in(match[2] or "1") if match and value else None


@lru_cache(maxsize=4096)
def _satisfies(entry: Complex, text: str, offer: str) -> Maybe:
    if entry.type in NUMERIC_TYPES:
        try:
            compare = _COMPARISONS.get(entry.relop)
            return compare(parse_number(text), parse_number(offer)) if compare else None
        except BadValue:
            return None
    answer = matches(text, offer) if entry.type in ("STRING", "RESTRING") else matches(text.lower(), offer.lower())
    return answer if entry.relop == "==" else None
