"""What a site's hook is told of its job. Of this, only the job's name is a user's text."""

from __future__ import annotations

from sgetools.grants.job_notes import JobNotes
from sgetools.gridengine.packed_job import read_packed_job
from sgetools.gridengine.spool import JobSpool
from sgetools.system.text import printable


def job_variables(spool: JobSpool, notes: JobNotes | None, owner: str) -> dict[str, str]:
    # Unlike `config`, execd's copy cannot be made ambiguous by a line in an argument.
    job, pe = read_packed_job(spool) or {}, spool.config("pe")
    project = job.get("JB_project", "" if spool.config("acct_project") == "none" else spool.config("acct_project"))
    return {
        "JOB_ID": str(spool.job_id),
        "JOB_NAME": printable(job.get("JB_job_name") or spool.config("job_name")),
        "SGE_JOB_PROJECT": project,
        "PE": "" if pe == "none" else pe,
        "SGE_TASK_ID": str(spool.task_number) if spool.is_array else "undefined",
        "SGE_JOB_OWNER": owner,
        "SGE_JOB_SPOOL_DIR": spool.path,
        "HOSTNAME": spool.host,
        "QUEUE": spool.allocations[0].queue.partition("@")[0],
        "NSLOTS": str(sum(allocation.slots for allocation in spool.allocations)),
    } | (notes.variables(spool) if notes else {})
