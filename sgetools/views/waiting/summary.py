"""Waiting jobs counted by reason, with those that can never start."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from sgetools.gridengine.job_details import JobDetails
from sgetools.gridengine.job_list import ListedJob
from sgetools.history.queue import MOST_DETAILED
from sgetools.system.text import printable
from sgetools.views.rows import Row
from sgetools.views.waiting.reasons import Waiting
from sgetools.views.waiting.wait import NEVER, WAITING_FOR


class Standing(NamedTuple):
    """One job in short."""

    line: ListedJob
    waiting_for: str
    can_run: bool | None


def standings_of(waiting: Waiting, job_ids: Collection[int]) -> dict[int, Standing]:
    """Return one for each of the jobs that has tasks which wait. The requests to qmaster do not grow with the jobs."""
    listing = waiting.state.listing
    waits = ([line for line in listing.get(job, ()) if line.state in ("pending", "held")] for job in job_ids)
    lines = [max(own, key=lambda line: line.state == "pending") if len(own) > 1 else own[0] for own in waits if own]
    details, deferred = _details(waiting, lines)
    kinds: dict[object, list[ListedJob]] = {}
    for line in lines:
        is_its_own = line.job_id in details or line.job_id in deferred or len(listing[line.job_id]) > 1
        kinds.setdefault((line.job_id if is_its_own else 0, line.kind, line.code, not line.waits_for), []).append(line)
    samples = [own[0] for own in kinds.values()]
    waiting.verify(line for line in samples if waiting.can_run(line, details.get(line.job_id)) is None)
    found: dict[int, Standing] = {}
    for sample, own in zip(samples, kinds.values()):
        known = details.get(sample.job_id)
        word, can_run = waiting.waiting_for(sample, known, sample.job_id in deferred), waiting.can_run(sample, known)
        found |= {line.job_id: Standing(line, word, can_run) for line in own}
    return found


def _details(waiting: Waiting, lines: list[ListedJob]) -> tuple[Mapping[int, JobDetails], Collection[int]]:
    """Return the details that can change a reason, and if those are too many the jobs that wait for a start time."""
    state, qmaster = waiting.state, waiting.state.sources.qmaster
    pending = [line for line in lines if line.state == "pending"]
    # The scheduler gives no priority to a job that it has yet to consider.
    unranked = [line.job_id for line in pending if not line.priority]
    reserving = {each.owner for each in state.reservations.values()} if pending else ()
    wanted = [line.job_id for line in pending if len(state.listing[line.job_id]) > 1 or line.owner in reserving]
    has_room = len(unranked) <= MOST_DETAILED // 2
    wanted = list(dict.fromkeys([*unranked * has_room, *wanted]))[:MOST_DETAILED]
    return qmaster.details(wanted), () if has_room else qmaster.deferred()


def with_its_standing(row: Row, standings: Mapping[int, Standing]) -> Row:
    if not (standing := standings.get(row["job_id"])) or row["end_time"]:
        return row
    row = row | {"waiting_for": standing.waiting_for, "can_run": standing.can_run}
    if standing.can_run is False:
        return row | {"diagnosis": "can never start"}
    is_plain = row["state"] == "pending" and row["reason"] == "pending"
    return row | {"diagnosis": f"waits for {WAITING_FOR[standing.waiting_for]}"} if is_plain else row


def summarise(waiting: Waiting, standings: Mapping[int, Standing]) -> dict[str, Any]:
    """A job that can never start is counted only as that. Those with one cause are listed together."""
    counts = Counter(NEVER if each.can_run is False else each.waiting_for for each in standings.values())
    kinds: dict[object, list[ListedJob]] = {}
    for each in standings.values():
        if each.can_run is False:
            kinds.setdefault(each.line.kind, []).append(each.line)
    causes: dict[tuple[str, str, str, str], list[int]] = {}
    for lines in kinds.values():
        never = waiting.never(lines[0])
        key = lines[0].owner, never.waiting_for, never.message, never.advice
        causes.setdefault(key, []).extend(line.job_id for line in lines)
    names = ("owner", "waiting_for", "message", "advice")
    return {
        "by_reason": dict(counts.most_common()),
        "never": [{"job_ids": sorted(jobs), **dict(zip(names, map(printable, key)))} for key, jobs in causes.items()],
    }
