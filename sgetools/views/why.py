"""`sgetools why` as data: one answer for each attempt of each task."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from sgetools.diagnosis.advice import advise
from sgetools.diagnosis.record import Record
from sgetools.diagnosis.verdict import INFERRED, OBSERVED, Verdict
from sgetools.gridengine.failures import APPLICATION_ERROR, REQUEUED, is_about_a_path
from sgetools.gridengine.job_details import TaskDetails
from sgetools.gridengine.job_list import ListedJob
from sgetools.gridengine.values import format_duration
from sgetools.history.job import Job, Task
from sgetools.records.abort_reason import Keys, keys_of
from sgetools.system.text import printable
from sgetools.views.columns import format_time

_NOT_YET = (
    "It has left the queue and is not yet accounted. Grid Engine writes that a few seconds after a job ends, "
    "and never for one that was deleted while it waited."
)
_CANNOT_ASK = "It is not in accounting, and qmaster cannot be asked whether it is in the queue."
_REMOVED = (
    "It is no longer in the queue: it was deleted, or Grid Engine removed it, as it does with DRMAA and interactive "
    "jobs that cannot start. Submit it again, and if this goes on, tell the admins."
)
_STRANDED = (
    "It has run to its end, so do not clear the error: that would run it again. It is in error only because it removed "
    "or closed its working or output directory, where the epilog had to start."
)


class Answer(NamedTuple):
    """An attempt's record and what to do about it. What is in the queue has a record too."""

    record: Record
    path: str = ""
    advice: str = ""
    state: str = ""
    error: str = ""
    fix: str = ""

    @property
    def label(self) -> str:
        label = self.record.outcome.label
        return f"{label} {self.state}" if self.state in ("held", "suspended") else label

    def as_json(self) -> Keys:
        return keys_of(self.record) | {key: text for key, text in zip(self._fields[1:], map(str, self[1:])) if text}


def explain(job: Job, site_advice: Mapping[str, str]) -> list[Answer]:
    """Return the answers by task, and oldest first within each."""
    return [answer for task in job.tasks() for answer in _answers(job, task, site_advice)]


def latest_record(job: Job, task: Task) -> Record:
    """Return the record of a task's last attempt, or one on where it stands."""
    if task.line and task.line.state != "error":
        return _running(job, task, task.line) if task.line.has_started else _pending(job, task, task.line)
    if task.attempts:
        return task.attempts[-1].record
    return _about(job, task, Verdict("unknown", INFERRED, _CANNOT_ASK if job.queue_is_away else _NOT_YET))


def group_by_outcome(answers: Iterable[Answer]) -> list[list[Answer]]:
    """Return each task's last answer, grouped by label. The commonest abort comes first, and successes last."""
    groups: dict[str, list[Answer]] = {}
    for answer in {answer.record.task_id: answer for answer in answers}.values():
        groups.setdefault(answer.label, []).append(answer)
    ranks = {"running": 1, "pending": 2, "completed": 3}
    return sorted(groups.values(), key=lambda group: (ranks.get(group[0].record.reason, 0), -len(group)))


def _answers(job: Job, task: Task, site_advice: Mapping[str, str]) -> list[Answer]:
    answers = [
        Answer(attempt.record, attempt.path, advise(attempt.record, site_advice) if attempt.is_abort else "")
        for attempt in task.attempts
    ]
    if task.state == "error":
        return [*answers[:-1], _in_error(job, task, answers[-1])]
    if task.line:
        is_on_hold = task.state == "held" and not task.line.waits_for
        return [*answers, Answer(latest_record(job, task), state=task.state, fix=f"qrls {job.job_id}" * is_on_hold)]
    if not answers:
        return [Answer(latest_record(job, task))]
    last = answers[-1]
    if task.state == "unknown":
        return [*answers[:-1], last._replace(state=task.state)]
    if last.record.reason == "start_failed" and last.record.failed in (REQUEUED, APPLICATION_ERROR) and not job.details:
        return [*answers[:-1], last._replace(advice=_REMOVED)]
    return answers


def _in_error(job: Job, task: Task, last: Answer) -> Answer:
    errors = job.details.tasks.get(task.key.number, TaskDetails()).errors if job.details else ()
    name = task.key.as_typed(job.is_array)
    answer = last._replace(state="error", error=printable(" ".join(errors)), fix=f"qmod -cj {name}")
    at_a_path = bool(errors) and is_about_a_path(errors[-1])
    if not task.attempts[-1].was_dispatched:  # Until it is accounted, nobody knows whether it has run.
        return answer._replace(advice="", fix="" if at_a_path else answer.fix)
    return answer._replace(advice=_STRANDED, fix=f"qdel {name}") if at_a_path and last.record.start_time else answer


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


def _pending(job: Job, task: Task, line: ListedJob) -> Record:
    details = job.details
    if line.waits_for:
        message = f"Held: it waits for job {', '.join(line.waits_for[:10])}."
    elif line.state == "held":
        message = "Held by qhold or qsub -h."
    elif details and details.not_before > time.time():
        message = f"Waits for its start time, {format_time(details.not_before)}."
    elif details and details.scheduler_says:
        message = f"Waiting. The scheduler says: {'; '.join(details.scheduler_says[:5])}"
    else:
        message = f"Waiting for its turn. qalter -w p {job.job_id} tells whether any queue could take it now."
    return _about(job, task, Verdict("pending", OBSERVED, message))
