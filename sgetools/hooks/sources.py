"""Where the prolog learns a job's requests when it has no valid signature."""

from __future__ import annotations

from sgetools.complex_cache import current_complexes
from sgetools.errors import SgetoolsError
from sgetools.grants import resolve_requests
from sgetools.gridengine.job_details import fetch_job_details
from sgetools.hooks.context import HookContext
from sgetools.installation import read_installation
from sgetools.job_notes import JobNotes

_COMPLEXES_MAX_AGE = 60


def from_qstat(context: HookContext) -> JobNotes:
    cell = read_installation(context.home).cell
    job = fetch_job_details(cell, context.spool.job_id, context.settings.hook_timeout / 2)
    if job is None:
        raise SgetoolsError(f"qstat does not know job {context.spool.job_id}")
    complexes, age = current_complexes(context.home, cell, _COMPLEXES_MAX_AGE)
    if age and not all(complexes.get(name) for requests in job.hard.values() for name in requests):
        complexes, _ = current_complexes(context.home, cell, 0)
    return JobNotes(job.owner, resolve_requests(job.hard, complexes, job.reservation))
