"""Finding the job that this process belongs to, and its variables, where the engine has given it none."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator

from sgetools.grants.job_notes import read_notes
from sgetools.grants.requests import RESERVED, SIGNATURE_VARIABLE
from sgetools.gridengine.spool import JobSpool, split_variable
from sgetools.system.files import list_if_present
from sgetools.system.processes import ancestors

# execd overwrites these, and tells a batch job who it is by them.
_THE_ENGINES = re.compile(r"JOB_(ID|NAME)|QUEUE|N(SLOTS|HOSTS|QUEUES)|TMP(DIR)?|SGE_(ROOT|CELL|JOB_SPOOL_DIR|HGR_\w+)")
_OF_A_PARALLEL_JOB = ("PE", "PE_HOSTFILE")


def find_own_job(execd_spool: str) -> JobSpool | None:
    """Return the job or parallel task that has this process's supplementary group, or a shepherd above it."""
    groups, above = set(os.getgroups()) - {0}, set(ancestors())
    found = [spool for spool in _spools(execd_spool) if spool.number("pid") in above]
    found = found or [spool for spool in _spools(execd_spool) if spool.number("addgrpid") in groups]
    # A directory that KEEP_ACTIVE has kept may name the same process or group.
    return next((spool for spool in found if spool.is_held_by_execd), None)


def variables_of(spool: JobSpool) -> dict[str, str]:
    """Return those that sgetools and the site's hooks have set, and those by which the engine names the job."""
    notes = read_notes(JobSpool(spool.job_path))
    own = {*notes.provided, *notes.added} if notes else set()
    own.update(() if spool.config("pe") in ("", "none") else _OF_A_PARALLEL_JOB)
    return {
        name: value
        for name, value in map(split_variable, spool.environment_lines())
        if name in own or (notes and name.startswith(RESERVED)) or _THE_ENGINES.fullmatch(name)
        if name.isascii() and name.isidentifier() and name != SIGNATURE_VARIABLE
    }


def _spools(execd_spool: str) -> Iterator[JobSpool]:
    jobs = f"{execd_spool}/active_jobs"
    for path in (f"{jobs}/{name}" for name in list_if_present(jobs) if re.fullmatch(r"\d+\.\d+", name)):
        tasks = (f"{path}/{name}" for name in list_if_present(path) if name[0].isdigit())
        yield from map(JobSpool, (path, *filter(os.path.isdir, tasks)))
