"""What the site's epilog hooks are told of a job's end, by the epilog or by a watcher in its place."""

from __future__ import annotations

from typing import TYPE_CHECKING

from sgetools.grants.requests import REASON_FILE_VARIABLE

if TYPE_CHECKING:
    from sgetools.diagnosis.record import Record

SPOOL_COPY = "abort_reason"
"""The name of a record in its job's spool directory."""


def outcome_variables(exit_status: int | None, record: Record | None, path: str) -> dict[str, str]:
    """Return the variables that tell an epilog hook how the job ended. `path` is where the record can be read."""
    record = record if record and record.reason != "completed" else None
    return {
        "SGE_ABORT_REASON": record.reason if record else "",
        "SGE_ABORT_LIMIT": (record.verdict.limit or "") if record else "",
        "SGE_EXIT_STATUS": "" if exit_status is None else str(exit_status),
        REASON_FILE_VARIABLE: path,
    }
