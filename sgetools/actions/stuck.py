"""Which jobs in the queue will not go on until somebody acts."""

from __future__ import annotations

import time
from collections.abc import Collection, Container, Sequence

from sgetools.gridengine.job_list import ListedJob
from sgetools.views.waiting.cell_state import Listing, predecessors_of
from sgetools.views.waiting.reasons import Waiting

# A request is looked into once it has waited this long, and again after that long.
_FIRST_AFTER, _AGAIN_AFTER = 3, 300


class StuckJobs:
    def __init__(self) -> None:
        self._due: dict[object, float] = {}
        self._impossible: set[object] = set()

    def among(self, waiting: Waiting, listing: Listing, job_ids: Collection[int]) -> set[int]:
        """Return those of the jobs, and of the jobs that they wait for, of which no task can go on."""
        jobs = _with_predecessors(listing, job_ids)
        self._look_into(waiting, [line for job in jobs for line in listing[job] if line.state in ("pending", "held")])
        stuck: set[int] = set()
        for job in sorted(jobs):  # A job is younger than those that it waits for, unless it was altered.
            if all(self._is_stuck(line, stuck) for line in listing[job]):
                stuck.add(job)
        return stuck

    def _is_stuck(self, line: ListedJob, stuck: Container[int]) -> bool:
        if line.has_started or line.state == "error":
            return not line.has_started
        return line.kind in self._impossible or (
            line.state == "held" and any(j in stuck for j in predecessors_of([line]))
        )

    def _look_into(self, waiting: Waiting, lines: Sequence[ListedJob]) -> None:
        now, samples = time.monotonic(), {line.kind: line for line in lines}
        for kind in samples:
            self._due.setdefault(kind, now + _FIRST_AFTER)
        if any(self._due[kind] <= now for kind in samples):
            waiting.verify(samples.values())
            self._due = dict.fromkeys(samples, now + _AGAIN_AFTER)
            self._impossible = {kind for kind, line in samples.items() if waiting.can_run(line) is False}


def _with_predecessors(listing: Listing, job_ids: Collection[int]) -> set[int]:
    found: set[int] = set()
    new = listing.keys() & job_ids
    while new:
        found |= new
        new = (listing.keys() & predecessors_of(line for job in new for line in listing[job])) - found
    return found
