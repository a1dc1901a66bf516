"""One round of qmaster's answers, kept for every page until the next."""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence
from typing import NamedTuple

from sgetools.gridengine.complexes import Complexes
from sgetools.gridengine.hosts import Host, QueueInstance
from sgetools.gridengine.inventory import Inventory, capacities_of, members_of
from sgetools.gridengine.job_details import JobDetails
from sgetools.gridengine.job_list import ListedJob
from sgetools.gridengine.reservations import Reservation
from sgetools.history.qmaster import Qmaster
from sgetools.history.queue import Queue, by_job, outline, read_queue
from sgetools.history.sources import Sources
from sgetools.records.snapshots import Snapshot, read_snapshots
from sgetools.views.page import from_watchers

# What seldom changes, and takes a request for each queue or host.
_SETTINGS_EVERY = 300
_LOOK_AGAIN, _LOOKS_WAIT = 1, 3


class _Settings(NamedTuple):
    taken: float = 0
    configuration: dict[str, str] = {}
    scheduler: dict[str, str] = {}
    inventory: Inventory = Inventory()
    capacities: dict[str, dict[str, float]] = {}


class RememberedQmaster(Qmaster):
    """A Qmaster that asks the real one once, and then answers from memory."""

    def __init__(self, sources: Sources, wanted: Sequence[int], before: RememberedQmaster | None) -> None:
        super().__init__(None, sources.note)
        live, self.asked_at = sources.qmaster, time.time()
        self._managers = live.managers()
        self.queue: Queue = read_queue(live, also=wanted)
        self._allocations, self._hosts, self._instances = live.allocations(), live.hosts(), live.queue_instances()
        self._complexes, self._just_finished = live.complexes(), live.just_finished()
        self._held = live.held() if any(map(self._is_held, wanted)) else {}
        self._settings: _Settings = before._settings if before else _Settings()
        if not self._settings.configuration or time.monotonic() - self._settings.taken > _SETTINGS_EVERY:
            inventory = live.inventory() or Inventory()
            settings = live.configuration(), live.scheduler(), inventory, capacities_of(inventory.hosts)
            self._settings = self._settings if live.is_away else _Settings(time.monotonic(), *settings)
        self._reservations = live.reservations()
        self.is_away = live.is_away
        self._looked_at: dict[int, float] = {}
        self._looking, self._may_look = threading.Lock(), not self.is_away
        if self.is_away:
            self._stand_in(read_snapshots(sources.store) if sources.store else [], before)

    def _stand_in(self, snapshots: Sequence[Snapshot], before: RememberedQmaster | None) -> None:
        """Answer from the watchers' snapshots, and from the last round where nothing is likely to have changed."""
        self.queue = Queue(by_job(from_watchers.running_jobs(snapshots)), {}, set())
        self._allocations, self._instances = from_watchers.shares(snapshots), []
        names = [*(host.name for host in (before._hosts if before else ())), *(each["host"] for each in snapshots)]
        self._hosts = [Host(name, "", 0, None, 0, 0) for name in dict.fromkeys(names)]
        if before:
            self._managers, self._complexes = before._managers, before._complexes

    def catch_up_with(self, job_id: int, live: Qmaster) -> None:
        """Ask about a job that the round has missed or only listed. One that is not in the queue may soon be."""
        if self._lacks(job_id) and self._looking.acquire(timeout=_LOOKS_WAIT):
            try:
                if self._lacks(job_id):
                    self._look_at(job_id, live)
            finally:
                self._looking.release()

    def _lacks(self, job_id: int) -> bool:
        is_known = job_id in self.queue.details and (self._held or not self._is_held(job_id))
        return self._may_look and not is_known and time.time() - self._looked_at.get(job_id, 0) > _LOOK_AGAIN

    def _look_at(self, job_id: int, live: Qmaster) -> None:
        queue, began = self.queue, time.time()
        if job_id not in queue.details and (details := live.details([job_id]).get(job_id)):
            lines = live.lines_of(details)
            if any(line.pe for line in lines):
                self._allocations = live.allocations()
            elif job_id not in queue.listed:
                self._allocations = [*self._allocations, *(line for line in lines if line.has_started)]
            if lines:
                self.queue = Queue(queue.listed | {job_id: lines}, queue.details | {job_id: details}, queue.deferred)
        if job_id not in queue.details:
            self._looked_at[job_id] = began
        if self._is_held(job_id):
            self._held = live.held()
        self._may_look = not live.is_away

    def _is_held(self, job_id: int) -> bool:
        return any(line.state == "held" for line in self.queue.listed.get(job_id, ()))

    def listed_at(self, job_id: int) -> float | None:
        return self._looked_at.get(job_id, self.asked_at)

    def jobs(self, owners: Sequence[str] = ()) -> list[ListedJob]:
        return [line for lines in self.queue.listed.values() for line in lines if not owners or line.owner in owners]

    def requests(self) -> list[ListedJob]:
        return self.jobs()

    def running(self) -> list[ListedJob]:
        return [line for line in self.jobs() if line.has_started]

    def details(self, job_ids: Sequence[int]) -> dict[int, JobDetails]:
        """Return the jobs' details. Of one that the round did not ask about, only what qstat's list has."""
        queue = self.queue
        return {job: queue.details.get(job) or outline(queue.listed[job]) for job in job_ids if job in queue.listed}

    def held(self, owners: Sequence[str] = ()) -> dict[str, list[ListedJob]]:
        return self._held

    def just_finished(self) -> set[int]:
        return self._just_finished

    def allocations(self, owner: str = "*") -> list[ListedJob]:
        return self._allocations

    def deferred(self, owners: Sequence[str] = ()) -> set[int]:
        later = {job for job, details in self.queue.details.items() if details.not_before > time.time()}
        return later | self.queue.deferred

    def inventory(self) -> Inventory | None:
        return self._settings.inventory if self._settings.inventory.complexes else None

    def reservations(self) -> dict[int, Reservation]:
        return self._reservations

    def hosts(self) -> list[Host]:
        return self._hosts

    def host_groups(self) -> dict[str, set[str]]:
        return members_of(self._settings.inventory.groups)

    def queue_instances(self) -> list[QueueInstance]:
        return self._instances

    def complexes(self) -> Complexes:
        return self._complexes

    def capacities(self, names: Sequence[str]) -> dict[str, dict[str, float]]:
        return self._settings.capacities

    def parallel_environment(self, name: str) -> dict[str, str]:
        return self._settings.inventory.environments.get(name, {})

    def configuration(self) -> dict[str, str]:
        return self._settings.configuration

    def scheduler(self) -> dict[str, str]:
        return self._settings.scheduler

    def queues(self) -> dict[str, dict[str, str]]:
        return self._settings.inventory.queues
