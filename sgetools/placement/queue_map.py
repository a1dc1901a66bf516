"""Sets of queue instances: those that a pattern stands for, and the patterns for what is left of them.

A set is a whole number with a bit for each instance. Hosts are told apart only if one of the names has a host in it.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator
from fnmatch import fnmatchcase
from functools import lru_cache

from sgetools.placement.matching import Maybe, matches, matches_host
from sgetools.placement.offer import Offer

Places = int
EVERYWHERE = -1
_ANOTHER = "another one"
"""Stands for every queue or host that is not known. No name has a space."""
_LONGEST_EXPRESSION = 2000  # The engine's limit is 2048.


def is_plain(name: str) -> bool:
    return not re.search(r"[][*?|&!()]", name)


class QueueMap:
    def __init__(self, offer: Offer | None, named: Collection[str]) -> None:
        """What `named` has and the cell lacks is mapped too, since the cell may have gained it."""
        self._offer, self._has_hosts = offer, any("@" in each for each in named)
        self._groups = {name: host.groups for name, host in offer.hosts.items()} if offer else {}
        real = self._hosts_by_queue(offer) if offer else {}
        strange = {queue for each in named if (queue := each.partition("@")[0]) not in real and queue}
        strange = {each for each in strange if is_plain(each) or not any(fnmatchcase(name, each) for name in real)}
        hosts = sorted(self._groups or {each.partition("@")[2] for each in named} - {""} | {_ANOTHER})
        guessed = dict.fromkeys([*sorted(strange), _ANOTHER], hosts if self._has_hosts else [""])
        self._queues: dict[str, tuple[int, list[str]]] = {}
        self.every: Places = 0
        for name, own in (real | guessed).items():
            self._queues[name] = self.every.bit_length(), own
            self.every |= self._all_of(name)
        self.real: Places = sum(map(self._all_of, real)) if offer else self.every
        self.asked_by = lru_cache(maxsize=1024)(self._asked_by)
        """Return the places that a job's list of queues may mean."""
        self.meant_by = lru_cache(maxsize=None)(self._meant_by)
        """Return the places that a rule's list of patterns means."""
        self.without = lru_cache(maxsize=1024)(self._without)
        """Return a job's list of queues, rewritten to leave out these places. It is empty if nothing is left."""

    def has(self, queue: str) -> bool:
        return queue in self._queues

    def names_of(self, places: Places) -> list[str]:
        """Return the places in words."""
        names = [
            name if places & own == own else f"{name} on some hosts"
            for name in self._queues
            if name != _ANOTHER and places & (own := self._all_of(name))
        ]
        return names or ["any other queue"]

    def _hosts_by_queue(self, offer: Offer) -> dict[str, list[str]]:
        hosts: dict[str, list[str]] = {name: [] for name in offer.queues}
        for host in offer.hosts.values() if self._has_hosts else ():
            for instance in host.instances:
                hosts[instance.queue].append(host.name)
        return {name: own or [""] for name, own in hosts.items()}

    def _all_of(self, queue: str) -> Places:
        start, hosts = self._queues[queue]
        return (1 << len(hosts)) - 1 << start

    def _select(self, takes_queue: Callable[[str], object], takes_host: Callable[[str], object] | None) -> Places:
        queues = list(filter(takes_queue, self._queues))
        if not (takes_host and self._has_hosts):
            return sum(map(self._all_of, queues))
        taken = set(filter(takes_host, {host for queue in queues for host in self._queues[queue][1]}))
        return sum(
            int("".join("01"[host in taken] for host in reversed(hosts)), 2) << start
            for start, hosts in map(self._queues.__getitem__, queues)
        )

    def _is_host(self, pattern: str, host: str) -> Maybe:
        return matches_host(pattern, host, self._groups.get(host, [host] * host.startswith("@")))

    def _asked_by(self, patterns: tuple[str, ...]) -> Places:
        places = 0
        for queue, _, host in (pattern.partition("@") for pattern in patterns):
            places |= self._asked(queue, host) or self._asked(queue, "")  # The host may be new, or be an alias.
        return places

    def _asked(self, queue: str, host: str) -> Places:
        return self._select(
            lambda name: matches(queue or "*", name) is not False,
            (lambda name: self._is_host(host, name) is not False) if host else None,
        )

    def _meant_by(self, patterns: tuple[str, ...]) -> Places:
        places = 0
        for queue, _, host in (pattern.partition("@") for pattern in patterns):
            places |= self._meant(queue or "*", host)
        return places

    def _meant(self, queue: str, host: str) -> Places:
        return self._select(
            lambda name: name == queue or fnmatchcase(name, queue),
            (lambda name: self._is_host(host, name)) if host else None,
        )

    def _without(self, patterns: tuple[str, ...], barred: Places) -> tuple[str, ...]:
        return tuple(dict.fromkeys(left for pattern in patterns for left in self._left_of(pattern, barred)))

    def _left_of(self, pattern: str, barred: Places) -> Iterator[str]:
        if not (asked := self.asked_by((pattern,))) & barred:
            yield pattern
            return
        queue, at, host = pattern.partition("@")
        left = asked & ~barred & self.real
        cut = [name for name in self._queues if self._all_of(name) & asked & barred]
        whole = [name for name in self._queues if self._all_of(name) & left and name not in cut]
        # A queue that is added while the job waits is open to an expression, and closed to a list.
        expression = "&".join([f"({queue})"] * (queue not in ("", "*")) + [f"!{name}" for name in cut])
        is_open = self._all_of(_ANOTHER) & ~barred and _ANOTHER not in cut and len(expression) < _LONGEST_EXPRESSION
        names = [expression] if whole and is_open else [name for name in whole if name != _ANOTHER]
        yield from (f"{name}{at}{host}" for name in names)
        for name in (name for name in cut if self._all_of(name) & left and name != _ANOTHER):
            yield from (f"{name}@{hosts}" for hosts in self._hosts_in(name, left))

    def _hosts_in(self, queue: str, places: Places) -> list[str]:
        """Return a short way to name the hosts on which a queue is among these places."""
        start, hosts = self._queues[queue]
        wanted = {host for at, host in enumerate(hosts, start) if places >> at & 1}
        members: dict[str, set[str]] = {}
        for host in hosts:
            for group in self._groups.get(host, ()):
                members.setdefault(group, set()).add(host)
        names, uncovered = [], set(wanted)
        for group in sorted(members, key=lambda group: (-len(members[group]), group)):
            if members[group] <= wanted and members[group] & uncovered:
                names.append(group)
                uncovered -= members[group]
        names += sorted(uncovered)
        all_but = "&".join(f"!{host}" for host in hosts if host not in wanted)
        is_shorter = len(all_but) < min(_LONGEST_EXPRESSION, len(f",{queue}@".join(names)))
        return [all_but] if is_shorter or _ANOTHER in wanted else names
