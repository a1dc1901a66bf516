"""The resources that Grid Engine enforces as limits."""

from __future__ import annotations

from collections.abc import Mapping

from sgetools.gridengine.values import format_bytes, format_duration, format_exact_bytes

VMEM_LIMITS = ("h_vmem", "s_vmem")
MEMORY_KINDS = ("vmem", "rss", "data")
_KINDS = ("rt", "cpu", "vmem", "rss", "data", "stack", "fsize", "core")
LIMITS = tuple(f"{hardness}_{kind}" for kind in _KINDS for hardness in "hs")
TIME_LIMITS = frozenset(("h_rt", "s_rt", "h_cpu", "s_cpu"))
# Multiplied by the job's slots on the host: by the shepherd for the kernel, and `rss` by an execd that polls it.
PER_SLOT_LIMITS = frozenset(
    f"{hardness}_{kind}" for kind in ("cpu", "vmem", "rss", "data", "stack") for hardness in "hs"
)


def format_amount(limit: str, amount: float) -> str:
    return format_duration(amount) if limit in TIME_LIMITS else format_bytes(amount)


def format_requests(requests: Mapping[str, float]) -> str:
    """Return times and sizes as the argument of `qsub -l`, with nothing lost to rounding."""
    return ",".join(
        f"{name}={format_duration(amount) if name in TIME_LIMITS else format_exact_bytes(amount)}"
        for name, amount in requests.items()
    )
