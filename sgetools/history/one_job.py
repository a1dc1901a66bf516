"""Reading the history of one job, for `why`, `job` and `tasks`."""

from __future__ import annotations

import math
import os

from sgetools.errors import SgetoolsError
from sgetools.gridengine.accounting import CLOCK_SLACK
from sgetools.gridengine.accounting_search import entries_of, horizon
from sgetools.gridengine.job_list import ListedJob
from sgetools.gridengine.qmaster_log import logged_events
from sgetools.gridengine.reporting import JobEvent, job_events
from sgetools.history.facts import Facts
from sgetools.history.job import Job
from sgetools.history.kept import OwnRuns, with_its_reruns
from sgetools.history.overtaken import up_to_date
from sgetools.history.reconcile import reconcile
from sgetools.history.sources import Sources
from sgetools.records.lookup import find_files
from sgetools.system.files import read_if_present

_RECENTLY_ISSUED = 1000


class UnknownJob(SgetoolsError):
    pass


def read_job(sources: Sources, job_id: int, task: int | None = None) -> Job:
    """Return what `find_job` does, and note what may be missing from it."""
    job = find_job(sources, job_id, task)
    if job.may_have_more_tasks:
        sources.note(f"job {job_id} is an array, and may have more tasks in the queue.")
    elif job.may_lack_successes:
        sources.note(f"accounting does not have all of job {job_id}, so tasks that succeeded may be missing.")
    return job


def find_job(sources: Sources, job_id: int, task: int | None = None) -> Job:
    """Return the newest job with this number, or one task of it. It has at least one task, if only an unknown one."""
    jobs = reconcile(_gather(sources, job_id, task or 0))
    if not (jobs or _has_existed(sources, job_id)):
        raise UnknownJob(_nothing_known(sources, f"{job_id}.{task}" if task else str(job_id)))
    job = jobs[-1] if jobs else Job(job_id, is_array=bool(task), ended={}, only_task=task or 0)
    job = with_its_reruns(sources, job)
    if job.ended or job.listed or job.expected:
        return job
    if jobs and task and ((job.details or not job.queue_is_away) if job.is_array else task > 1):
        raise UnknownJob(f"job {job_id} has no task {task} that is in the queue or accounted.")
    return job._replace(expected=range(task or 1, (task or 1) + 1))


def _gather(sources: Sources, job_id: int, task: int) -> Facts:
    # The queue first: a job that ends meanwhile is then seen twice rather than not at all.
    details = sources.qmaster.details([job_id]).get(job_id)
    listed = sources.qmaster.lines_of(details) if details else []
    if any(line.state == "held" for line in listed):
        listed = with_holds(listed, sources.qmaster.held([listed[0].owner]))
    runs = OwnRuns(sources, job_id)
    files = find_files(sources.store, job_id, task, sources.problems) if sources.store else []
    # With a time to go by, a job that is not yet accounted does not cost a search through all of accounting.
    submitted = max([runs.submitted, *(file.record.submission_time or 0 for file in files)])
    entries = entries_of(sources.accounting, job_id, details.submission_time if details else submitted, task)
    submissions = [
        (details and details.submission_time),
        runs.submitted,
        *(file.record.submission_time for file in files),
    ]
    since = min([horizon(entries), *(time - CLOCK_SLACK for time in submissions if time)])
    events = _events(sources, job_id, task, max(1, since) if math.isfinite(since) else 0)
    facts = Facts(
        job_id, entries, runs.added_to(files, entries, task), events, listed, details, sources.qmaster.is_away, task
    )
    return up_to_date(facts, then) if (then := sources.qmaster.listed_at(job_id)) else facts


def with_holds(listed: list[ListedJob], held: dict[str, list[ListedJob]]) -> list[ListedJob]:
    """Return one job's lines with their holds. qstat gives tasks with different holds a line each."""
    job_id = listed[0].job_id
    firsts = {
        kind: {next(line.task_numbers()) for line in lines if line.job_id == job_id} for kind, lines in held.items()
    }
    return [
        line._replace(holds=tuple(kind for kind in held if next(line.task_numbers()) in firsts[kind]))
        for line in listed
    ]


def _events(sources: Sources, job_id: int, task: int, since: float) -> list[JobEvent]:
    events = job_events(sources.reporting, job_id, since, task)
    if sources.qmaster_spool:
        events += (event for event in logged_events(sources.qmaster_spool, job_id) if event.time >= since)
    return sorted(events, key=lambda event: event.time)


def _has_existed(sources: Sources, job_id: int) -> bool:
    """Return whether qmaster lately had a job of which no source says anything."""
    if (issued := _last_issued(sources)) is not None and issued - _RECENTLY_ISSUED < job_id <= issued:
        return not sources.qmaster.is_away
    return job_id in sources.qmaster.just_finished()


def was_never_issued(sources: Sources, job_id: int) -> bool:
    """Return whether the number is far above qmaster's count, which it saves only now and then."""
    return (issued := _last_issued(sources)) is not None and job_id > issued + 10 * _RECENTLY_ISSUED


def _last_issued(sources: Sources) -> int | None:
    """Return None if qmaster's spool directory cannot be read from here. A new cell has no count yet."""
    if not (sources.qmaster_spool and os.path.exists(f"{sources.qmaster_spool}/messages")):
        return None
    path = f"{sources.qmaster_spool}/jobseqnum"
    issued = read_if_present(path, 100).strip() if os.path.exists(path) else b"0"
    return int(issued) if issued.isdigit() else None


def _nothing_known(sources: Sources, name: str) -> str:
    if not sources.cell:
        return f"there is no record of job {name}."
    if sources.qmaster.is_away:
        return f"job {name} is not in accounting, and qmaster cannot be asked whether it is in the queue."
    return f"job {name} is not in the queue or in accounting. If it has just ended, it is not yet accounted."
