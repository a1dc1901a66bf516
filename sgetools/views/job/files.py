"""A job's output and script. They are opened by the caller's own process, and so with the caller's rights."""

from __future__ import annotations

import os
import pwd
import re
from typing import Any

from sgetools.errors import SgetoolsError
from sgetools.gridengine.job_details import JobDetails
from sgetools.history.job import Job
from sgetools.history.sources import Sources
from sgetools.system.files import read_tail

TAIL_BYTES = 4096
_MAX_SCRIPT_BYTES = 16 << 20
_PSEUDO_VARIABLE = re.compile(r"\$(HOME|USER|JOB_ID|JOB_NAME|HOSTNAME|TASK_ID)|^~(?=/|$)")


def output_tails(
    details: JobDetails | None, job_id: int, task_id: int | None, name: str, owner: str, host: str
) -> list[dict[str, Any]]:
    """Return the ends of a job's output files.

    Accounting keeps no paths. So a finished job's files are looked for by their usual names, here and at home.
    """
    home = _home_of(owner)
    values = {
        "HOME": home,
        "USER": owner,
        "JOB_ID": job_id,
        "JOB_NAME": name,
        "HOSTNAME": host,
        "TASK_ID": task_id or 0,
    }
    tails = []
    for stream, letter in (("stdout", "o"), ("stderr", "e"))[: 1 if details and details.merges_stderr else 2]:
        usual = f"{name}.{letter}{job_id}{f'.{task_id}' if task_id else ''}"
        if details:
            given = details.stdout_path if stream == "stdout" else details.stderr_path
            path = os.path.join(details.cwd or home, _PSEUDO_VARIABLE.sub(lambda m: str(values[m[1] or "HOME"]), given))
            paths = [os.path.join(path, usual) if os.path.isdir(path) else path]
        else:
            paths = [path for path in (os.path.abspath(usual), os.path.join(home, usual)) if _belongs_to(path, owner)]
        tails += [{"stream": stream, "path": path} | _tail(path) for path in paths[:1]]
    return tails


def _tail(path: str) -> dict[str, Any]:
    try:
        return {"text": read_tail(path, TAIL_BYTES).decode("utf-8", "replace"), "problem": None}
    except (OSError, ValueError) as error:
        return {"text": None, "problem": getattr(error, "strerror", None) or str(error)}


def _home_of(user: str) -> str:
    try:
        return pwd.getpwnam(user).pw_dir
    except (KeyError, ValueError):
        return "/nonexistent"


def _belongs_to(path: str, user: str) -> bool:
    try:
        return os.lstat(path).st_uid == pwd.getpwnam(user).pw_uid
    except (OSError, KeyError, ValueError):
        return False


def read_script(sources: Sources, job: Job) -> str:
    """Return the job's script: the copy that Grid Engine keeps, or else the submitted file as it is now."""
    details = job.details
    if job.queue_is_away:
        raise SgetoolsError(f"only qmaster knows where the script of job {job.job_id} is, and it cannot be asked.")
    if not details:
        raise SgetoolsError(f"job {job.job_id} is not in the queue, and Grid Engine keeps no script after that.")
    if not sources.may_see_all_of(details.owner):
        raise SgetoolsError(f"the script of job {job.job_id} is for {details.owner} and the cell's managers.")
    if details.is_binary:
        raise SgetoolsError(f"job {job.job_id} was submitted with -b y, and so has no script.")
    spools = [sources.qmaster_spool, *(sources.execd_spool(line.host) for line in job.listed[:1] if line.host)]
    submitted = os.path.join(details.environment.get("SGE_O_WORKDIR", details.cwd), details.command)
    for path in (*(f"{spool}/job_scripts/{job.job_id}" for spool in spools), submitted):
        try:
            text = read_tail(path, _MAX_SCRIPT_BYTES).decode("utf-8", "replace")
        except OSError:
            continue
        if path == submitted:
            sources.note(f"this is {submitted} as it is now: Grid Engine's own copy cannot be read from here.")
        return text
    raise SgetoolsError(f"you cannot read the script of job {job.job_id} from this host.")
