"""Task ranges in Grid Engine's notation: `7`, `1-100:2`, `3,5,10-20`."""

from __future__ import annotations

import re
from collections.abc import Iterable

from sgetools.errors import SgetoolsError

_RANGE = re.compile(r"(?:(\d{1,10})|(\d{1,10})?-(\d{1,10})?(?::(\d{1,10}))?)", re.ASCII)
_OPEN_END = 2**32


def parse_ranges(text: str) -> list[range]:
    """Return the ranges in a text. Either end may be left open: `500-`, `-20`."""
    ranges = []
    for part in text.split(","):
        match = _RANGE.fullmatch(part.strip())
        if match:
            only, first, last, step = match.groups()
            start, stop, stride = int(only or first or 1), int(only or last or _OPEN_END), int(step or 1)
        if not match or start > stop or not stride:
            raise SgetoolsError(f"{part[:40]!r} is not a task range: write it like 7, 500- or 1-100:2.")
        ranges.append(range(start, stop + 1, stride))
    return ranges


def format_ranges(numbers: Iterable[int]) -> str:
    """Return these numbers as few ranges, for a person to read."""
    ordered = sorted(set(numbers))
    texts = []
    at = 0
    while at < len(ordered):
        first, end = ordered[at], at + 1
        step = ordered[end] - first if end < len(ordered) else 1
        while end < len(ordered) and ordered[end] - ordered[end - 1] == step:
            end += 1
        if step > 1 and end - at == 2:  # The second may begin a longer run.
            end -= 1
        last = ordered[end - 1]
        texts.append(str(first) if last == first else f"{first}-{last}" + (f":{step}" if step > 1 else ""))
        at = end
    return ",".join(texts)


def ranges_for_qsub(numbers: Iterable[int], step: int) -> list[str]:
    """Return arguments for `qsub -t` that run exactly these tasks of an array with this step.

    Each has that step and no other, because a task reads from SGE_TASK_STEPSIZE how much of the work is its own.
    """
    runs: list[list[int]] = []
    for number in sorted(set(numbers)):
        if runs and number - runs[-1][1] == step:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    if step > 1:
        return [f"{first}-{last}:{step}" for first, last in runs]
    return [str(first) if first == last else f"{first}-{last}" for first, last in runs]


def first_slot_range(text: str) -> str:
    """Return what a JSV is told of `-pe`'s slots. The engine sorts the ranges, and makes one of two single numbers."""
    first, second, *_ = [*sorted(text.split(","), key=lambda each: (len(low := each.partition("-")[0]), low)), ""]
    return f"{first}-{second}" if first.isdecimal() and second.isdecimal() else first
