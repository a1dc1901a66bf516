"""Telling a sick host from a broken job: on a sick host, several users' jobs fail whose like succeed elsewhere.

- Jobs are alike if they have one owner, and one name but for its digits.
- A failure counts only if its like mostly succeeds on the other hosts, both in all and around that time.
- Of each user only the latest failures in a row count, so a success clears a host.
- These failures must be too many for chance, given how often their like fail elsewhere.
"""

from __future__ import annotations

import bisect
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

_FEWEST_USERS, _FEWEST_IN_A_ROW, _CHANCE = 2, 2, 1e-4
# A sick host fails jobs fast. So that a second one does not outweigh the healthy, no host counts for more runs.
_MOST_WEIGHT = 5
_MOST_WITNESSES = 15


class Run(NamedTuple):
    host: str
    owner: str
    name: str
    end_time: float
    failure: str
    """How it failed, in a few words. Empty for a success."""


class Blame(NamedTuple):
    since: float
    words: str


def blame_hosts(runs: Iterable[Run]) -> dict[str, Blame]:
    by_host: dict[str, dict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for run in sorted(runs, key=lambda run: run.end_time):
        by_host[run.host][run.owner].append(run)
    rates = _FailureRates(run for owners in by_host.values() for own in owners.values() for run in own)
    found = {host: _blame(list(owners.values()), rates) for host, owners in by_host.items()}
    return {host: blame for host, blame in found.items() if blame}


def _blame(by_owner: list[list[Run]], rates: _FailureRates) -> Blame | None:
    failing: list[Run] = []
    users = 0
    for runs in by_owner:
        last_success = max((at for at, run in enumerate(runs) if not run.failure), default=-1)
        telling = [run for run in runs[last_success + 1 :] if rates.tells_of_its_host(run)]
        if len(telling) >= _FEWEST_IN_A_ROW:
            failing, users = failing + telling, users + 1
    if users < _FEWEST_USERS or math.prod(map(rates.elsewhere, failing)) > _CHANCE:
        return None
    since = min(run.end_time for run in failing)
    content = sum(not runs[-1].failure and runs[-1].end_time > since for runs in by_owner)
    if content >= users:
        return None
    mostly = Counter(run.failure for run in failing).most_common(1)[0][0]
    return Blame(
        since, f"{len(failing)} jobs of {users} users failed there ({mostly}), and their like succeed elsewhere"
    )


class _FailureRates:
    def __init__(self, runs: Iterable[Run]) -> None:
        """Runs that are alike come in the order of their ends."""
        counts: dict[tuple[object, str], list[int]] = defaultdict(lambda: [0, 0])
        self._ends: dict[object, dict[str, list[tuple[float, bool]]]] = defaultdict(lambda: defaultdict(list))
        for run in runs:
            like = _likeness(run)
            self._ends[like][run.host].append((run.end_time, bool(run.failure)))
            own = counts[like, run.host]
            own[0], own[1] = own[0] + bool(run.failure), own[1] + 1
        self._on_a_host = {key: _weighed(*own) for key, own in counts.items()}
        self._in_all: dict[object, tuple[float, float]] = defaultdict(lambda: (0, 0))
        for (like, _), (failed, weight) in self._on_a_host.items():
            self._in_all[like] = self._in_all[like][0] + failed, self._in_all[like][1] + weight

    def tells_of_its_host(self, failure: Run) -> bool:
        """Not if its like usually fails, nor if most other hosts failed theirs that ended nearest to it."""
        if self.elsewhere(failure) >= 0.5:
            return False
        others = (ends for host, ends in self._ends[_likeness(failure)].items() if host != failure.host)
        failed = [_nearest_failed(ends, failure.end_time) for ends in islice(others, _MOST_WITNESSES)]
        return 2 * sum(failed) <= len(failed)

    def elsewhere(self, run: Run) -> float:
        """Return how often the run's like fail on other hosts. With nothing to go by, that is half the time."""
        like = _likeness(run)
        (failed, weight), (own_failed, own_weight) = self._in_all[like], self._on_a_host[like, run.host]
        return (round(failed - own_failed, 6) + 0.5) / (weight - own_weight + 1)


def _nearest_failed(ends: list[tuple[float, bool]], time: float) -> bool:
    at = bisect.bisect(ends, (time, False))
    return min(ends[max(at - 1, 0) : at + 1], key=lambda end: abs(end[0] - time))[1]


def _weighed(failed: int, total: int) -> tuple[float, float]:
    weight = min(total, _MOST_WEIGHT)
    return weight * failed / total, weight


def _likeness(run: Run) -> object:
    return run.owner, re.sub(r"\d+", "", run.name)
