"""A job's output and script. They are opened with the caller's rights, and output by root with the owner's."""

from __future__ import annotations

import json
import os
import pwd
import re
from typing import Any, NamedTuple

from sgetools.errors import SgetoolsError
from sgetools.gridengine.job_details import JobDetails
from sgetools.gridengine.spool import MAX_FILE_BYTES
from sgetools.gridengine.submitted_job import SubmittedJob
from sgetools.history.job import Job
from sgetools.history.kept import read_submission
from sgetools.history.sources import Sources
from sgetools.records.submissions import Run
from sgetools.system.children import read_as
from sgetools.system.files import read_if_present, read_tail
from sgetools.system.privileges import Account
from sgetools.system.text import decode
from sgetools.views.job.screen import on_a_screen

TAIL_BYTES = 4096
# A progress bar can fill far more than that with one line.
_SCREEN_BYTES, _SCREEN_LINES = 256 << 10, 200
_ROOT_WAITS = 5
_PSEUDO_VARIABLE = re.compile(r"\$(HOME|USER|JOB_ID|JOB_NAME|HOSTNAME|TASK_ID)|^~(?=/|$)")


class OutputPaths(NamedTuple):
    """Each may be relative to `cwd`, have qsub's `$JOB_ID` and the like, or be a directory."""

    cwd: str
    stdout: str
    stderr: str | None
    """None under `-j y`."""


def output_paths(details: JobDetails | None, run: Run | None, submission: SubmittedJob | None) -> OutputPaths | None:
    """Return them from the best source. A host that crashed has kept only the submission."""
    if run:
        return OutputPaths(run.cwd, run.stdout, run.stderr or None)
    if details:
        return OutputPaths(details.cwd, details.stdout_path, None if details.merges_stderr else details.stderr_path)
    if not submission:
        return None
    cwd, stdout, stderr, merges = ("".join(submission.options.get(key, ())) for key in ("-wd", "-o", "-e", "-j"))
    return OutputPaths(cwd, stdout, None if merges == "y" else stderr)


def output_tails(
    known: OutputPaths | None, job_id: int, task_id: int | None, name: str, owner: str, host: str
) -> list[dict[str, Any]]:
    """Return the ends of a job's output files. With no paths, they are looked for here and in the owner's home."""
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
    for stream, letter in (("stdout", "o"), ("stderr", "e"))[: 1 if known and known.stderr is None else 2]:
        usual = f"{name}.{letter}{job_id}{f'.{task_id}' if task_id else ''}"
        if known:
            given = _PSEUDO_VARIABLE.sub(lambda match: str(values[match[1] or "HOME"]), getattr(known, stream))
            paths = [os.path.join(known.cwd or home, given)]
        else:
            paths = [path for path in (os.path.abspath(usual), os.path.join(home, usual)) if _belongs_to(path, owner)]
        tails += [{"stream": stream} | _tail_as(owner, path, usual) for path in paths[:1]]
    return tails


def _tail_as(owner: str, path: str, usual: str) -> dict[str, Any]:
    """The path is the owner's choice, so root reads it with their rights."""

    def read() -> bytes:
        return json.dumps(_tail(os.path.join(path, usual) if os.path.isdir(path) else path)).encode()

    try:
        return dict(json.loads(read_as(Account.named(owner), read, _ROOT_WAITS)))
    except (OSError, KeyError, ValueError) as error:
        return _unread(path, str(error))


def _tail(path: str) -> dict[str, Any]:
    try:
        data = read_tail(path, _SCREEN_BYTES)
    except (OSError, ValueError) as error:
        return _unread(path, getattr(error, "strerror", None) or str(error))
    text = data.decode("utf-8", "replace")
    if len(data) == _SCREEN_BYTES:  # It may begin in the middle of a control sequence.
        text = re.sub(r"\A[^\r\n]{0,999}[\r\n]", "", text)
    screen = on_a_screen("\n".join(text.split("\n")[-4 * _SCREEN_LINES :]), _SCREEN_LINES)
    return {"path": path, "text": data[-TAIL_BYTES:].decode("utf-8", "replace"), "screen": screen, "problem": None}


def _unread(path: str, problem: str) -> dict[str, Any]:
    return {"path": path, "text": None, "screen": [], "problem": problem}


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
    """Return the job's script: a copy that was kept or that Grid Engine has, or else the file as it is now."""
    details = job.details
    if job.owner and not sources.may_see_all_of(job.owner):
        raise SgetoolsError(f"the script of job {job.job_id} is for {job.owner} and the cell's managers.")
    kept = read_submission(sources, job)
    if (known := kept or details) and known.is_binary:
        raise SgetoolsError(f"job {job.job_id} was submitted with -b y, and so has no script.")
    if text := (kept and kept.script) or (details and spooled_script(sources, job)):
        return text
    if job.queue_is_away:
        raise SgetoolsError(f"only qmaster knows where the script of job {job.job_id} is, and it cannot be asked.")
    if not details:
        raise SgetoolsError(
            f"job {job.job_id} is not in the queue, and a script is kept only for the owner of a failure."
        )
    submitted = os.path.join(details.environment.get("SGE_O_WORKDIR", details.cwd), details.command)
    if not (data := read_if_present(submitted, MAX_FILE_BYTES)):
        raise SgetoolsError(f"you cannot read the script of job {job.job_id} from this host.")
    sources.note(f"this is {submitted} as it is now: Grid Engine's own copy cannot be read from here.")
    return decode(data)


def spooled_script(sources: Sources, job: Job) -> str:
    """Return Grid Engine's copy of the script of a job in the queue, or nothing if that cannot be read from here."""
    spools = [sources.qmaster_spool, *(sources.execd_spool(line.host) for line in job.listed[:1] if line.host)]
    copies = (read_if_present(f"{spool}/job_scripts/{job.job_id}", MAX_FILE_BYTES) for spool in spools)
    return decode(next(filter(None, copies), b""))
