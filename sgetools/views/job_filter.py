"""Which jobs `sgetools jobs` is asked for."""

from __future__ import annotations

import math
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from sgetools.gridengine.complexes import Complexes
from sgetools.gridengine.host_names import short_name
from sgetools.gridengine.values import BadValue, parse_number
from sgetools.views.rows import Row, matches_any


class Filter(NamedTuple):
    """The options of `sgetools jobs` that select rows.

    Names are shell patterns. Within a field any value may match, and every field that is given must.
    """

    owners: Sequence[str] = ()
    names: Sequence[str] = ()
    states: Sequence[str] = ()
    queues: Sequence[str] = ()
    hosts: Sequence[str] = ()
    reasons: Sequence[str] = ()
    resources: Sequence[str] = ()
    """`name` or `name=value`, all of which the job must request."""
    since: float = 0
    until: float = math.inf

    @property
    def is_about_waiting(self) -> bool:
        return bool(self.states) and set(self.states) <= {"pending", "held", "error"}

    @property
    def needs_history(self) -> bool:
        """Whether qstat's list alone cannot say which waiting jobs pass."""
        return bool(self.queues or self.hosts or self.reasons or self.resources or self.until < math.inf)

    def with_full_names(self, complexes: Complexes) -> Filter:
        parts = (text.partition("=") for text in self.resources)
        return self._replace(resources=[complexes.full_name(name) + equals + value for name, equals, value in parts])

    def passes(self, row: Row) -> bool:
        hosts = [name for host in row["hosts"] for name in (host, short_name(host))]
        fields = (
            (self.owners, [row["owner"]]),
            (self.names, [row["name"]]),
            (self.states, row["task_states"]),
            (self.queues, row["queues"]),
            (self.hosts, hosts),
            (self.reasons, [row["reason"], *row["reasons"]]),
        )
        return (
            all(matches_any(words, patterns) for patterns, words in fields if patterns)
            and all(_requests(row["requests"], wanted) for wanted in self.resources)
            and (row["end_time"] or math.inf) >= self.since
            and (row["end_time"] or row["submission_time"] or row["start_time"] or 0) < self.until
        )


def _requests(requests: dict[str, str], wanted: str) -> bool:
    name, _, value = wanted.partition("=")
    if name not in requests or not value:
        return name in requests
    try:
        return parse_number(requests[name]) == parse_number(value)
    except BadValue:
        return fnmatchcase(requests[name], value)
