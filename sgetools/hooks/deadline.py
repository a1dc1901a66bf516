"""`SGE_DEADLINE`: when `h_rt` or the end of its reservation will stop a job."""

from __future__ import annotations

import contextlib
import math
import time

from sgetools.grants.job_notes import JobNotes
from sgetools.grants.requests import DEADLINE_VARIABLE
from sgetools.gridengine.packed_job import read_packed_job, time_allowed
from sgetools.gridengine.spool import JobSpool


def deadline_variable(spool: JobSpool, notes: JobNotes | None) -> dict[str, str]:
    """Return the variable, or nothing. execd starts the clock after the prolog, so it is never too late."""
    request = notes.requests.by_name().get("h_rt") if notes else None
    run_time, reserved = request.amount if request else math.inf, math.inf
    if job := read_packed_job(spool):
        with contextlib.suppress(LookupError, ValueError, TypeError, ZeroDivisionError):
            run_time, reserved = time_allowed(job, spool.host)
    deadline = min(time.time() + run_time, spool.dispatched / 1000 + reserved)
    return {DEADLINE_VARIABLE: str(int(deadline))} if deadline < 2**33 else {}
