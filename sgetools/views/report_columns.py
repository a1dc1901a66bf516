"""The columns of the two reports. The terminal and the browser show the same words."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from sgetools.views.rows import Row

_GB_HOUR = 3600 << 30


class Figure(NamedTuple):
    title: str
    text: Callable[[Row], str]


def _hours(title: str, key: str, unit: float = 3600) -> Figure:
    return Figure(title, lambda row: f"{row[key] / unit:.1f}")


def _share(title: str, key: str) -> Figure:
    return Figure(title, lambda row: "" if row[key] is None else f"{row[key]:.0%}")


_JOBS = Figure("Jobs", lambda row: str(row["jobs"]))
ABORTS = (
    _JOBS,
    Figure("Aborts", lambda row: str(row["aborts"])),
    Figure("Aborted", lambda row: f"{row['aborts'] / row['jobs']:.0%}" if row["jobs"] else ""),
    _hours("Core-hours", "core_seconds"),
    _hours("Core-hours lost", "core_seconds_lost"),
)
_EFFICIENCY = (
    _JOBS,
    _hours("Core-hours", "core_seconds"),
    _share("CPU", "cpu_efficiency"),
    _hours("Idle core-h", "idle_core_seconds"),
    _share("Memory", "memory_efficiency"),
    _hours("Idle GB-h", "idle_byte_seconds", _GB_HOUR),
    _share("Time", "time_efficiency"),
)
_GPUS = (
    _hours("GPU-hours", "gpu_seconds"),
    _share("GPU", "gpu_efficiency"),
    Figure("Idle GPU-h", lambda row: f"{row['idle_gpu_seconds'] / 3600:.1f}" * bool(row["sampled_gpu_seconds"])),
)


def efficiency_figures(total: Row) -> Sequence[Figure]:
    return _EFFICIENCY + _GPUS * bool(total["gpu_seconds"])


def group_names(by: Sequence[str], row: Row) -> list[str]:
    return [f"{row[key] or ''} {key == 'reason' and row['limit'] or ''}".strip() for key in by]


def without_figures(total: Row) -> str:
    """Return a sentence on the jobs that have no usable figure, or nothing."""
    names = {"cpu": "CPU", "memory": "memory", "time": "time", "gpu": "their GPUs"}
    counts = [f"{count} for {word}" for name, word in names.items() if (count := total[f"jobs_without_{name}"])]
    return f"Jobs with no request or no usable figure: {', '.join(counts)}." * bool(counts)


def advice_in_words(row: dict[str, Any]) -> str:
    """Return what a row suggests and what that would have freed, or nothing."""
    return " ".join(_sentences(row))


def _sentences(row: Row) -> Iterator[str]:
    if row.get("options"):
        amounts = {"core-hours": row["freed_core_seconds"] / 3600, "GB-hours": row["freed_byte_seconds"] / _GB_HOUR}
        amounts["hours of requested time"] = row["freed_requested_seconds"] / 3600
        freed = " and ".join(f"{amount:.1f} {unit}" for unit, amount in amounts.items() if amount >= 0.05)
        yield f"{row['options']} would {f'free {freed}' if freed else 'serve them'}."
    if row.get("needed_more"):
        yield f"{row['needed_more']} needed more than they asked for." if row["needed_more"] > 1 else "One needed more."
    if row.get("objection"):
        yield f"Not all that they need is to be had: {row['objection']}."
