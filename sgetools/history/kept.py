"""Reading what is kept of a job for its owner: the submission, the runs and the reruns. Others get nothing."""

from __future__ import annotations

import os
import pwd
import re
from collections.abc import Callable, Sequence

from sgetools.diagnosis.record import Record
from sgetools.diagnosis.verdict import OBSERVED, Verdict
from sgetools.errors import SgetoolsError
from sgetools.gridengine.accounting import CLOCK_SLACK, Entry
from sgetools.gridengine.submitted_job import SubmittedJob
from sgetools.gridengine.values import format_duration
from sgetools.history.attempt import Attempt
from sgetools.history.job import Job
from sgetools.history.sources import Sources
from sgetools.records.lookup import ReasonFile
from sgetools.records.private import PrivateFile, submission_name
from sgetools.records.reruns import UserState, parse_reruns
from sgetools.records.submissions import Run, parse_runs, parse_submission
from sgetools.system.children import read_as
from sgetools.system.privileges import Account

_ROOT_WAITS = 5


def read_submission(sources: Sources, job: Job) -> SubmittedJob | None:
    if not (data := _read_private(sources, job, PrivateFile.read)):
        return None
    try:
        submission = parse_submission(data)
    except SgetoolsError as error:
        sources.note(f"the kept submission of job {job.job_id} cannot be used: {error}.")
        return None
    if submission.job_id != job.job_id or submission.submission_time < job.began_after:
        return None
    return submission._replace(command=(job.rerun_of and job.rerun_of.script) or submission.command)


def read_run(sources: Sources, job: Job, attempt: Attempt | None) -> Run | None:
    """Return what was kept of this attempt or, with None, of any."""
    data = _read_private(sources, job, PrivateFile.read_of_every_host)
    task = attempt.entry.task.number if attempt else next(reversed(job.ended), 0)
    runs = (run for run in reversed(parse_runs(data, task.__eq__)) if run.submission_time >= job.began_after)
    return next((run for run in runs if not attempt or abs(run.start_time - attempt.entry.start_time) < 2), None)


def linked_jobs(sources: Sources) -> set[str]:
    """Return the numbers of the caller's jobs that are reruns or have some."""
    try:
        return set(os.listdir(sources.own_state.reruns)) if sources.cell else set()
    except OSError:
        return set()


def with_its_reruns(sources: Sources, job: Job) -> Job:
    """Return the job with its links. A rerun of some tasks of an array is narrowed to those."""
    if not (cell := sources.cell):
        return job
    owner = job.owner or sources.caller
    data = _as_owner(sources, owner, lambda uid: UserState(cell, owner).read_reruns(job.job_id))
    reruns = [rerun for rerun in parse_reruns(data) if rerun.time >= job.began_after] if data else []
    origin = next((rerun for rerun in reversed(reruns) if rerun.job_id == job.job_id), None)
    job = job._replace(rerun_of=origin, reruns=[rerun for rerun in reruns if rerun.rerun_of == job.job_id])
    if not (origin and job.is_array):
        return job
    own = origin.task_numbers & {job.only_task} if job.only_task else origin.task_numbers
    events = [event for event in job.events if not event.task_id or event.task_id in own]
    ended = {task: attempts for task, attempts in job.ended.items() if task in own or attempts[0].was_dispatched}
    return job._replace(ended=ended, expected=own, events=events)


class OwnRuns:
    """The caller's runs under one job number. They tell of successes that accounting does not have yet."""

    def __init__(self, sources: Sources, job_id: int) -> None:
        self._sources, self._job_id, store = sources, job_id, sources.store
        self._data = PrivateFile(store, submission_name(job_id, os.getuid())).read_of_every_host() if store else b""
        self.submitted = max(map(int, set(re.findall(rb'"submission_time":(\d{1,10})', self._data))), default=0)

    def added_to(self, files: Sequence[ReasonFile], entries: Sequence[Entry], task: int = 0) -> Sequence[ReasonFile]:
        """Return the files, and as if they had files the successes that neither those nor the entries have."""
        if not (self._data and self._sources.store):
            return files
        since = self.submitted - CLOCK_SLACK
        done = {each.task.number for each in entries if each.succeeded and not each.pe_task and each.end_time >= since}
        filed = {(file.record.task.number, file.record.start_time) for file in files}
        successes = [
            ReasonFile(_as_success(run, self._job_id, self._sources.caller), self._sources.store.submissions)
            for run in parse_runs(self._data, lambda number: number not in done and task in (0, number))
            if run.succeeded and (run.task, run.start_time) not in filed
        ]
        return sorted([*files, *successes], key=lambda file: file.end_time)


def _as_success(run: Run, job_id: int, owner: str) -> Record:
    ran = max(0, run.end_time - run.start_time)
    verdict = Verdict("completed", OBSERVED, f"Completed after {format_duration(ran)}.", "its host saw it exit with 0")
    return Record(
        job_id, verdict, run.task if run.is_array else None, exit_status=0, job_name=run.job_name, owner=owner,
        host=run.host, queue=run.queue, slots=run.slots or None, submission_time=run.submission_time or None,
        start_time=run.start_time, end_time=run.end_time, wallclock=ran, cpu=run.cpu or None,
        peak_vmem=run.peak_vmem or None, peak_rss=run.peak_rss or None,
    )  # fmt: skip


def _read_private(sources: Sources, job: Job, read: Callable[[PrivateFile], bytes]) -> bytes:
    if not (store := sources.store):
        return b""
    owner = job.owner or sources.caller
    return _as_owner(sources, owner, lambda uid: read(PrivateFile(store, submission_name(job.job_id, uid))))


def _as_owner(sources: Sources, owner: str, read: Callable[[int], bytes]) -> bytes:
    """Return what `read` finds under the owner's uid, if the caller is the owner or root."""
    if sources.caller not in (owner, "root"):
        return b""
    try:
        account = Account(*pwd.getpwnam(owner)[2:4])
        return read_as(account, lambda: read(account.uid), _ROOT_WAITS)
    except (OSError, KeyError, ValueError):
        return b""
