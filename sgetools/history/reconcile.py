"""The one pure function from what the sources say to what happened.

lineage.py tells jobs with one number apart, pairing.py matches files with entries, and corrections.py settles each
attempt's reason. This adds what only qmaster knows.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

from sgetools.diagnosis.accounted import deleted, outcome_from
from sgetools.diagnosis.record import Record
from sgetools.diagnosis.start_failures import not_started
from sgetools.diagnosis.verdict import INFERRED, OBSERVED, Verdict
from sgetools.gridengine.accounting import Entry
from sgetools.gridengine.failures import EXIT_TO_ERROR, is_about_a_path
from sgetools.gridengine.job_details import TaskDetails
from sgetools.gridengine.job_list import ListedJob
from sgetools.gridengine.reporting import DELETED, JobEvent
from sgetools.gridengine.trace import without_arguments
from sgetools.history.attempt import Attempt
from sgetools.history.circumstances import Circumstances
from sgetools.history.corrections import settle
from sgetools.history.facts import Facts
from sgetools.history.job import Job
from sgetools.history.lineage import split
from sgetools.history.pairing import pair_up
from sgetools.records.lookup import ReasonFile
from sgetools.records.reruns import CONTEXT_KEY


def reconcile(facts: Facts) -> list[Job]:
    """Return the history of each job that had this number, oldest first."""
    entries = facts.entries
    has_more = facts.files or facts.events or facts.listed or facts.details or facts.task
    if len(entries) == 1 and not (has_more or entries[0].pe_task):  # Most jobs, ten times as quickly.
        entry = entries[0]
        ended = {entry.task_id or 1: [Attempt(entry, outcome_from(entry))]}
        return [Job(facts.job_id, bool(entry.task_id), ended, queue_is_away=facts.queue_is_away)]
    return [_history_of(_without_repeated_deletions(own)) for own in split(facts)]


def _history_of(facts: Facts) -> Job:
    is_array, circumstances = _is_array(facts), Circumstances(facts)
    listed = _narrowed(facts.listed, facts.task)
    ended = _attempts(facts, listed, circumstances)
    leaving = {next(line.task_numbers()) for line in listed if _has_ended(line, ended)}
    listed = [line for line in listed if not (line.has_started and next(line.task_numbers()) in leaving)]
    for line in listed:
        for task in line.task_numbers() if line.state == "error" else ():
            errors = facts.details.tasks.get(task, TaskDetails()).errors if facts.details else ()
            if task in ended:
                ended[task][-1] = _with_its_cause(ended[task][-1], errors)
            else:
                ended[task] = [_in_error(facts, line, task, errors)]
    _add_deletions(ended, facts, listed, is_array, circumstances)
    expected = (facts.details.task_range or range(1, 2)) if facts.details else range(0)
    if facts.details and is_array and CONTEXT_KEY in facts.details.context:  # It was left with only some of its range.
        expected = range(0)
    if facts.task:
        expected = range(facts.task, facts.task + (facts.task in expected))
    parallel = [entry for entry in facts.entries if entry.pe_task and facts.task in (0, entry.task.number)]
    return Job(
        facts.job_id, is_array, {task: ended[task] for task in sorted(ended)}, listed, facts.details, expected,
        parallel, facts.events, facts.queue_is_away, facts.task, leaving,
        parallel_records=[file.record for file in facts.files if file.record.pe_task_id],
    )  # fmt: skip


def _attempts(facts: Facts, listed: Sequence[ListedJob], circumstances: Circumstances) -> dict[int, list[Attempt]]:
    entries: dict[int, list[Entry]] = defaultdict(list)
    files: dict[int, list[ReasonFile]] = defaultdict(list)
    for entry in facts.entries:
        if not entry.pe_task:
            entries[entry.task_id or 1].append(entry)
    for file in facts.files:
        if not file.record.pe_task_id:
            files[file.record.task.number].append(file)
    queued = {
        task: line.start_time if line.has_started else math.inf
        for line in (listed if files or circumstances.deletions else ())
        for task in line.task_numbers()
    }
    ended = {}
    for task in {*entries, *files} & {facts.task} if facts.task else {*entries, *files}:
        if task not in files and all(entry.succeeded for entry in entries[task]):
            ended[task] = [Attempt(entry) for entry in entries.pop(task)]
            continue
        pairs = pair_up(entries[task], files[task])
        cases = circumstances.cases(task, pairs, queued.get(task))
        ended[task] = [
            Attempt.of(settle(case), entry, file.path if file else "") for case, (entry, file) in zip(cases, pairs)
        ]
    return ended


def _is_array(facts: Facts) -> bool:
    if facts.details:
        return facts.details.task_range is not None
    return (
        any(line.tasks for line in facts.listed)
        or any(entry.task_id for entry in facts.entries)
        or any(file.record.task_id for file in facts.files)
        or any(event.task_id and event.owner for event in facts.events)
        or any(event.task_id and event.event == DELETED for event in facts.events)
    )


def _narrowed(listed: Sequence[ListedJob], task: int) -> Sequence[ListedJob]:
    return list(filter(None, (line.narrowed_to([task]) for line in listed))) if task else listed


def _without_repeated_deletions(facts: Facts) -> Facts:
    """Return the facts without qmaster's log lines on deletions, if the job log has those too."""
    if not any(event.event == DELETED and event.owner for event in facts.events):
        return facts
    return facts._replace(events=[event for event in facts.events if event.owner or event.event != DELETED])


