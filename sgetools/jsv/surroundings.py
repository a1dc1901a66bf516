"""What the rules know beyond the job itself."""

from __future__ import annotations

from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from sgetools.gridengine.inventory import Inventory
from sgetools.placement.matching import matches
from sgetools.placement.offer import Offer
from sgetools.placement.queue_map import QueueMap, is_plain
from sgetools.placement.room import Room

_NO_DEPARTMENT = "defaultdepartment"


class KnownCell:
    """A copy of a cell's configuration, or with no inventory the lack of one."""

    def __init__(self, inventory: Inventory | None) -> None:
        self.room = Room(Offer(inventory)) if inventory else None
        self._offer = self.room.offer if self.room else None
        kinds = inventory.usersets.items() if inventory else ()
        self._departments = {name for name, each in kinds if "DEPT" in each.get("type", "").upper()}
        self._usersets: dict[str, set[str]] = {}
        for name, entries in self._offer.usersets.items() if self._offer else ():
            for entry in entries:
                self._usersets.setdefault(entry, set()).add(name)
        self.queue_map = lru_cache(maxsize=16)(self._queue_map)
        self.environments_for = lru_cache(maxsize=1024)(self._environments_for)

    def usersets_of(self, user: str, group: str) -> Collection[str]:
        return {*self._usersets.get(user, ()), *self._usersets.get(f"@{group}", ())}

    def departments_of(self, user: str, group: str) -> Collection[str]:
        """A user's own entry goes before that of their group."""
        own = (self._departments.intersection(self._usersets.get(entry, ())) for entry in (user, f"@{group}"))
        return next(filter(None, own), None) or [_NO_DEPARTMENT]

    def rights_of(self, user: str, group: str) -> object:
        """Return something that is equal for users whom the cell's access lists and quotas treat alike."""
        quotas = (rule for rules in self._offer.quotas for rule in rules) if self._offer else ()
        return frozenset(self.usersets_of(user, group)), tuple(rule.names_user(user) for rule in quotas)

    def _queue_map(self, named: frozenset[str]) -> QueueMap:
        return QueueMap(self._offer, named)

    def _environments_for(self, asked: str, named: tuple[str, ...]) -> list[str]:
        """Return the parallel environments that a request may get. Those in `named` may be newer than this copy."""
        if is_plain(asked):
            return [asked]
        known = {*(self._offer.environments if self._offer else ()), *filter(is_plain, named)}
        found = [name for name in known if matches(asked, name) is not False]
        return found if found and self._offer else [*found, *asked.split("|")]


class Surroundings(NamedTuple):
    cell: KnownCell = KnownCell(None)
    submitted: float = 0
    """When a job that is not being submitted now was."""
    department: str = ""
    """The job's own, where that is known."""

    def departments_of(self, user: str, group: str) -> Collection[str]:
        return [self.department] if self.department else self.cell.departments_of(user, group)


NO_CELL = Surroundings()
