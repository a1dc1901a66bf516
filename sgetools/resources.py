"""Public: a running job's requests, granted totals and time left, for the job itself and for a site's scripts."""

from __future__ import annotations

import os
import time
from typing import NamedTuple

from sgetools.errors import SgetoolsError
from sgetools.grants.job_notes import read_notes
from sgetools.grants.requests import DEADLINE_VARIABLE
from sgetools.gridengine.spool import JobSpool
from sgetools.gridengine.values import whole

__all__ = ["Resource", "job_resources", "time_left"]


class Resource(NamedTuple):
    name: str
    request: str
    """As in `SGE_RES_<name>`: `88G`."""
    requested: float
    """The request as a plain number, in bytes or seconds."""
    granted: float | None
    """The total on this host. None for a limit that is not a consumable."""


def job_resources(spool_directory: str | os.PathLike[str] | None = None) -> dict[str, Resource]:
    """Every consumable and limit of the job, by full name, as the prolog verified them.

    The job is the one in `$SGE_JOB_SPOOL_DIR`, unless another spool directory is named.
    """
    path = spool_directory or os.environ.get("SGE_JOB_SPOOL_DIR")
    if not path:
        raise SgetoolsError("SGE_JOB_SPOOL_DIR is not set: this works inside a job, a prolog or an epilog.")
    try:
        spool = JobSpool(JobSpool(os.path.abspath(path)).job_path)
    except ValueError:
        raise SgetoolsError(f"{path} is not a job's spool directory.") from None
    notes = read_notes(spool)
    if not notes:
        raise SgetoolsError(f"the sgetools prolog has not run for job {spool.job_id} on this host.")
    granted = {name: whole(total) for name, total in notes.granted(spool).items()}
    return {
        name: Resource(name, request.text, whole(request.amount), granted.get(name))
        for name, request in notes.requests.by_name().items()
    }


def time_left() -> float | None:
    """The seconds until `h_rt` or its reservation ends this job. None if nothing will, and outside a job."""
    deadline = os.environ.get(DEADLINE_VARIABLE, "")
    return max(0.0, int(deadline) - time.time()) if deadline.isdecimal() else None
