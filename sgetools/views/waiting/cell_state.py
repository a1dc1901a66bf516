"""What qmaster says of the cell that waiting jobs depend on. Each part is asked for once, when it is needed."""

from __future__ import annotations

import contextlib
import grp
import os
import pwd
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache

from sgetools.gridengine.job_details import JobDetails
from sgetools.gridengine.job_list import ListedJob
from sgetools.gridengine.reservations import Reservation
from sgetools.gridengine.schedule import reserved_starts
from sgetools.gridengine.xml import number
from sgetools.history.queue import by_job
from sgetools.history.sources import Sources
from sgetools.placement.offer import Offer
from sgetools.placement.request import Request, slot_ranges
from sgetools.placement.room import Room
from sgetools.placement.use import Holder, Share

Listing = Mapping[int, Sequence[ListedJob]]


class CellState:
    def __init__(self, sources: Sources, lines: Sequence[ListedJob] | None = None) -> None:
        """`lines` are everyone's jobs, in qstat's order, if the caller has them."""
        self.sources, self._qmaster, self._lines = sources, sources.qmaster, lines

    def read_ahead(self) -> None:
        """Read the configuration while qstat lists the jobs."""
        self._qmaster.managers()
        (listing := threading.Thread(target=lambda: self.lines, daemon=True)).start()
        _ = self.empty_room, self.queue_states, self.reservations, self.limits
        listing.join()

    @cached_property
    def lines(self) -> Sequence[ListedJob]:
        return self._qmaster.requests() if self._lines is None else self._lines

    @cached_property
    def listing(self) -> Listing:
        return by_job(self.lines)

    @cached_property
    def offer(self) -> Offer | None:
        inventory = self._qmaster.inventory()
        return Offer(inventory) if inventory else None

    @cached_property
    def empty_room(self) -> Room | None:
        return Room(self.offer) if self.offer else None

    @cached_property
    def reservations(self) -> dict[int, Reservation]:
        return self._qmaster.reservations()

    @cached_property
    def queue_states(self) -> dict[tuple[str, str], str]:
        """The letters of each queue on a host that has any."""
        return {(each.queue, each.host): each.letters for each in self._qmaster.queue_instances() if each.state}

    @cached_property
    def limits(self) -> dict[str, int]:
        """The cell's limits on the number of jobs and tasks. 0 is none."""
        settings = self._qmaster.scheduler() | self._qmaster.configuration()
        return {name: int(number(settings.get(name))) for name in ("maxujobs", "max_aj_instances")}

    @cached_property
    def running_by_owner(self) -> Counter[str]:
        return Counter(line.owner for line in self.lines if line.has_started)

    @cached_property
    def places_in_line(self) -> dict[int, int]:
        """For each job that the scheduler may start, how many such jobs come before it."""
        pending = sorted((line for line in self.lines if line.state == "pending"), key=lambda line: -line.priority)
        return {job: place for place, job in enumerate(dict.fromkeys(line.job_id for line in pending))}

    @cached_property
    def reserved_starts(self) -> dict[int, float]:
        return reserved_starts(f"{self.sources.cell.common}/schedule") if self.sources.cell else {}

    @cached_property
    def holders(self) -> list[Holder]:
        running = [line for line in self.lines if line.has_started]
        shares: dict[object, list[Share]] = defaultdict(list)
        for line in self._qmaster.allocations() if any(line.pe for line in running) else ():
            shares[line.job_id, str(line.tasks)].append(Share(line.queue, line.host, line.slots))
        holders = []
        for line in running:
            master = line.queue, line.host
            own = (line.pe and shares.get((line.job_id, str(line.tasks)))) or [Share(*master, line.slots)]
            request = request_of(line)._replace(pe=line.pe, groups=groups_of(line.owner)[:1])
            holders.append(Holder(request, tuple(sorted(own, key=lambda share: share[:2] != master)), line.start_time))
        return holders

    def request_of(self, line: ListedJob, details: JobDetails | None) -> Request:
        """qstat's list says neither a job's group nor its reservation."""
        request = request_of(line)
        if details and details.group:
            groups = tuple(dict.fromkeys([details.group, *details.other_groups]))
            return request._replace(groups=groups, may_be_reserved=bool(details.reservation))
        return request._replace(may_be_reserved=bool(self.reservations))

    def may_alter(self, line: ListedJob) -> bool:
        return self.sources.may_see_all_of(line.owner)


def request_of(line: ListedJob) -> Request:
    request = Request(line.owner, groups_of(line.owner), line.project, pe=line.requested_pe)
    request = request._replace(queues=line.queues, master_queues=line.master_queues, slots=slot_ranges(line.slot_range))
    return request.with_scopes({"global": line.requests, **line.scoped_requests})


@lru_cache(maxsize=4096)
def groups_of(user: str) -> tuple[str, ...]:
    """Return a user's groups, the primary one first, or none if this host does not know them."""
    with contextlib.suppress(KeyError, ValueError, OSError):
        primary = pwd.getpwnam(user).pw_gid
        return tuple(grp.getgrgid(gid).gr_name for gid in dict.fromkeys([primary, *os.getgrouplist(user, primary)]))
    return ()


def predecessors_of(lines: Iterable[ListedJob]) -> list[int]:
    return list(dict.fromkeys(int(word) for line in lines for word in line.waits_for if word.isdecimal()))
