"""What a rule concludes."""

from __future__ import annotations

from typing import NamedTuple

OBSERVED, INFERRED = "observed", "inferred"

ABORT_REASONS = (
    "limit_exceeded",
    "out_of_memory",
    "deleted",
    "rescheduled",
    "reservation_ended",
    "parallel_task_failed",
    "start_failed",
    "host_failure",
    "signal",
    "exit_status",
    "unknown",
)
REASONS = (*ABORT_REASONS, "completed", "running", "pending")
LIMIT_KEYS = ("limit", "limit_value", "used", "limit_source", "limit_slots")


class Verdict(NamedTuple):
    """The fields are keys of the abort-reason file. Those left at None do not apply, or are unknown."""

    reason: str
    confidence: str
    message: str
    evidence: str
    limit: str | None = None
    limit_value: float | None = None
    used: float | None = None
    limit_source: str | None = None
    limit_slots: int | None = None
    task_host: str | None = None
    task_reason: str | None = None
    by: str | None = None
