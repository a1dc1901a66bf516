"""What a rerun will submit, and how that differs from the job as it was."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from typing import NamedTuple

from sgetools.actions.qsub_command import checked_options, hard_requests_in, new_directives
from sgetools.diagnosis.suggestion import Suggestion
from sgetools.errors import SgetoolsError
from sgetools.gridengine.job_details import fetch_submitted_job
from sgetools.gridengine.limits import format_requests
from sgetools.gridengine.spool import MAX_FILE_BYTES
from sgetools.gridengine.submitted_job import SubmittedJob
from sgetools.gridengine.xml import number
from sgetools.history.job import Job, Task
from sgetools.history.kept import read_submission
from sgetools.history.sources import Sources
from sgetools.records.reruns import CONTEXT_KEY
from sgetools.system.files import read_range
from sgetools.system.text import decode
from sgetools.views.job.files import spooled_script
from sgetools.views.remedies import Remedies

# A watcher delivers a submission within a second or two.
_DELIVERY = 4
# What qstat's XML has in place of a control character or a stray byte.
_LOST = "\ufffd"


class Wishes(NamedTuple):
    as_is: bool = False
    edited: bool = False
    options: Sequence[str] = ()
    """For qsub, as the user typed them."""


class Change(NamedTuple):
    name: str
    """A resource, or an option of qsub."""
    before: str
    after: str


class Plan(NamedTuple):
    old: Job
    tasks: list[Task]
    job: SubmittedJob
    """With the changes made."""
    options: list[str]
    """The user's, which win."""
    directory: str
    """Where qsub runs."""
    needs_a_copy: bool
    """Whether the script must be submitted from the kept copy."""
    changes: list[Change]
    notes: list[str]


def plan_rerun(sources: Sources, remedies: Remedies, old: Job, tasks: list[Task], wishes: Wishes) -> Plan:
    job, options = _submission(sources, old), checked_options(wishes.options)
    context = {key: value for key, value in job.context.items() if not key.startswith("progress")}
    job = job._replace(context=context | {CONTEXT_KEY: str(old.job_id)})
    plan = Plan(old, tasks, job, options, job.origin.get("WORKDIR", "/"), False, [], [])
    plan = _with_its_script(plan, wishes.edited)
    if not os.access(plan.directory, os.X_OK):
        plan.notes.append(f"It was submitted from {plan.directory}, which is gone or closed.")
        plan = plan._replace(directory=os.path.expanduser("~"))
    return plan if wishes.as_is else _without_a_past_reservation(sources, _with_suggestions(sources, remedies, plan))


def _submission(sources: Sources, job: Job) -> SubmittedJob:
    """A job that is still in the queue may have been altered since it was kept."""
    assert sources.cell and sources.settings
    kept = read_submission(sources, job)
    if not kept and sources.settings.keeps_submissions and time.time() - job.last_end < 2 * _DELIVERY:
        deadline = time.monotonic() + _DELIVERY
        while not (kept := read_submission(sources, job)) and time.monotonic() < deadline:
            time.sleep(0.2)
    if job.listed and (queued := fetch_submitted_job(sources.cell, job.job_id)):
        if kept:
            exact = {key: kept.options.get(key, []) for key, values in queued.options.items() if _LOST in str(values)}
            return kept._replace(options=queued.options | exact, requests=queued.requests)
        if _LOST in str(queued):
            sources.note(f"nothing was kept of job {job.job_id}, and qstat cannot show some of its characters.")
        script = "" if queued.is_binary else spooled_script(sources, job)
        return queued._replace(script=script, command=(job.rerun_of and job.rerun_of.script) or queued.command)
    if kept:
        return kept
    raise SgetoolsError(f"nothing was kept of how job {job.job_id} was submitted: {_why_not_kept(sources, job)}")


def _why_not_kept(sources: Sources, job: Job) -> str:
    assert sources.settings
    days = sources.settings.submission_days
    if not any(own[0].was_dispatched for own in job.ended.values()):
        return "no host ever had it. " + (f"Rerun job {job.rerun_of.rerun_of}." if job.rerun_of else "Use qsub.")
    if not sources.settings.keeps_submissions:
        return "this site keeps no submissions. Use qsub."
    if days and time.time() - job.last_end > days * 86400:
        return f"this site keeps submissions for {days:g} days. Use qsub."
    return "it was interactive, ran before sgetools kept them, or its host could not store it. Use qsub."


