"""The geometry of the charts, in a box of 100 by 100. The templates draw it."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from typing import Any

from sgetools.diagnosis.reasons import ABORT_REASONS
from sgetools.gridengine.values import format_duration
from sgetools.views.columns import format_size

_MOST_SQUARES = 600


def abort_chart(aborts: dict[str, Any]) -> dict[str, Any] | None:
    periods = aborts["periods"]
    highest = max(sum(period["aborts"].values()) for period in periods)
    if not highest:
        return None
    top, width = _round_up(highest), 100 / len(periods)
    clock = "%H:%M" if aborts["period"] == 3600 else "%a %H:%M"
    bars = []
    for at, period in enumerate(periods):
        y = 100.0
        for reason in (reason for reason in ABORT_REASONS if reason in period["aborts"]):
            count = period["aborts"][reason]
            y -= 100 * count / top
            title = f"From {time.strftime(clock, time.localtime(period['start']))}: {count} {reason}"
            box = {"x": (at + 0.12) * width, "y": y, "width": 0.76 * width, "height": 100 * count / top}
            bars.append({"reason": reason, "title": title} | {key: round(value, 2) for key, value in box.items()})
    totals = {reason: sum(period["aborts"].get(reason, 0) for period in periods) for reason in ABORT_REASONS}
    ticks = [time.strftime(clock, time.localtime(periods[at]["start"])) for at in (0, len(periods) // 2)]
    legend = {reason: total for reason, total in totals.items() if total}
    return {"bars": bars, "y": [top, top // 2, 0], "x": [*ticks, "now"], "legend": legend}


def idle_charts(periods: Sequence[dict[str, Any]], step: str) -> dict[str, dict[str, Any] | None]:
    """Return a chart of used and idle hours for each resource, by its title."""
    resources = {
        "Core-hours": ("core_seconds", "idle_core_seconds", 3600),
        "GB-hours": ("byte_seconds", "idle_byte_seconds", 3600 << 30),
        "Sampled GPU-hours": ("sampled_gpu_seconds", "idle_gpu_seconds", 3600),
    }
    return {
        title: _idle_chart([(row[step], row.get(whole, 0) / unit, row.get(idle, 0) / unit) for row in periods])
        for title, (whole, idle, unit) in resources.items()
    }


def _idle_chart(periods: Sequence[tuple[str, float, float]]) -> dict[str, Any] | None:
    if not (highest := max(reserved for _, reserved, _ in periods)):
        return None
    top, width, bars = _round_up(math.ceil(highest * 100)) / 100, 100 / len(periods), []
    for at, (label, reserved, idle) in enumerate(periods):
        for series, above, amount in (("used", reserved - idle, reserved - idle), ("idle", reserved, idle)):
            box = {"x": (at + 0.12) * width, "y": 100 - 100 * above / top, "width": 0.76 * width}
            box = {key: round(value, 2) for key, value in (box | {"height": 100 * max(0, amount) / top}).items()}
            bars += [{"series": series, "title": f"{label}: {amount:.1f} {series}", **box}] * (amount > 0)
    ticks = [periods[at][0] for at in (0, len(periods) // 2, -1)]
    return {"bars": bars, "y": [f"{top * share:,.10g}" for share in (1, 0.5, 0)], "x": ticks}


def _round_up(count: int) -> int:
    """To a number whose half is round too."""
    magnitude = 10 ** int(math.log10(count))
    steps = (2, 4, 6, 8, 10) if magnitude == 1 else (1, 1.2, 1.6, 2, 3, 4, 6, 8, 10)
    return int(next(step * magnitude for step in steps if step * magnitude >= count))


def memory_chart(samples: Sequence[Sequence[int]], limit: float | None) -> dict[str, Any]:
    samples = samples if len(samples) > 1 else [[0, *samples[0][1:]], [max(1, samples[0][0]), *samples[0][1:]]]
    top = _round_up_bytes(1.02 * max(limit or 1, *(max(sample[1:]) for sample in samples)))
    end = _round_up_seconds(max(1, samples[-1][0]))

    def line(index: int) -> str:
        return " ".join(f"{100 * sample[0] / end:.2f},{100 - 100 * sample[index] / top:.2f}" for sample in samples)

    return {
        "virtual": line(1),
        "resident": line(2),
        "limit": limit and round(100 - 100 * limit / top, 2),
        "y": [format_size(top), format_size(top / 2), "0"],
        "x": [format_duration(share * end) for share in (0, 0.5, 1)],
    }


def _round_up_bytes(size: float) -> int:
    unit = 1024 ** int(math.log(size, 1024))
    return int(unit * (_round_up(math.ceil(size / unit)) if size <= 800 * unit else 1024))


def _round_up_seconds(seconds: float) -> int:
    unit = next((unit for unit in (3600, 60) if seconds > unit), 1)
    return unit * min(_round_up(math.ceil(seconds / unit)), 60 if unit < 3600 else 10**9)


def task_map(outcomes: Sequence[Sequence[int]]) -> list[dict[str, int]]:
    """Return a square for each task, or for each run of tasks, with the first of the outcomes that any of them has."""
    tasks = sorted((task, outcome) for outcome, own in enumerate(outcomes) for task in own)
    each = -(-len(tasks) // _MOST_SQUARES)
    runs = (tasks[at : at + each] for at in range(0, len(tasks), each or 1))
    return [{"first": run[0][0], "last": run[-1][0], "outcome": min(outcome for _, outcome in run)} for run in runs]
