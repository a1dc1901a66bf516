"""`sgetools why` as data: one answer for each attempt of each task, with the keys of the abort-reason file."""

from __future__ import annotations

import time
from collections.abc import Iterable

from sgetools.diagnosis.advice import advise
from sgetools.diagnosis.record import FORMAT, Record, tidy
from sgetools.diagnosis.verdict import INFERRED, OBSERVED
from sgetools.errors import SgetoolsError
from sgetools.files import read_if_present
from sgetools.gridengine.failures import APPLICATION_ERROR, REQUEUED, is_about_a_path
from sgetools.gridengine.job_details import JobDetails, TaskDetails
from sgetools.gridengine.job_list import ListedJob
from sgetools.gridengine.values import format_duration
from sgetools.text import printable
from sgetools.views.job_reference import JobReference
from sgetools.views.outcomes import label_of
from sgetools.views.story import Story

_NOT_YET = (
    "It has left the queue and is not yet accounted. Grid Engine writes that a few seconds after a job ends, "
    "and never for one that was deleted while it waited."
)
_REMOVED = (
    "It is no longer in the queue: it was deleted, or Grid Engine removed it, as it does with DRMAA and interactive "
    "jobs that cannot start. Submit it again, and if this goes on, tell the admins."
)
_STRANDED = (
    "It has run to its end, so do not clear the error: that would run it again. It is in error only because it removed "
    "or closed its working or output directory, where the epilog had to start."
)


class UnknownJob(SgetoolsError):
    pass


def explain(story: Story, task_id: int | None = None) -> list[Record]:
    """By task, and oldest first within each."""
    tasks = story.task_numbers() or ([task_id or 1] if _has_existed(story) else [])
    if task_id and story.task_numbers():
        tasks = [task_id] if task_id in tasks else []
    if not tasks:
        raise UnknownJob(_nothing_known(story, JobReference(story.job_id, task_id)))
    is_array = story.is_array
    waiting: dict[int, Record] = {}
    return [
        {"format": FORMAT, "job_id": story.job_id} | ({"task_id": task} if is_array else {}) | answer
        for task in tasks
        for answer in _answers(story, task, is_array, waiting)
    ]


def group_by_outcome(answers: Iterable[Record]) -> list[list[Record]]:
    """Each task's latest attempt, with those that ended alike. The commonest abort comes first, and successes last."""
    groups: dict[str, list[Record]] = {}
    for answer in {answer.get("task_id"): answer for answer in answers}.values():
        groups.setdefault(label_of(answer), []).append(answer)
    ranks = {"running": 1, "pending": 2, "completed": 3}
    return sorted(groups.values(), key=lambda group: (ranks.get(group[0]["reason"], 0), -len(group)))


def _answers(story: Story, task: int, is_array: bool, waiting: dict[int, Record]) -> list[Record]:
    """`waiting` keeps the one answer that all the tasks of a line of qstat share."""
    answers = [_with_advice(attempt.answer, story) for attempt in story.finished.get(task, ())]
    row, details = story.in_queue.get(task), story.details
    if not (row and details):
        if answers and _was_removed(answers[-1], story):
            answers[-1] |= {"advice": _REMOVED}
        return answers or [_identity(details) | {"reason": "unknown", "confidence": INFERRED, "message": _NOT_YET}]
    if row.state == "error":
        reference = JobReference(story.job_id, task if is_array else None)
        return _in_error(answers, details, details.tasks.get(task, TaskDetails()), reference)
    if row.has_started:
        # qstat goes on listing an attempt for a moment after it has ended.
        ended = answers and answers[-1].get("end_time", 0) >= row.start_time and answers[-1]["reason"] != "rescheduled"
        same = ended and answers[-1].get("start_time", row.start_time) >= row.start_time - 1
        return answers if same and answers[-1]["reason"] != "start_failed" else [*answers, _running(row, details)]
    if id(row) not in waiting:
        waiting[id(row)] = _pending(row, details)
    return [*answers, waiting[id(row)]]


