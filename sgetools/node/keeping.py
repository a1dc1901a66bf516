"""Keeping a job's submission and its runs for its owner, from what its host holds. It never raises for a job."""

from __future__ import annotations

import contextlib
import os
from typing import TYPE_CHECKING

from sgetools.gridengine.packed_job import Fields, read_packed_job
from sgetools.gridengine.spool import MAX_FILE_BYTES, JobSpool
from sgetools.gridengine.submitted_job import is_interactive, submitted_job
from sgetools.gridengine.values import epoch_seconds
from sgetools.home.places import NodeState
from sgetools.node import private_outbox
from sgetools.records.submissions import Run, dump
from sgetools.system.files import read_range
from sgetools.system.text import decode

if TYPE_CHECKING:
    from sgetools.diagnosis.evidence import Peaks

_MOST_COMMAND_TEXT = 2000


def keep_submission(spool: JobSpool, node: NodeState) -> None:
    """The watcher calls this when a job starts, since a crash or a failed start leaves no time afterwards."""
    with contextlib.suppress(Exception):  # The disk is full, or the job's limits allow no more.
        if job := read_packed_job(spool):
            _post_submission(spool, node, job)


def keep_run(spool: JobSpool, node: NodeState, *, succeeded: bool, peaks: Peaks | None = None) -> None:
    """Keep an attempt that has ended, and after a failure the submission as it is now."""
    with contextlib.suppress(Exception):
        job = read_packed_job(spool)
        if job and not succeeded:
            _post_submission(spool, node, job)
        if run := _run(spool, job, succeeded, peaks):
            uid = job["JB_uid"] if job else _uid_of_owner(spool)
            private_outbox.post_run(node, spool, uid, dump(run), ends_the_job=succeeded and not spool.is_array)


def _post_submission(spool: JobSpool, node: NodeState, job: Fields) -> None:
    if is_interactive(job):
        return
    submission = submitted_job(job)
    if not submission.is_binary and os.path.getsize(spool.script_path) <= MAX_FILE_BYTES:
        submission = submission._replace(script=decode(read_range(spool.script_path, 0, MAX_FILE_BYTES)))
    private_outbox.post_submission(node, spool, job["JB_uid"], dump(submission))


def _run(spool: JobSpool, job: Fields | None, succeeded: bool, peaks: Peaks | None) -> Run | None:
    if not (usage := spool.usage()):
        return None
    return Run(
        task=spool.task_number,
        dispatched=spool.dispatched,
        is_array=spool.is_array,
        succeeded=succeeded,
        job_name=spool.config("job_name"),
        host=spool.host,
        queue=spool.allocations[0].queue.partition("@")[0],
        slots=sum(spool.slots_by_host.values()),
        submission_time=int(epoch_seconds(spool.config_number("submission_time"))),
        start_time=int(usage.start_time),
        end_time=int(usage.end_time),
        cpu=round(max(usage.cpu, peaks.cpu if peaks else 0), 2),
        peak_vmem=peaks.vmem if peaks else 0,
        peak_rss=max(usage.max_rss, peaks.rss if peaks else 0),
        memory_samples=peaks.series if peaks else (),
        stdout=spool.output_path("out"),
        stderr="" if spool.merges_output else spool.output_path("err"),
        cwd=spool.config("cwd"),
        command=_shortened([job["JB_script_file"], *(item["ST_name"] for item in job["JB_job_args"])]) if job else [],
    )


def _shortened(words: list[str]) -> list[str]:
    """An array has its command in every run."""
    room = _MOST_COMMAND_TEXT
    for at, word in enumerate(words):
        if len(word) >= room:
            return [*words[:at], f"{word[:room]}..."]
        room -= len(word) + 1
    return words


def _uid_of_owner(spool: JobSpool) -> int:
    import pwd

    return pwd.getpwnam(spool.config("job_owner")).pw_uid
