"""`[jsv] refuse_impossible`: refusing what no queue could ever run, by the copy of the cell's configuration."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

from sgetools.jsv.job import Job, request_of
from sgetools.jsv.outcomes import Reject
from sgetools.placement.never import Never, why_never
from sgetools.placement.request import Request
from sgetools.placement.room import Room


def refuse_impossible(job: Job) -> None:
    """Raises Reject if the job can never start."""
    if (room := job.surroundings.cell.room) and not job.reservation and (never := _answers(room)(request_of(job))):
        raise Reject(f"{never.message} {never.advice}")


@lru_cache(maxsize=1)
def _answers(room: Room) -> Callable[[Request], Never | None]:
    @lru_cache(maxsize=10_000)
    def answer(request: Request) -> Never | None:
        return why_never(room, request) if all(map(room.offer.complexes.get, request.asked)) else None

    return answer
