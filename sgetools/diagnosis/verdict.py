"""What a rule concludes."""

from __future__ import annotations

from typing import NamedTuple

OBSERVED, INFERRED = "observed", "inferred"


class Verdict(NamedTuple):
    """Why an attempt ended. The fields are keys of the abort-reason file, and None where they do not apply."""

    reason: str
    confidence: str = ""
    message: str = ""
    evidence: str = ""
    limit: str | None = None
    limit_value: float | None = None
    used: float | None = None
    limit_source: str | None = None
    limit_slots: int | None = None
    task_host: str | None = None
    task_reason: str | None = None
    by: str | None = None
    cause: str | None = None
    subject: str | None = None
    """The path that the cause's remedy is about."""
    needed: float | None = None
    """The bytes that the job lacked, as far as its output says."""
    signature: str | None = None
    warning: str | None = None

    def with_limit_of(self, other: Verdict) -> Verdict:
        """Return this verdict with the other's limit and amounts."""
        return self._replace(
            limit=other.limit,
            limit_value=other.limit_value,
            used=other.used,
            limit_source=other.limit_source,
            limit_slots=other.limit_slots,
            needed=other.needed,
        )


class Outcome(NamedTuple):
    """What attempts that ended alike have in common. Lists and reports count by it."""

    reason: str
    limit: str = ""
    label: str = ""
    """The reason with the one detail that sets it apart: `limit_exceeded h_rt`, `exit_status 1`."""
    cause: str = ""


COMPLETED = Outcome("completed", "", "completed")
