"""Where a job can land, by all the options that name queues, and how to keep it out of some."""

from __future__ import annotations

from collections.abc import Iterable

from sgetools.jsv.job import Job, hard_lists, request_of
from sgetools.placement.queue_map import Places, is_plain


def queues_named(job: Job) -> list[str]:
    """Return the patterns in `-q`, `-masterq`, a scope's `-q` and `-l qname`."""
    lists = filter(None, map(job.parameters.text, ("q_hard", "masterq", "slave_q_hard")))
    by_resource = [name for part in hard_lists(job) if (name := part.texts().get("qname"))]
    return [name for text in lists for name in text.split(",") if name] + by_resource


def map_queues(job: Job, named: frozenset[str], more: Iterable[str] = ()) -> None:
    """Give the job a map that has the rules' queues and its own."""
    cell = job.surroundings.cell
    job.queue_map = cell.queue_map(named)
    own = (pattern.partition("@")[0] for pattern in (*queues_named(job), *more))
    if new := {name for name in own if name and not job.queue_map.has(name) and is_plain(name)}:
        job.queue_map = cell.queue_map(named | new)


def landing_of(job: Job) -> Places:
    """Return every place that may get a slot of the job."""
    asked_by, requests, text = job.queue_map.asked_by, job.hard.texts(), job.parameters.text
    if text("masterq") or text("slave_q_hard"):
        places = asked_by(tuple(pattern for patterns in _lists(job).values() for pattern in patterns))
    else:
        places = asked_by(job.queues) if text("q_hard") else job.queue_map.every
    if "qname" in requests or "hostname" in requests:
        places &= asked_by((f"{requests.get('qname', '')}@{requests.get('hostname', '')}",))
    return places & ~job.barred or places


def is_aimed_at(job: Job, places: Places) -> bool:
    """Return whether the job can land only there, or names a queue that is."""
    landing = landing_of(job)
    parts = (landing, *(landing & job.queue_map.asked_by((pattern,)) for pattern in queues_named(job)))
    return any(part and not part & ~places for part in parts)


def steer(job: Job) -> bool:
    """Rewrite the job's lists of queues to leave out what is barred. Return whether it can then still run."""
    room, before, barred = job.surroundings.cell.room, request_of(job), job.barred
    job.barred = 0
    if not (landing := landing_of(job)) & barred:
        return True
    lists = {name: job.queue_map.without(patterns, barred) for name, patterns in _lists(job).items()}
    if not (landing & ~barred & job.queue_map.real and all(lists.values())):
        return False
    job.parameters.update({name: ",".join(patterns) for name, patterns in lists.items()})
    return not room or room.fit(request_of(job)).fits or not room.fit(before).fits


def could_run_in(job: Job, places: Places) -> bool:
    room, queues = job.surroundings.cell.room, job.queue_map.without(job.queues or ("*",), ~places)
    return bool(queues) and (not room or room.fit(request_of(job)._replace(queues=queues)).fits)


def lacking_list(job: Job) -> str:
    """Return the parameter for want of which some slots of the job may be in any queue, or nothing.

    Open Cluster Scheduler refuses a `-q` for the whole job beside one for a scope.
    """
    if job.queues or (job.master_queues and job.slave_queues):
        return ""
    has_scopes = "bamount" in job.parameters or "master_q_hard" in job.submission.parameters
    return "masterq" if job.slave_queues else "slave_q_hard" if job.master_queues and has_scopes else "q_hard"


def _lists(job: Job) -> dict[str, tuple[str, ...]]:
    """Return the lists that decide its queues, by parameter."""
    lists = {"q_hard": job.queues, "masterq": job.master_queues, "slave_q_hard": job.slave_queues}
    return {name: patterns for name, patterns in (lists | {lacking_list(job): ("*",)}).items() if name and patterns}
