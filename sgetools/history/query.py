"""What a report asks of accounting: how attempts are grouped, which of them count, and what is added up."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from sgetools.diagnosis.verdict import COMPLETED, Outcome
from sgetools.gridengine.accounting import Entry
from sgetools.gridengine.accounting_totals import COLUMNS, QUARTER, Successes, values_in
from sgetools.gridengine.complexes import Complexes
from sgetools.history.use import Reservation, reservation_of

K = TypeVar("K")
V = TypeVar("V")
Group = tuple[Any, ...]
"""A value for each of a query's keys."""
TIME_KEYS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m"}
_COLUMN_OF = {"user": "owner", "queue": "queue", "host": "host", "project": "project"}
KEYS = ("reason", "cause", *_COLUMN_OF, "name", *TIME_KEYS)
HOUR = "hour"
"""One more key, for the page: when the hour began."""
# The number at the end, with any others that only a separator keeps from it.
_SAMPLE = re.compile(r"(?:(?<=[_.-])\d+[_.-])*\d+(?=\)?(?:\.[A-Za-z]{1,4})?$)", re.ASCII)
_MOST_REMEMBERED = 50_000


def family_of(name: str) -> str:
    """Return a job's name with `*` for its sample's number: `align_*.sh`."""
    return _SAMPLE.sub("*", name, count=1) if len(name) < 600 else name


class Selection(NamedTuple):
    """Which attempts count."""

    words: str = ""
    """Differs from that of any other selection."""
    columns: tuple[str, ...] = ()
    """The COLUMNS that `takes` looks at."""
    takes: Callable[[Mapping[str, str], Outcome], bool] = lambda values, outcome: True
    takes_name: Callable[[str], bool] | None = None


class Query(NamedTuple):
    by: tuple[str, ...]
    since: float = 0
    until: float = math.inf
    selection: Selection = Selection()
    complexes: Complexes | None = None
    """With them, use is held against what was reserved."""
    gpus: tuple[str, ...] = ()

    @property
    def identity(self) -> object:
        """Equal for queries that make the same of a piece of accounting which lies within both their periods."""
        zone = time.tzname, time.timezone
        return self.by, self.selection.words, self.complexes and tuple(self.complexes.consumables), self.gpus, zone


class Kind(NamedTuple):
    """What attempts have in common that are added up together."""

    group: Group | None
    """None for those that do not count."""
    outcome: Outcome
    slots: int
    is_parallel: bool = False
    reserved: Reservation | None = None


class Memo(dict[K, V]):
    """A function's results by its argument, for a loop in which a call would be too slow."""

    def __init__(self, function: Callable[[K], V]) -> None:
        self._function = function

    def __missing__(self, key: K) -> V:
        if len(self) > _MOST_REMEMBERED:
            self.clear()
        return self.setdefault(key, self._function(key))


class Sorter:
    """Gives lines and entries their kind."""

    def __init__(self, query: Query) -> None:
        self._query, selection = query, query.selection
        grouped = (_COLUMN_OF[key] for key in query.by if key in _COLUMN_OF)
        measured = ("category", "pe") if query.complexes else ()
        self._columns = tuple(dict.fromkeys((*grouped, *selection.columns, *measured)))
        assert set(self._columns) <= COLUMNS.keys()
        self._names = Memo(self._name) if "name" in query.by or selection.takes_name else None
        self._raw_names: Memo[bytes, object] = Memo(lambda name: self._name(name.decode("utf-8", "replace")))
        self._times = Memo(self._time) if {HOUR, *TIME_KEYS} & set(query.by) else None
        self._kinds: Memo[Any, Kind] = Memo(self._kind)
        self.kinds_of_successes: Memo[Any, Kind] = Memo(self._kind_of_successes)
        """By their keys in `Successes.batches`."""
        self._reservations: Memo[tuple[str, int], Reservation] = Memo(
            lambda key: reservation_of(key[0], key[1], query.complexes or Complexes(()), query.gpus)
        )

    def successes(self) -> Successes:
        query, names = self._query, None if self._names is None else self._raw_names
        return Successes(self._columns, (query.since, query.until), names, self._times, with_use=bool(query.complexes))

    def _kind_of_successes(self, key: tuple[tuple[bytes, ...], object, object]) -> Kind:
        slots, texts = values_in(key[0])
        return self._kinds[texts, slots, key[1], key[2], COMPLETED]

    def kind_of(self, entry: Entry, outcome: Outcome) -> Kind:
        name = self._names is None or self._names[entry.name]
        when = self._times is None or self._times[int((entry.time or entry.written_about) // QUARTER)]
        return self._kinds[
            tuple([getattr(entry, column) for column in self._columns]), entry.slots, name, when, outcome
        ]

    def _name(self, name: str) -> str | None:
        takes_name = self._query.selection.takes_name
        return None if takes_name and not takes_name(name) else family_of(name) * ("name" in self._query.by)

    def _time(self, quarter: int) -> tuple[object, ...]:
        moment = time.localtime(quarter * QUARTER)
        hour = quarter * QUARTER - 60 * moment.tm_min
        keys = (key for key in self._query.by if key == HOUR or key in TIME_KEYS)
        return tuple(hour if key == HOUR else time.strftime(TIME_KEYS[key], moment) for key in keys)

    def _kind(self, key: tuple[tuple[str, ...], int, Any, Any, Outcome]) -> Kind:
        texts, slots, name, when, outcome = key
        values, times = dict(zip(self._columns, texts)), iter(when if self._times is not None else ())
        own = {"reason": outcome[:2], "cause": outcome.cause, "name": name}
        own |= {key: values[column] for key, column in _COLUMN_OF.items() if column in values}
        group = tuple(own[key] if key in own else next(times) for key in self._query.by)
        counts = name is not None and self._query.selection.takes(values, outcome)
        reserved = self._reservations[values["category"], slots] if self._query.complexes else None
        return Kind(group if counts else None, outcome, slots, bool(values.get("pe")), reserved)
