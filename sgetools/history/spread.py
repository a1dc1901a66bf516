"""How much of one resource a group's jobs needed, in the units of a request."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from typing import TypeVar

K = TypeVar("K")
SERVED = 0.99
"""The share of a group's jobs that its suggestion is to serve. Of fewer than a hundred, that is all."""
_STEPS_TO_DOUBLE = 8


class Spread:
    __slots__ = ("fresh", "steps", "top", "known", "killed", "most_asked", "weight", "asked")

    def __init__(self) -> None:
        self.fresh: list[float] = []
        """What jobs that succeeded used. `condense` moves it into `steps`, which count by the logarithm."""
        self.steps: dict[int, int] = {}
        self.known: dict[float, int] = {}
        """The requests that the other jobs are taken to need."""
        self.top = self.most_asked = self.weight = self.asked = 0.0
        self.killed = 0

    @property
    def jobs(self) -> int:
        return sum(self.steps.values()) + sum(self.known.values())

    def add_request(self, amount: float, weight: float) -> None:
        if amount > self.most_asked:
            self.most_asked = amount
        self.weight += weight
        self.asked += amount * weight

    def add_need(self, amount: float, jobs: int = 1) -> None:
        self.known[amount] = self.known.get(amount, 0) + jobs

    def condense(self) -> None:
        if fresh := self.fresh:
            ceil, log2 = math.ceil, math.log2
            _add(
                self.steps, Counter([ceil(_STEPS_TO_DOUBLE * log2(amount)) if amount > 0 else -99 for amount in fresh])
            )
            self.top, self.fresh = max(self.top, max(fresh)), []

    def merge(self, other: Spread) -> None:
        _add(self.steps, other.steps)
        _add(self.known, other.known)
        self.top, self.most_asked = max(self.top, other.top), max(self.most_asked, other.most_asked)
        self.weight, self.asked = self.weight + other.weight, self.asked + other.asked
        self.killed += other.killed

    def enough(self, with_margin: Callable[[float], float]) -> float:
        """Return the request that serves that share of them. What has succeeded needs no more than it was given."""
        needs = Counter(self.known)
        for step, count in self.steps.items():
            used = min(self.top, 2 ** (step / _STEPS_TO_DOUBLE))
            needs[min(with_margin(used), self.most_asked or math.inf)] += count
        left = math.ceil(SERVED * self.jobs)
        return next((need for need in sorted(needs) if (left := left - needs[need]) <= 0), 0)


def _add(counts: dict[K, int], more: dict[K, int]) -> None:
    for key, count in more.items():
        counts[key] = counts.get(key, 0) + count