def _with_advice(answer: Record, story: Story) -> Record:
    advice = advise(answer, story.sources.site_advice) if answer["reason"] != "completed" else ""
    return answer | {"advice": advice} if advice else answer


def _was_removed(last: Record, story: Story) -> bool:
    """Return whether a job that has left the queue was last sent back or put in error, before it had started."""
    is_gone = story.sources.cell and not story.sources.qmaster.is_away and not story.details
    return bool(is_gone and last["reason"] == "start_failed" and last.get("failed") in (REQUEUED, APPLICATION_ERROR))


def _identity(details: JobDetails | None) -> Record:
    if not details:
        return {}
    return tidy({"job_name": details.name, "owner": details.owner, "submission_time": int(details.submission_time)})


def _in_error(answers: list[Record], details: JobDetails, task: TaskDetails, reference: JobReference) -> list[Record]:
    error = printable(" ".join(task.errors))
    extra = {"state": "error", "error": error, "fix": f"qmod -cj {reference}"}
    at_a_path = bool(task.errors) and is_about_a_path(task.errors[-1])
    if not answers and at_a_path:  # Accounting is a few seconds behind.
        message = "Grid Engine put it in error state, before it started or just after it ended. Ask again in a minute."
        answers = [_identity(details) | {"reason": "start_failed", "confidence": INFERRED, "message": message}]
        del extra["fix"]
    elif not answers:
        reason = "exit_status" if "exit_status of job start = 100" in error else "start_failed"
        verdict = {"reason": reason, "confidence": OBSERVED, "message": "Grid Engine put it in error state."}
        answers = [_identity(details) | verdict]
    elif at_a_path and "start_time" in answers[-1]:
        extra |= {"advice": _STRANDED, "fix": f"qdel {reference}"}
    return [*answers[:-1], answers[-1] | extra]


def _running(row: ListedJob, details: JobDetails) -> Record:
    ran = max(0, round(time.time() - row.start_time))
    doing = "Being deleted" if "d" in row.code else row.state.capitalize()
    message = f"{doing} on {row.host}, {format_duration(ran)} after its start."
    fields = {"reason": "running", "confidence": OBSERVED, "message": message, "state": row.state, "host": row.host}
    numbers = {"queue": row.queue, "slots": row.slots, "start_time": int(row.start_time), "wallclock": ran}
    return _identity(details) | tidy(fields | numbers)


def _pending(row: ListedJob, details: JobDetails) -> Record:
    fix = ""
    if row.waits_for:
        message = f"Held: it waits for job {', '.join(row.waits_for[:10])}."
    elif row.state == "held":
        message, fix = "Held by qhold or qsub -h.", f"qrls {details.job_id}"
    elif details.not_before > time.time():
        message = f"Waits for its start time, {time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(details.not_before))}."
    elif details.scheduler_says:
        message = f"Waiting. The scheduler says: {'; '.join(details.scheduler_says[:5])}"
    else:
        message = f"Waiting for its turn. qalter -w p {details.job_id} tells whether any queue could take it now."
    fields = {"reason": "pending", "confidence": OBSERVED, "message": message, "state": row.state, "fix": fix}
    return _identity(details) | tidy(fields)


def _has_existed(story: Story) -> bool:
    """For a job that is neither in the queue nor in any record."""
    sources = story.sources
    if story.events:
        return True
    issued = read_if_present(f"{sources.qmaster_spool}/jobseqnum", 100).strip() if sources.qmaster_spool else b""
    if issued.isdigit() and int(issued) - 1000 < story.job_id <= int(issued):
        return not sources.qmaster.is_away
    return story.job_id in sources.qmaster.just_finished()


def _nothing_known(story: Story, reference: JobReference) -> str:
    if story.task_numbers():
        return f"job {story.job_id} has no task {reference.task_id} that is in the queue or accounted."
    if not story.sources.cell:
        return f"there is no record of job {reference}."
    if story.sources.qmaster.is_away:
        return f"job {reference} is not in accounting, and qmaster cannot be asked whether it is in the queue."
    return f"job {reference} is not in the queue or in accounting. If it has just ended, it is not yet accounted."