def _has_ended(line: ListedJob, ended: dict[int, list[Attempt]]) -> bool:
    """Return whether a line of qstat is about an attempt that is over. It stays listed until its epilog is done."""
    attempts = ended.get(next(line.task_numbers())) if line.has_started else None
    if not attempts or attempts[-1].may_run_again:
        return False
    entry = attempts[-1].entry
    return entry.end_time >= int(line.start_time) and (entry.start_time or math.inf) >= line.start_time - 1


def _with_its_cause(attempt: Attempt, errors: Sequence[str]) -> Attempt:
    """Return an attempt that never started, with the cause in qstat's error if nothing else has named one."""
    record = attempt.record
    if record.reason != "start_failed" or record.verdict.cause or not errors:
        return attempt
    verdict = not_started("", without_arguments(errors[-1].strip()), "qstat")
    return attempt._replace(settled=record.with_verdict(verdict)) if verdict.cause else attempt


def _in_error(facts: Facts, line: ListedJob, task: int, errors: Sequence[str]) -> Attempt:
    """Return the attempt that put a task in error state, for the seconds before accounting has it."""
    verdict, status = Verdict("start_failed", OBSERVED, "Grid Engine put it in error state."), None
    if errors and is_about_a_path(errors[-1]):
        message = "Grid Engine put it in error state, before it started or just after it ended. Ask again in a minute."
        verdict = Verdict("start_failed", INFERRED, message)
    elif any("exit_status of job start = 100" in error for error in errors):
        verdict, status = verdict._replace(reason="exit_status"), EXIT_TO_ERROR
    submitted = int((facts.details or line).submission_time) or None
    record = Record(facts.job_id, verdict, task if line.tasks else None, exit_status=status, submission_time=submitted)
    return Attempt.of(record._replace(job_name=line.name, owner=line.owner))


def _add_deletions(
    ended: dict[int, list[Attempt]],
    facts: Facts,
    listed: Sequence[ListedJob],
    is_array: bool,
    circumstances: Circumstances,
) -> None:
    """Add an attempt for each task that was deleted while it waited, which accounting never has."""
    in_queue = {task for line in listed for task in line.task_numbers()} if circumstances.deletions else ()
    sent = {event.task_id or 1 for event in facts.events if event.event == "sent"}
    for number, events in circumstances.deletions.items():
        task = number or 1
        if (is_array and not number) or task in in_queue or facts.task not in (0, task):
            continue
        if task not in ended:
            ended[task] = [_deleted_in_the_queue(events[0], "" if task in sent else " before it started")]
        elif (last := ended[task][-1]).was_sent_back and events[-1].time >= last.entry.end_time - 1:
            ended[task].append(_deleted_in_the_queue(events[-1], " after it was sent back to the queue"))


def _deleted_in_the_queue(event: JobEvent, when: str) -> Attempt:
    record = Record(
        event.job_id,
        deleted(event.user, when, f"qmaster: {event.message}"),
        task_id=event.task_id or None,
        job_name=event.job_name or None,
        owner=event.owner or None,
        submission_time=int(event.submission_time) or None,
        end_time=int(event.time),
    )
    return Attempt.of(record)
