"""One round of qmaster's answers, kept for every page until the next."""

from __future__ import annotations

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
from sgetools.history.queue import Queue, outline, read_queue
from sgetools.history.sources import Sources

# What seldom changes, and takes a request for each queue or host.
_SETTINGS_EVERY = 300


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
        live = sources.qmaster
        self._managers = live.managers()
        self.queue: Queue = read_queue(live, also=wanted)
        self._allocations, self._hosts, self._instances = live.allocations(), live.hosts(), live.queue_instances()
        self._complexes, self._just_finished = live.complexes(), live.just_finished()
        is_held = any(line.state == "held" for job in wanted for line in self.queue.listed.get(job, ()))
        self._held = live.held() if is_held else {}
        self._settings: _Settings = before._settings if before else _Settings()
        if not self._settings.configuration or time.monotonic() - self._settings.taken > _SETTINGS_EVERY:
            inventory = live.inventory() or Inventory()
            settings = live.configuration(), live.scheduler(), inventory, capacities_of(inventory.hosts)
            self._settings = _Settings(time.monotonic(), *settings)
        self._reservations = live.reservations()
        self.is_away = live.is_away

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
