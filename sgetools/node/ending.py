"""What the owner and the site's epilog hooks are told of a job's end, by the epilog or by a watcher in its place."""

from __future__ import annotations

from sgetools.diagnosis.advice import advise, usable_site_advice
from sgetools.diagnosis.reasons import reason_named
from sgetools.diagnosis.record import Record
from sgetools.node.job_output import tell
from sgetools.settings.loading import Settings


def tell_owner(settings: Settings, record: Record) -> None:
    """Add the reason and the advice to the job's error output."""
    if settings.tell_user and reason_named(record.reason).is_told:
        job = record.task.as_typed(is_array=bool(record.task_id))
        advice = advise(record, usable_site_advice(settings.document))
        tell(*filter(None, (f"job {job}: {record.verdict.message}", advice, f"details: sgetools why {job}")))


def outcome_variables(exit_status: int | None, record: Record | None, path: str) -> dict[str, str]:
    """Return the variables that tell an epilog hook how the job ended. `path` is where the record can be read."""
    from sgetools.grants.requests import REASON_FILE_VARIABLE

    return {
        "SGE_ABORT_REASON": record.reason if record else "",
        "SGE_ABORT_LIMIT": (record.verdict.limit or "") if record else "",
        "SGE_EXIT_STATUS": "" if exit_status is None else str(exit_status),
        REASON_FILE_VARIABLE: path,
    }
