"""The inner loop of a report: adding up the plain successes in a block of accounting without building a record."""

from __future__ import annotations

from collections.abc import Container, Mapping
from typing import NamedTuple

from sgetools.gridengine.values import epoch_seconds

COLUMNS = {"queue": 0, "host": 1, "owner": 3, "project": 31}
_NO_MEMORY = (b"0.000000", b"0")


class Grouping(NamedTuple):
    column: str = ""
    """A key of COLUMNS, or nothing."""
    period: int = 0
    """Seconds, to group by the number of periods since `origin` instead."""
    origin: float = 0


def add_successes(
    block: bytes,
    grouping: Grouping,
    since: float,
    until: float,
    totals: dict[bytes | int, list[float]],
    excepted: Mapping[bytes, Container[bytes]] | None = None,
) -> list[bytes]:
    """Add a count and core-seconds to each group in `totals`, and return the lines that need `parse_entry`.

    Those include the lines of `excepted` job numbers, which are looked up by all but their last three digits.
    """
    others = []
    column, period, origin = COLUMNS.get(grouping.column, 11), grouping.period, grouping.origin
    for line in block.split(b"\n"):
        f = line.split(b":", 42)
        # failed, exit_status, pe_taskid where a category without colons puts it, and some use: no forced deletion.
        if len(f) == 43 and f[11] == f[12] == b"0" and f[41] == b"NONE" and f[16] not in _NO_MEMORY and f[42]:
            try:
                end: float = int(f[10])
                core_seconds = float(f[13]) * int(f[34])
                if end > 1e11:
                    end = epoch_seconds(end)
            except (ValueError, OverflowError):
                end = 0
            is_sound = end > 0 and 0 <= core_seconds < 1e15 and (job := f[5]).isdigit() and line[0] != 35  # Not `#`.
            if is_sound and (excepted is None or job not in excepted[job[:-3]]):
                if since <= end < until:
                    key = int((end - origin) // period) if period else f[column]
                    if total := totals.get(key):
                        total[0] += 1
                        total[1] += core_seconds
                    else:
                        totals[key] = [1, core_seconds]
                continue
        others.append(line)
    return others
