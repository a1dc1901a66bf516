"""The request that would have served work which succeeded, with a margin. One job and a group of them share this."""

from __future__ import annotations

import math
from collections.abc import Mapping

from sgetools.diagnosis.suggestion import round_up

MEMORY_MARGIN, TIME_MARGIN = 1.5, 1.25
_MEMORY_STEP, _TIME_STEP = 100 << 20, 600


def enough_memory(peak: float, share: float = 1) -> int:
    """Return the request for a job with this peak, where a request is multiplied by `share`."""
    return math.ceil((MEMORY_MARGIN * peak + _MEMORY_STEP / 2) / share / _MEMORY_STEP) * _MEMORY_STEP


def enough_time(seconds: float) -> int:
    return round_up(max(1, math.ceil(1.6 * TIME_MARGIN * seconds / _TIME_STEP)) * _TIME_STEP, is_time=True)


def with_its_soft_limit(name: str, amount: float, requests: Mapping[str, float]) -> dict[str, float]:
    """Return a request with the soft limit that must not stay above it. A warning before the end keeps its lead."""
    soft = f"s{name[1:]}"
    if not (name.startswith("h_") and soft in requests) or (
        name == "h_rt" and requests[soft] < amount <= requests[name]
    ):
        return {name: amount}
    lead = min(max(0, requests.get(name, 0) - requests[soft]), _TIME_STEP) if name == "h_rt" else 0
    return {name: amount + lead, soft: amount}
