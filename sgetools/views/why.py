"""`sgetools why` as data: one answer for each attempt of each task."""

from __future__ import annotations

import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from sgetools.diagnosis.advice import can_be_cleared
from sgetools.diagnosis.record import Record
from sgetools.diagnosis.verdict import INFERRED, OBSERVED, Verdict
from sgetools.gridengine.failures import APPLICATION_ERROR, REQUEUED, is_about_a_path
from sgetools.gridengine.job_details import TaskDetails
from sgetools.gridengine.job_list import ListedJob
from sgetools.gridengine.values import format_duration
from sgetools.history.job import Job, Task
from sgetools.history.sources import Sources
from sgetools.records.abort_reason import keys_of
from sgetools.records.reruns import CONTEXT_KEY
from sgetools.system.text import printable
from sgetools.views.privacy import public_answer
from sgetools.views.remedies import Remedies, Remedy
from sgetools.views.waiting.wait import Wait

if TYPE_CHECKING:
    from sgetools.views.waiting.reasons import Waiting

_NOT_YET = (
    "It has left the queue and is not yet accounted. Grid Engine writes that a few seconds after a job ends, "
    "and never for one that was deleted while it waited."
)
_CANNOT_ASK = "It is not in accounting, and qmaster cannot be asked whether it is in the queue."
_REMOVED = (
    "It is no longer in the queue: it was deleted, or Grid Engine removed it, as it does with DRMAA and interactive "
    "jobs that cannot start. Submit it again, and if this goes on, tell the admins."
)
_IN_TURN = (
    "sgetools rerun releases {at_once} at a time, to keep -tc. If none runs, sgetools wait {job} goes on with that. "
    "qrls {job} would start all of them."
)
_STRANDED = (
    "It has run to its end, so do not clear the error: that would run it again. It is in error only because it removed "
    "or closed its working or output directory, where the epilog had to start."
)


class Answer(NamedTuple):
    """An attempt's record and what to do about it. What is in the queue has a record too."""

    record: Record
    path: str = ""
    remedy: Remedy = Remedy()
    state: str = ""
    error: str = ""
    fix: str = ""
    rerun_of: int = 0
    rerun_as: int = 0
    can_be_rerun: bool = False
    """Whether the caller could mend it with `sgetools rerun` alone."""
    wait: Wait | None = None

    @property
    def label(self) -> str:
        label, verdict = self.record.outcome.label, self.record.verdict
        if verdict.warning:
            return f"{label} with a warning"
        if self.wait and self.wait.can_run is False:
            return f"{label} for ever"
        return {"held": f"{label} held", "suspended": "suspended"}.get(self.state, label)

    def with_advice(self, advice: str) -> Answer:
        return self._replace(remedy=self.remedy._replace(advice=advice))

    def as_json(self) -> dict[str, Any]:
        more = {"path": self.path, **self.remedy._asdict(), "state": self.state, "error": self.error, "fix": self.fix}
        more |= {"rerun_of": self.rerun_of, "rerun_as": self.rerun_as}
        return keys_of(self.record) | {key: value for key, value in more.items() if value} | self.wait_keys()

    def wait_keys(self) -> dict[str, Any]:
        if not (wait := self.wait):
            return {}
        keys = {key: getattr(wait, key) for key in ("waiting_for", "can_run", "jobs_ahead")}
        if wait.expected_start:
            keys |= {"expected_start": int(wait.expected_start), "start_is_estimate": wait.is_estimate}
        return {key: value for key, value in keys.items() if value is not None}


def explain(
    job: Job, sources: Sources, remedies: Remedies | None = None, waiting: Waiting | None = None
) -> list[Answer]:
    """Return the answers by task, and oldest first within each. Several jobs should share the last two arguments."""
    remedies, waits, answers = remedies or Remedies(sources), _waits(job, sources, waiting), []
    takers = {number: rerun.job_id for rerun in job.reruns for number in rerun.task_numbers}
    is_kept = bool(sources.settings and sources.settings.keeps_submissions) and job.owner == sources.caller
    for task in job.tasks():
        answers += _answers(job, task, remedies, waits)
        last = answers[-1]
        if task.key.number in takers:
            answers[-1] = last._replace(rerun_as=takers[task.key.number])
        elif is_kept and task.state == "failed" and (last.remedy.suggestion or last.remedy.retryable):
            answers[-1] = last._replace(can_be_rerun=True)
    if not sources.may_see_all_of(job.owner):
        answers = list(map(public_answer, answers))
    origin = _origin(job)
    return [answer._replace(rerun_of=origin) for answer in answers] if origin else answers


