"""The cell's resource definitions, as `qconf -sc` prints them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sgetools.errors import SgetoolsError
from sgetools.gridengine.limits import LIMITS, TIME_LIMITS
from sgetools.gridengine.values import BadValue, parse_number
from sgetools.system.text import suggestion

_COLUMNS = ("name", "shortcut", "type", "relop", "requestable", "consumable", "default")


class Complex(NamedTuple):
    name: str
    shortcut: str
    type: str
    relop: str
    requestable: str
    consumable: str
    """NO, YES (per slot), JOB or HOST."""
    default: str


class Complexes:
    def __init__(self, entries: Iterable[Complex]) -> None:
        self._entries = list(entries)
        self._by_name = {entry.shortcut: entry for entry in self} | {entry.name: entry for entry in self}
        self.consumables = [entry for entry in self if entry.consumable != "NO"]
        self._defaults = {entry.name: _amount(entry.default) for entry in self.consumables}

    def __iter__(self) -> Iterator[Complex]:
        return iter(self._entries)

    def get(self, name_or_shortcut: str) -> Complex | None:
        return self._by_name.get(name_or_shortcut)

    def debited_default(self, name: str) -> float:
        """Return what a job that does not request this resource is debited. It is 0 for any but a consumable."""
        return self._defaults.get(name, 0)

    def full_name(self, name_or_shortcut: str) -> str:
        """Refuses one that the cell lacks. Where the complexes are unknown, any name is taken on trust."""
        entry = self.get(name_or_shortcut)
        if self._entries and not entry:
            hint = suggestion(name_or_shortcut, (entry.name for entry in self))
            raise SgetoolsError(f"the cell has no resource {name_or_shortcut}.{hint}")
        return entry.name if entry else name_or_shortcut

    def type_of(self, name: str) -> str:
        """The limits' types are known even without a cell. Empty for any other name that is not listed."""
        if entry := self.get(name):
            return entry.type
        return "TIME" if name in TIME_LIMITS else "MEMORY" if name in LIMITS else ""


def _amount(default: str) -> float:
    try:
        return parse_number(default)
    except BadValue:  # NONE
        return 0


def parse_complexes(text: str) -> Complexes:
    """Goes by the header, because some engines add columns."""
    positions = list(range(len(_COLUMNS)))
    entries = []
    for line in text.splitlines():
        fields = line.lstrip("# ").split()
        if line.startswith("#"):
            if set(_COLUMNS) <= set(fields):
                positions = [fields.index(column) for column in _COLUMNS]
        elif len(fields) > max(positions):
            name, shortcut, kind, relop, requestable, consumable, default = (fields[at] for at in positions)
            entries.append(Complex(name, shortcut, kind.upper(), relop, requestable, consumable.upper(), default))
        elif fields:
            raise SgetoolsError(f"not a line of `qconf -sc`: {line[:80]!r}")
    if not entries:
        raise SgetoolsError("the list of complexes is empty")
    return Complexes(entries)


def parse_resource_list(text: str) -> dict[str, str]:
    """`a=1,b c=2`, as in `qsub -l`. A bare name means TRUE, and the last of two wins."""
    items = (item.partition("=") for item in text.replace(",", " ").split(" ") if item)
    return {name: value if equals else "TRUE" for name, equals, value in items}
