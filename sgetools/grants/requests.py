"""A job's requests for consumables and limits, and their totals on a host."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from sgetools.gridengine.complexes import Complex, Complexes
from sgetools.gridengine.limits import LIMITS
from sgetools.gridengine.values import format_plain, parse_number

REQUEST_PREFIX = "SGE_RES_"
GRANTED_PREFIX = "SGE_GRANTED_"
REASON_FILE_VARIABLE = "SGE_ABORT_REASON_FILE"
SIGNATURE_VARIABLE = "SGETOOLS_SIGNED"
DEADLINE_VARIABLE = "SGE_DEADLINE"
SHORTAGE_VARIABLE = "SGETOOLS_SHORTAGE"
SEAL_VARIABLE = "SGE_TOOLS_SEAL"
RESERVED = (
    REQUEST_PREFIX,
    GRANTED_PREFIX,
    REASON_FILE_VARIABLE,
    SIGNATURE_VARIABLE,
    DEADLINE_VARIABLE,
    SHORTAGE_VARIABLE,
    SEAL_VARIABLE,
)


class Request(NamedTuple):
    name: str
    consumable: str
    """The complex's column: YES, JOB or HOST, or NO for a mere limit."""
    origin: str
    """`default`, or the request's scope: `global`, `master` or `slave`."""
    text: str

    @property
    def amount(self) -> float:
        return parse_number(self.text)


class SlaveRules(NamedTuple):
    """How a parallel environment counts slave requests on a job's master host."""

    job_is_first_task: bool = True
    ign_sreq_on_mhost: bool = False

    @classmethod
    def of(cls, environment: Mapping[str, str]) -> SlaveRules:
        """Return the rules of a parallel environment, from what `qconf -sp` shows."""
        return cls(
            *(environment.get(name, str(usual)).upper() == "TRUE" for name, usual in cls._field_defaults.items())
        )

    def slave_tasks(self, slots: int) -> int:
        return 0 if self.ign_sreq_on_mhost else slots - self.job_is_first_task


USUAL_RULES = SlaveRules()


class Requests(NamedTuple):
    items: tuple[Request, ...] = ()
    reservation: int = 0

    def by_name(self) -> dict[str, Request]:
        """Return the requests by name. A scoped job's request is that of its master task."""
        return {request.name: request for request in reversed(self.items)}

    @property
    def has_slave_requests(self) -> bool:
        return any(request.origin == "slave" and request.consumable != "NO" for request in self.items)

    def granted(self, slots: int, rules: SlaveRules = USUAL_RULES, *, is_master: bool = True) -> dict[str, float]:
        """Return what the scheduler debits of each consumable on one host, where the job has `slots` slots."""
        origins: dict[tuple[str, str], dict[str, float]] = {}
        for request in self.items:
            if request.consumable != "NO":
                origins.setdefault((request.name, request.consumable), {})[request.origin] = request.amount
        totals = {}
        for (name, kind), amounts in origins.items():
            # A default that is not 0 is debited in place of scoped requests.
            if (overall := amounts.get("global", amounts.get("default"))) is not None:
                totals[name] = _times(overall, {"YES": slots, "HOST": 1}.get(kind, is_master))
            else:
                slaves = rules.slave_tasks(slots) if is_master else slots
                for_slaves = _times(amounts.get("slave", 0), slaves if kind == "YES" else min(slaves, 1))
                totals[name] = _times(amounts.get("master", 0), is_master) + for_slaves
        return totals

    def request_variables(self) -> dict[str, str]:
        return {variable_name(REQUEST_PREFIX, name): request.text for name, request in self.by_name().items()}

    def dumps(self) -> str:
        return ",".join([str(self.reservation), *(":".join(request) for request in self.items)])

    @classmethod
    def loads(cls, text: str) -> Requests:
        reservation, *items = text.split(",")
        return cls(tuple(Request(*item.split(":")) for item in items), int(reservation))


def _times(amount: float, count: int) -> float:
    return amount * count if count else 0  # An amount may be infinite.


def variable_name(prefix: str, resource: str) -> str:
    return prefix + "".join(letter if letter.isascii() and letter.isalnum() else "_" for letter in resource)


def resolve_requests(hard: Mapping[str, Mapping[str, str]], complexes: Complexes, reservation: int = 0) -> Requests:
    """Return the consumables and limits among a job's hard requests, then the defaults that it is debited."""
    items: dict[tuple[str, str], Request] = {}
    for scope in ("global", "master", "slave"):
        for name, text in hard.get(scope, {}).items():
            entry = complexes.get(name)
            if entry and (entry.consumable != "NO" or entry.name in LIMITS):
                items[entry.name, scope] = _request(entry, scope, text)
    for entry in complexes.consumables:
        if (entry.name, "global") not in items and complexes.debited_default(entry.name):
            items[entry.name, "default"] = _request(entry, "default", entry.default)
    return Requests(tuple(items.values()), reservation)


def _request(entry: Complex, origin: str, text: str) -> Request:
    amount = parse_number(text)
    as_typed = entry.type != "TIME" and re.fullmatch(r"(?a)[\w.+-]+", text)
    return Request(entry.name, entry.consumable, origin, text if as_typed else format_plain(amount))