def _waits(job: Job, sources: Sources, waiting: Waiting | None) -> dict[int, Wait]:
    """Return why each of the job's lines in qstat waits, by the line's `id`."""
    if not (lines := [line for line in job.listed if line.state in ("pending", "held")]):
        return {}
    from sgetools.views.waiting.reasons import Waiting  # Late, so that `why` on a finished job starts sooner.

    waiting, name = (
        waiting or Waiting(sources),
        f"{job.job_id}.{job.only_task}" if job.is_array and job.only_task else "",
    )
    waiting.verify(lines)
    return {id(line): waiting.explain(line, job.details, name) for line in lines}


def _origin(job: Job) -> int:
    """Return the job that this one is a rerun of, or 0."""
    marked = job.details.context.get(CONTEXT_KEY, "") if job.details else ""
    return job.rerun_of.rerun_of if job.rerun_of else int(marked) if marked.isdecimal() and len(marked) < 11 else 0


def latest_record(job: Job, task: Task) -> Record:
    """Return the record of a task's last attempt, or one on where it stands."""
    if task.line and task.line.state != "error":
        waits = Verdict("pending", OBSERVED, "Held." if task.state == "held" else "Waiting.")
        return _running(job, task, task.line) if task.line.has_started else _about(job, task, waits)
    if task.attempts:
        return task.attempts[-1].record
    return _about(job, task, Verdict("unknown", INFERRED, _CANNOT_ASK if job.queue_is_away else _NOT_YET))


def _answers(job: Job, task: Task, remedies: Remedies, waits: Mapping[int, Wait]) -> list[Answer]:
    stuck = task.attempts[-1] if task.state == "error" else None
    answers = [
        Answer(each.record, each.path if each.is_abort else "", remedies.for_attempt(each, is_in_error=each is stuck))
        for each in task.attempts
    ]
    # Once a later attempt has been made, there is nothing to do about one that never started.
    overtaken = len(answers) - (not (task.line and task.line.has_started))
    answers[:overtaken] = [
        each.with_advice("") if each.record.reason == "start_failed" else each for each in answers[:overtaken]
    ]
    if stuck:
        return [*answers[:-1], _in_error(job, task, answers[-1])]
    if task.line:
        wait = waits.get(id(task.line))
        return [*answers, _waiting(job, task, wait) if wait else Answer(latest_record(job, task), state=task.state)]
    if not answers:
        return [Answer(latest_record(job, task))]
    last = answers[-1]
    if task.state == "unknown":
        return [*answers[:-1], last._replace(state=task.state)]
    if last.record.reason == "start_failed" and last.record.failed in (REQUEUED, APPLICATION_ERROR) and not job.details:
        return [*answers[:-1], last.with_advice(_REMOVED)]
    return answers


def _waiting(job: Job, task: Task, wait: Wait) -> Answer:
    verdict = Verdict("pending", INFERRED if wait.is_inferred else OBSERVED, wait.message, wait.evidence)
    if wait.fix and job.rerun_of and (at_once := job.rerun_of.at_once):
        wait = wait._replace(advice=_IN_TURN.format(at_once=at_once, job=job.job_id), fix="")
    remedy = Remedy(wait.advice, wait.suggestion)
    return Answer(_about(job, task, verdict), remedy=remedy, state=task.state, fix=wait.fix, wait=wait)


def _in_error(job: Job, task: Task, last: Answer) -> Answer:
    errors = job.details.tasks.get(task.key.number, TaskDetails()).errors if job.details else ()
    name = task.key.as_typed(job.is_array)
    fix = f"qmod -cj {name}" if can_be_cleared(last.record) else f"qdel {name}"
    answer = last._replace(state="error", error=printable(" ".join(errors)), fix=fix)
    at_a_path = bool(errors) and is_about_a_path(errors[-1])
    if not task.attempts[-1].was_dispatched:  # Until it is accounted, nobody knows whether it has run.
        return answer.with_advice("")._replace(fix="" if at_a_path else fix)
    return (
        answer.with_advice(_STRANDED)._replace(fix=f"qdel {name}") if at_a_path and last.record.start_time else answer
    )


def _about(job: Job, task: Task, verdict: Verdict) -> Record:
    record = Record(job.job_id, verdict, task.key.number if job.is_array else None)
    if not (known := job.details or task.line):
        return record
    return record._replace(job_name=known.name, owner=known.owner, submission_time=int(known.submission_time) or None)


def _running(job: Job, task: Task, line: ListedJob) -> Record:
    ran = max(0, round(time.time() - line.start_time))
    doing = "Being deleted" if "d" in line.code else line.state.capitalize()
    message = f"{doing} on {line.host}, {format_duration(ran)} after its start."
    record = _about(job, task, Verdict("running", OBSERVED, message))
    started = int(line.start_time)
    return record._replace(host=line.host, queue=line.queue, slots=line.slots, start_time=started, wallclock=ran)
