"""Resource quota sets. In each set the first rule that matches counts, with one counter or one for each `{member}`."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from sgetools.gridengine.complexes import parse_resource_list
from sgetools.placement.matching import Maybe, all_of, any_of, is_member, matches, matches_host, negated
from sgetools.placement.request import Request

_FILTERS = ("users", "projects", "pes", "queues", "hosts")


class Rule(NamedTuple):
    name: str
    """With its set's, as qquota shows it."""
    filters: tuple[tuple[str, bool, tuple[str, ...]], ...]
    """Each with whether its members are counted apart, and its patterns."""
    limits: tuple[tuple[str, str], ...]

    def takes_host(self, host: str, groups: Collection[str]) -> Maybe:
        patterns = next((patterns for kind, _, patterns in self.filters if kind == "hosts"), ())
        return _passes(patterns, lambda pattern: matches_host(pattern, host, groups))

    def names_user(self, user: str) -> tuple[Maybe, ...]:
        """Return whether each of its patterns of users fits this name."""
        return tuple(matches(pattern, user) for kind, _, own in self.filters if kind == "users" for pattern in own)


class Counter(NamedTuple):
    rule: Rule
    host: str
    """Empty if it counts over all hosts."""
    others: tuple[str, ...]

    @property
    def key(self) -> tuple[str, ...]:
        return *self.rule.name.split("/", 1), *self.others


class Use(NamedTuple):
    """A job on one queue instance, as rules see it."""

    request: Request
    pe: str
    queue: str
    host: str
    host_groups: Collection[str]


def parse_quotas(text: str) -> list[list[Rule]]:
    """Return the rules of each set that is enabled."""
    sets = []
    for block in re.findall(r"(?ms)^\{$(.*?)^\}", text.replace("\\\n", " ")):
        name = re.search(r"(?m)^\s*name\s+(\S+)", block)
        if name and re.search(r"(?im)^\s*enabled\s+(true|1)\b", block):
            lines = re.findall(r"(?m)^\s*limit\s+(.*?)\bto\s+(\S.*)", block)
            sets.append([_rule(name[1], at, *line) for at, line in enumerate(lines, 1)])
    return sets


def _rule(set_name: str, place: int, filters: str, limits: str) -> Rule:
    words = re.sub(r",\s+", ",", filters).split()
    named = dict(zip(words[::2], words[1::2]))
    parsed = tuple(
        (key, named[key][0] == "{", tuple(named[key].strip("{}").split(","))) for key in _FILTERS if key in named
    )
    return Rule(f"{set_name}/{named.get('name', place)}", parsed, tuple(parse_resource_list(limits).items()))


def counter_for(
    rules: Sequence[Rule], use: Use, usersets: Mapping[str, Collection[str]]
) -> tuple[Counter | None, bool]:
    """Return the set's counter for this use, if it has one, and whether that is sure."""
    request = use.request
    values = {"users": request.owner, "projects": request.project, "pes": use.pe, "queues": use.queue}

    def fits(kind: str, pattern: str) -> Maybe:
        if kind == "users" and pattern.startswith("@"):
            return is_member(request, usersets[pattern[1:]]) if pattern[1:] in usersets else None
        return bool(values[kind]) and matches(pattern, values[kind])

    for rule in rules:
        others = (_passes(patterns, partial(fits, kind)) for kind, _, patterns in rule.filters if kind != "hosts")
        if (applies := all_of([*others, rule.takes_host(use.host, use.host_groups)])) is None:
            return None, False
        if applies:
            apart = [kind for kind, is_apart, _ in rule.filters if is_apart]
            return Counter(rule, use.host * ("hosts" in apart), tuple(values.get(kind, "") for kind in apart)), True
    return None, True


def _passes(patterns: Sequence[str], fits: Callable[[str], Maybe]) -> Maybe:
    wanted = [pattern for pattern in patterns if not pattern.startswith("!")]
    excluded = any_of(fits(pattern[1:]) for pattern in patterns if pattern.startswith("!"))
    return all_of([negated(excluded), any_of(map(fits, wanted)) if wanted else True])
