"""`sgetools jobs` as data: pending, running and finished jobs in one list."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from sgetools.gridengine.job_list import ListedJob
from sgetools.history.job import STATES, Job
from sgetools.history.period import read_period
from sgetools.history.queue import Queue, read_queue
from sgetools.history.sources import Sources
from sgetools.views.job_filter import Filter
from sgetools.views.job_row import row_of
from sgetools.views.rows import Row, count_states, matches_any
from sgetools.views.waiting.cell_state import Listing
from sgetools.views.waiting.reasons import Waiting
from sgetools.views.waiting.summary import standings_of, summarise, with_its_standing


def list_jobs(sources: Sources, wanted: Filter) -> list[Row]:
    """Return the rows that pass the filter, by job number."""
    plain_owners = () if any(set(owner) & set("*?[") for owner in wanted.owners) else wanted.owners
    queue = read_queue(sources.qmaster, plain_owners)
    wanted = wanted._replace(hosts=sources.host_patterns(wanted.hosts))
    if wanted.resources:
        wanted = wanted.with_full_names(sources.qmaster.complexes())
    rows = list(filter(wanted.passes, rows_of(read_period(sources, queue, wanted.since, plain_owners), queue)))
    if not (wanted.is_about_waiting and rows):
        return rows
    waiting = Waiting(sources, None if plain_owners else [line for lines in queue.listed.values() for line in lines])
    standings = standings_of(waiting, [row["job_id"] for row in rows])
    return [with_its_standing(row, standings) for row in rows]


def summarise_waiting(sources: Sources, wanted: Filter, *, for_everyone: bool) -> tuple[dict[str, int], dict[str, Any]]:
    """Return how many jobs that pass the filter are in each state, and why they wait.

    With `for_everyone` the reasons are those of all users' jobs.
    """
    waiting = Waiting(sources)
    if wanted.needs_history:
        rows = list_jobs(sources, wanted._replace(owners=()) if for_everyone else wanted)
        chosen = {row["job_id"]: (row["owner"], row["state"]) for row in rows}
    else:
        waiting.state.read_ahead()
        chosen = _in_the_queue(waiting.state.listing, wanted._replace(owners=()) if for_everyone else wanted)
    states = (state for owner, state in chosen.values() if not for_everyone or owner in wanted.owners)
    return count_states({"state": state} for state in states), summarise(waiting, standings_of(waiting, chosen))


def _in_the_queue(listing: Listing, wanted: Filter) -> dict[int, tuple[str, str]]:
    """Return the owner and the state of each job that passes, by number."""

    def is_named(line: ListedJob) -> bool:
        is_theirs = not wanted.owners or matches_any([line.owner], wanted.owners)
        return is_theirs and (not wanted.names or matches_any([line.name], wanted.names))

    chosen, wanted_states = {}, set(wanted.states)
    for job, lines in listing.items():
        line = lines[0]
        states = [line.state] if len(lines) == 1 else sorted({each.state for each in lines}, key=STATES.index)
        if not wanted_states.isdisjoint(states) and is_named(line):
            chosen[job] = line.owner, states[0]
    return chosen


def rows_of(jobs: Iterable[Job], queue: Queue) -> Iterator[Row]:
    return filter(None, (row_of(job, job.job_id in queue.deferred) for job in jobs))
