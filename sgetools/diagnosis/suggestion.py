"""The requests to submit a job with again, after it has reached a limit.

What a job had used when it was stopped is only a floor on what it needs, so the amounts are generous.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

from sgetools.diagnosis.record import Record
from sgetools.gridengine.limits import MEMORY_KINDS, TIME_LIMITS

_MARGIN = 1.25
_LEAST_TIME = 60
# Where a single request was refused and nothing says how large it was.
_LEAST_MORE_BYTES = 1 << 30
# Less than this much more is not worth another run.
_LEAST_GAIN = 1.05


class Fit(NamedTuple):
    """Whether a cluster would run a job with certain requests."""

    objection: str = ""
    """Why not as the job was submitted, as a clause."""
    other_queue: str = ""
    """One that would, if the job named it."""


Room = Callable[[Mapping[str, float]], Fit]


class Suggestion(NamedTuple):
    requests: dict[str, int] = {}
    """As for `qsub -l`, the limit that was reached first."""
    other_queue: str = ""
    objection: str = ""
    """Why it is less than the job should get, or nothing at all."""


def suggest(record: Record, room: Room = lambda requests: Fit()) -> Suggestion:
    """Return the requests that the job should get or, failing that, the most that there is room for."""
    verdict = record.verdict
    if not (verdict.limit and verdict.limit_value):
        return Suggestion()
    slots = verdict.limit_slots or 1
    wanted = round_up(_wanted(record) / slots, verdict.limit in TIME_LIMITS)
    least = math.ceil(max(_LEAST_GAIN * verdict.limit_value, verdict.needed or 0, _projected(record) or 0) / slots)
    fit = room(_requests(record, wanted))
    if not fit.objection or fit.other_queue:
        return Suggestion(_requests(record, wanted), fit.other_queue, fit.objection)
    for may_move in (False, True):

        def fits(amount: int, may_move: bool = may_move) -> bool:
            found = room(_requests(record, amount))
            return not found.objection or (may_move and bool(found.other_queue))

        if least < wanted and fits(least):
            requests = _requests(record, _largest(fits, least, wanted))
            return Suggestion(requests, room(requests).other_queue, fit.objection)
    return Suggestion(objection=room(_requests(record, min(least, wanted))).objection or fit.objection)


def round_up(amount: float, is_time: bool) -> int:
    """Return a round amount that is not smaller."""
    steps = (3600, 600, 60, 1) if is_time else (1 << 30, 100 << 20, 1 << 20, 1 << 10, 1)
    step = next((step for step in steps if amount >= 2 * step), 1)
    return math.ceil(amount / step) * step


def _wanted(record: Record) -> float:
    """Return the total that the job should get on its host."""
    verdict = record.verdict
    limit, used = verdict.limit_value or 0, verdict.used or 0
    if projected := _projected(record):
        return _MARGIN * max(projected, limit)
    if verdict.limit in TIME_LIMITS:
        return max(2 * limit, _MARGIN * used, _LEAST_TIME)
    if_refused = limit + max(limit, _LEAST_MORE_BYTES, _MARGIN * (verdict.needed or 0))
    if not used:
        return if_refused
    peak = record.peak_rss if (verdict.limit or "").endswith("rss") else record.peak_vmem
    return max(if_refused if verdict.cause else 2 * limit, _MARGIN * max(used, 0 if verdict.task_host else peak or 0))


def _projected(record: Record) -> float | None:
    """Return the time that the whole job would take, by the progress that it reported."""
    verdict = record.verdict
    if verdict.limit in TIME_LIMITS and record.progress and 1 <= record.progress < 100:
        return max(verdict.used or 0, verdict.limit_value or 0) * 100 / record.progress
    return None


def _requests(record: Record, amount: int) -> dict[str, int]:
    """Return the limit at this amount, and the job's other limits that would then stop it, raised to match."""
    verdict, others = record.verdict, record.requested_limits
    name, old = verdict.limit or "", (verdict.limit_value or 1) / (verdict.limit_slots or 1)
    kind, more = name[2:], amount - old
    if name in TIME_LIMITS:
        # The other clock goes on in step.
        other, used = (
            ("cpu", (record.cpu or 0) / (record.slots or 1)) if kind == "rt" else ("rt", record.wallclock or 0)
        )
        lowest = min((value for key, value in others.items() if key[2:] == other), default=math.inf)
        raises = {other: _MARGIN * used * amount / old - lowest}
    else:
        raises = dict.fromkeys(("vmem",) if kind == "stack" else (), more)
    requests = {name: amount}
    for key, value in others.items():
        is_alike = key[2:] == kind or (kind in MEMORY_KINDS and key[2:] in MEMORY_KINDS)
        by = more if is_alike and value < 1.1 * amount else raises.get(key[2:], 0)
        if key != name and by > 0:
            requests[key] = math.ceil(value + by) if key in TIME_LIMITS else math.ceil((value + by) / 2**20) << 20
    return requests


def _largest(fits: Callable[[int], bool], low: int, high: int) -> int:
    """Return the largest amount that fits, given that `low` does and `high` does not."""
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if fits(middle) else (low, middle)
    return low
