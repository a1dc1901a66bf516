"""What a site's hook is told of its job. None of it is a user's text."""

from __future__ import annotations

from sgetools.grants.job_notes import JobNotes
from sgetools.gridengine.spool import JobSpool


def job_variables(spool: JobSpool, notes: JobNotes | None, owner: str) -> dict[str, str]:
    return {
        "JOB_ID": str(spool.job_id),
        "SGE_TASK_ID": str(spool.task_number) if spool.is_array else "undefined",
        "SGE_JOB_OWNER": owner,
        "SGE_JOB_SPOOL_DIR": spool.path,
        "HOSTNAME": spool.host,
        "QUEUE": spool.allocations[0].queue.partition("@")[0],
        "NSLOTS": str(sum(allocation.slots for allocation in spool.allocations)),
    } | (notes.variables(spool) if notes else {})
