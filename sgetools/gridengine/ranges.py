"""Task ranges in Grid Engine's notation: `7`, `1-100:2`, `3,5,10-20`."""

from __future__ import annotations

import re
from collections.abc import Iterable

from sgetools.errors import SgetoolsError

_RANGE = re.compile(r"(?:(\d{1,10})|(\d{1,10})?-(\d{1,10})?(?::(\d{1,10}))?)", re.ASCII)
_OPEN_END = 2**32


def parse_ranges(text: str) -> list[range]:
    """Either end may be left open: `500-`, `-20`."""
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


def range_texts(numbers: Iterable[int]) -> list[str]:
    """Few ranges that hold exactly these numbers. `qsub -t` takes one at a time."""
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
    return texts


def format_ranges(numbers: Iterable[int]) -> str:
    return ",".join(range_texts(numbers))
