"""The inner loop of a report: sorting the plain successes in a block of accounting without building a record."""

from __future__ import annotations

import math
from collections.abc import Container, Mapping, Sequence
from operator import itemgetter
from typing import Any

from sgetools.gridengine.accounting import known
from sgetools.gridengine.values import epoch_seconds

COLUMNS = {"slots": 34, "queue": 0, "host": 1, "owner": 3, "project": 31, "pe": 33, "category": 39}
QUARTER = 900
"""Every hour and day begins at a multiple of these seconds, in any time zone."""
Row = tuple[float, float, float, float, int, int, float, float]
"""An attempt's wallclock, CPU time, peak virtual and resident memory, job, task, start and end."""
_ZERO = (b"0.000000", b"0")


def values_in(fields: tuple[bytes, ...]) -> tuple[int, tuple[str, ...]]:
    """Return the slots and the columns in the first part of a batch's key. The others are for its name and time."""
    return int(fields[0]), tuple(known(field.decode("utf-8-sig", "replace").strip()) for field in fields[2:])


class Successes:
    def __init__(
        self,
        columns: Sequence[str],
        period: tuple[float, float],
        names: Mapping[bytes, object] | None,
        times: Mapping[int, object] | None,
        *,
        with_use: bool,
    ) -> None:
        """Lines are alike if these COLUMNS agree, and what `names` and `times` make of their name and QUARTER."""
        # With the slots twice, the key is a tuple even without a column.
        self._columns, self._period, self._names, self._times = ("slots", "slots", *columns), period, names, times
        self._with_use = with_use
        self.batches: dict[Any, list[Any]] = {}
        """For lines that are alike: the first, and then each one's Row, or without `with_use` its wallclock."""
        self.earliest, self.latest = math.inf, 0.0
        """Of all the lines, in the period or not."""

    def add(self, block: bytes, excepted: Mapping[bytes, Container[bytes]] | None = None) -> list[bytes]:
        """Sort a block's plain successes into the batches, and return the lines that need `parse_entry`.

        Those include the lines of `excepted` job numbers, which are looked up by all but their last three digits.
        """
        others = []
        columns_of, (since, until) = itemgetter(*map(COLUMNS.__getitem__, self._columns)), self._period
        names, times, batches, with_use = self._names, self._times, self.batches, self._with_use
        earliest, latest = self.earliest, self.latest
        for line in block.split(b"\n"):
            f = line.split(b":", 43)
            # failed, exit_status, pe_taskid where a category without colons puts it, and some use: no forced deletion.
            if len(f) >= 43 and f[11] == f[12] == b"0" and f[41] == b"NONE" and f[16] not in _ZERO and f[42]:
                try:
                    end: float = int(f[10])
                    row: Any = (total := float(f[13]))
                    if end > 1e11:
                        end = epoch_seconds(end)
                    if with_use:
                        cpu, vmem, rss = float(f[36]) or float(f[14]) + float(f[15]), float(f[42]), float(f[16]) * 1024
                        row = total, cpu, vmem, rss, int(f[5]), int(f[35]), int(f[9]), end
                        total += cpu + vmem + rss
                except (ValueError, OverflowError):
                    end = 0
                is_sound = 0 < end < 2**33 and 0 <= total < 1e15 and (job := f[5]).isdigit() and line[0] != 35  # `#`
                if is_sound and (excepted is None or job not in excepted[job[:-3]]):
                    if end < earliest:
                        earliest = end
                    if end > latest:
                        latest = end
                    if not since <= end < until:
                        continue
                    key = columns_of(f), names is None or names[f[4]], times is None or times[int(end // QUARTER)]
                    if batch := batches.get(key):
                        batch.append(row)
                        continue
                    if f[34].isdigit() and len(f[34]) < 10:
                        batches[key] = [line, row]
                        continue
            others.append(line)
        self.earliest, self.latest = earliest, latest
        return others