def _with_its_script(plan: Plan, edited: bool) -> Plan:
    job = plan.job
    has_no_file = job.is_binary or job.command == "STDIN"
    path = os.path.join(plan.directory, job.command)
    try:
        now = "" if has_no_file else decode(read_range(path, 0, MAX_FILE_BYTES))
    except OSError:
        now = ""
    if edited:
        if not now:
            what = "it was not submitted as a file" if has_no_file else f"{path} cannot be read"
            raise SgetoolsError(f"job {job.job_id} has no edited script: {what}.")
        added = new_directives(job.script, now) if job.script else []
        plan.notes.append(
            f"It runs {path} as it is now" + f", with its new options {' '.join(added)}" * bool(added) + "."
        )
        return plan._replace(options=_as_in_its_directory(added, plan.directory) + plan.options)
    if job.is_binary or (now and now == job.script):
        return plan
    if not job.script:
        offer = f" Add --edited to run {path} as it is now." * bool(now)
        raise SgetoolsError(f"the script of job {job.job_id} was not kept, and cannot be read from here.{offer}")
    if now:
        plan.notes.append(f"{path} has been edited. The script runs as it was submitted; --edited takes the new one.")
    elif not has_no_file:
        plan.notes.append(f"{path} is gone. The script runs from the kept copy.")
    return plan._replace(needs_a_copy=True)


def _as_in_its_directory(directives: list[str], directory: str) -> list[str]:
    words = [each for word in directives for each in (("-wd", directory) if word == "-cwd" else (word,))]
    checked_options(words)
    return words


def _with_suggestions(sources: Sources, remedies: Remedies, plan: Plan) -> Plan:
    """One job has one request, so each resource gets the most that any task needs."""
    attempts = [task.attempts[-1] for task in plan.tasks if task.attempts]
    suggestions = [remedies.suggestion_for(attempt) for attempt in attempts]
    wanted: dict[str, int] = {}
    for name, amount in (pair for each in suggestions for pair in each.requests.items()):
        wanted[name] = max(amount, wanted.get(name, 0))
    if wanted and (named := hard_requests_in(plan.options)):
        for entry in filter(None, map(remedies.cluster.complexes.get, named)):
            wanted.pop(entry.name, None)
    requests = {scope: dict(own) for scope, own in plan.job.requests.items()}
    for name, amount in wanted.items():
        text = format_requests({name: amount}).partition("=")[2]
        for own in [own for own in requests.values() if name in own] or [requests.setdefault("global", {})]:
            if (before := number(own.get(name))) < amount:
                shown = format_requests({name: before}).partition("=")[2] if before else ""
                plan.changes.append(Change(name, shown, text))
                own[name] = text
    plan.notes.extend(dict.fromkeys(filter(None, map(_doubt_in, suggestions))))
    options = dict(plan.job.options)
    if "-q" not in plan.options and (queue := next((s.other_queue for s in suggestions if s.other_queue), "")):
        plan.changes.append(Change("-q", "".join(options.get("-q", ())), queue))
        options["-q"] = [queue]
    return plan._replace(job=plan.job._replace(requests=requests, options=options))


def _doubt_in(suggested: Suggestion) -> str:
    if not suggested.objection or suggested.other_queue:
        return ""
    return f"It may reach its limit again, since {suggested.objection}."


def _without_a_past_reservation(sources: Sources, plan: Plan) -> Plan:
    assert sources.cell
    options = dict(plan.job.options)
    if "-ar" not in plan.options and (named := options.pop("-ar", None)):
        ran_out = any(task.attempts and task.attempts[-1].outcome.reason == "reservation_ended" for task in plan.tasks)
        if ran_out or "end_time" not in sources.cell.run("qrstat", "-ar", *named, check=False):
            plan.changes.append(Change("-ar", named[0], ""))
            return plan._replace(job=plan.job._replace(options=options))
    return plan
