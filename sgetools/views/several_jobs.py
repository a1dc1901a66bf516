"""The histories of several jobs at once: those that are named, or the caller's recent failures."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence

from sgetools.history.job import Job
from sgetools.history.listed_qmaster import ListedQmaster
from sgetools.history.one_job import UnknownJob, read_job
from sgetools.history.queue import by_job, read_queue
from sgetools.history.sources import Sources
from sgetools.views.job_reference import JobReference
from sgetools.views.remedies import Remedies
from sgetools.views.why import Answer, explain

RECENT_DAYS, _MOST_RECENT = 7, 10


def read_jobs(sources: Sources, references: Sequence[JobReference]) -> Iterator[Job | UnknownJob]:
    """Return each job's history, or the error that says why there is none."""
    if len(references) > 1:
        queued = sources.qmaster.details(sorted({reference.job_id for reference in references}))
        owners = sorted({job.owner for job in queued.values()})
        listing = by_job(sources.qmaster.jobs(owners) if owners else ())
        sources.qmaster = ListedQmaster(sources, listing, list(queued))
    for reference in dict.fromkeys(references):
        try:
            yield read_job(sources, *reference)
        except UnknownJob as error:
            yield error


def recent_failures(sources: Sources) -> list[Job]:
    """Return the caller's latest jobs in which something failed or is in error, oldest first."""
    from sgetools.history.period import read_period  # Late, so that `why JOB` starts sooner.

    since, owners = time.time() - RECENT_DAYS * 86400, [sources.caller]
    jobs = read_period(sources, read_queue(sources.qmaster, owners), since, owners)
    failed = [job for job in jobs if (job.listed or job.last_end >= since) and _has_failed(job, sources.caller)]
    if len(failed) > _MOST_RECENT:
        sources.note(f"these are the last {_MOST_RECENT} of {len(failed)}. See sgetools jobs --state failed,error.")
    return sorted(failed, key=lambda job: job.last_end or time.time())[-_MOST_RECENT:]


def _has_failed(job: Job, owner: str) -> bool:
    """What its owner deleted needs no explaining."""
    verdicts = (attempt.record.verdict for attempt in job.last_aborts())
    return job.owner == owner and any(verdict.reason != "deleted" or verdict.by != owner for verdict in verdicts)


def explain_each(sources: Sources, jobs: Sequence[Job]) -> list[list[Answer]]:
    remedies, waiting = Remedies(sources), None
    if lines := [line for job in jobs for line in job.listed if not line.has_started]:
        from sgetools.views.waiting.reasons import Waiting

        (waiting := Waiting(sources)).verify(lines)
    return [explain(job, sources, remedies, waiting) for job in jobs]
