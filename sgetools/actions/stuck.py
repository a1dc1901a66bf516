"""Which jobs in the queue will not go on until somebody acts."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterable, Mapping, Sequence

from sgetools.gridengine.job_list import ListedJob
from sgetools.history.sources import Sources

# qmaster is asked about a request once it has waited this long, again after that long, and about so many at a time.
_FIRST_AFTER, _AGAIN_AFTER, _MOST_AT_ONCE = 3, 300, 20
IN_ERROR = "It is in error."

Listing = Mapping[int, Sequence[ListedJob]]


class StuckJobs:
    def __init__(self) -> None:
        self._due: dict[object, float] = {}
        self._objections: dict[object, str] = {}

    def among(self, sources: Sources, listing: Listing, job_ids: Collection[int]) -> dict[int, str]:
        """Return a sentence for each of the jobs, and of those that they wait for, that is stuck."""
        jobs = _with_predecessors(listing, job_ids)
        lines = [line for job in jobs for line in listing[job]]
        self._verify(sources, [line for line in lines if line.state == "pending" and line.owner == sources.caller])
        stuck: dict[int, str] = {}
        for job in sorted(jobs):  # A job is younger than those that it waits for, unless it was altered.
            sentences = [self._sentence(line, stuck) for line in listing[job]]
            if all(sentences):
                stuck[job] = min(sentences, key=IN_ERROR.__eq__)
        return stuck

    def _sentence(self, line: ListedJob, stuck: Mapping[int, str]) -> str:
        if line.state == "error":
            return IN_ERROR
        if line.state == "pending":
            return self._objections.get(_request_of(line), "")
        blocker = next((job for job in _predecessors([line]) if job in stuck and line.state == "held"), None)
        if blocker is None:
            return ""
        state = "is in error" if stuck[blocker] == IN_ERROR else "cannot start"
        return f"It waits for job {blocker}, which {state}."

    def _verify(self, sources: Sources, pending: Sequence[ListedJob]) -> None:
        now, samples = time.monotonic(), {_request_of(line): line.job_id for line in pending}
        due = [key for key in samples if self._due.setdefault(key, now + _FIRST_AFTER) <= now][:_MOST_AT_ONCE]
        found = sources.qmaster.objections([samples[key] for key in due]) if due else {}
        unknown = sorted({name for each in found.values() for name in each.unknown_resources})
        reported = sources.qmaster.load_values_among(unknown) if unknown else ()
        for key in due:
            self._due[key], objections = now + _AGAIN_AFTER, found.get(samples[key])
            is_sure = objections and objections.unknown_resources.isdisjoint(reported)
            words = "; ".join(objections.lines[:3]) if objections and is_sure else ""
            self._objections[key] = words and f"It can never start as the cell is configured: it {words}."


def _request_of(line: ListedJob) -> object:
    return repr((line.requests, line.scoped_requests, line.placement, line.project))


def _predecessors(lines: Iterable[ListedJob]) -> list[int]:
    return [int(word) for line in lines for word in line.waits_for if word.isdecimal()]


def _with_predecessors(listing: Listing, job_ids: Collection[int]) -> set[int]:
    found: set[int] = set()
    new = listing.keys() & job_ids
    while new:
        found |= new
        new = (listing.keys() & _predecessors(line for job in new for line in listing[job])) - found
    return found
