"""The file on how busy an attempt kept one host's GPUs: `FIRST LAST SAMPLES BUSY`.

Those are the times of the first and the last sample, the samples of all its GPUs, and the sum of their shares of use.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from typing import NamedTuple

from sgetools.gridengine.accounting import CLOCK_SLACK
from sgetools.system.files import read_if_present


class GpuUse(NamedTuple):
    first: float
    last: float
    samples: float
    busy: float

    def dump(self) -> bytes:
        return b"%d %d %d %.2f\n" % self


def busy_share(paths: Iterable[str], start: float, end: float) -> float | None:
    """Return the share for the attempt with these times, or None if none of the files is of it."""
    samples = busy = 0.0
    for path in paths:
        with contextlib.suppress(ValueError, TypeError):
            use = GpuUse(*map(float, read_if_present(path, 200).split()))
            if (
                start - CLOCK_SLACK <= use.first <= end + 1
                and use.last >= start - 1
                and 0 <= use.busy <= use.samples < 1e9
            ):
                samples, busy = samples + use.samples, busy + use.busy
    return busy / samples if samples else None
