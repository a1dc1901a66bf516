"""What is done for a job that has ended, alike by the epilog and by a watcher that stands in for it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from sgetools.hooks.job_output import tell
from sgetools.settings import Settings


def tell_owner(settings: Settings, record: dict[str, Any]) -> None:
    # A job that exits non-zero has had its own say, and one that migrates goes on.
    if settings.tell_user and record["reason"] not in ("exit_status", "rescheduled"):
        from sgetools.diagnosis.advice import advise, usable_site_advice

        job = ".".join(str(record[key]) for key in ("job_id", "task_id") if key in record)
        advice = advise(record, usable_site_advice(settings.document))
        tell(*filter(None, (f"job {job}: {record['message']}", advice, f"details: sgetools why {job}")))


def outcome_variables(exit_status: int | None, record: Mapping[str, Any] | None, path: str) -> dict[str, str]:
    """Return what an epilog hook is told of the job's end. `path` is where the record can be read."""
    from sgetools.grants import REASON_FILE_VARIABLE

    variables = {f"SGE_ABORT_{key.upper()}": (record or {}).get(key, "") for key in ("reason", "limit")}
    return variables | {"SGE_EXIT_STATUS": "" if exit_status is None else str(exit_status), REASON_FILE_VARIABLE: path}
