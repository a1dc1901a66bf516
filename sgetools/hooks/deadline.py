"""`SGE_DEADLINE`: when `h_rt` or the end of its reservation will stop a job."""

from __future__ import annotations

import contextlib
import math
import time

from sgetools.grants.job_notes import JobNotes
from sgetools.grants.requests import DEADLINE_VARIABLE
from sgetools.gridengine.packed_job import read_packed_job, start_of, time_allowed
from sgetools.gridengine.spool import JobSpool


def deadline_variable(spool: JobSpool, notes: JobNotes | None) -> dict[str, str]:
    """Return the variable, or nothing. execd starts the clock after the prolog, so it is never too late."""
    request = notes.requests.by_name().get("h_rt") if notes else None
    run_time, reserved = request.amount if request else math.inf, math.inf
    if job := read_packed_job(spool):
        with contextlib.suppress(LookupError, ValueError, TypeError, ZeroDivisionError):
            run_time, reserved = time_allowed(job, spool.host)
    return _variable(min(time.time() + run_time, spool.dispatched / 1000 + reserved))


def deadline_on_another_host(spool: JobSpool) -> dict[str, str]:
    """Return the variable for a parallel task, or nothing. Open Cluster Scheduler does not tell its host the start."""
    with contextlib.suppress(LookupError, ValueError, TypeError, ZeroDivisionError):
        if (job := read_packed_job(spool)) and start_of(job):
            return _variable(start_of(job) + min(time_allowed(job, spool.host)))
    return {}


def _variable(deadline: float) -> dict[str, str]:
    return {DEADLINE_VARIABLE: str(int(deadline))} if deadline < 2**33 else {}
