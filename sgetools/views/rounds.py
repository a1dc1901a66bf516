"""For a server: one round of requests to qmaster at most every ten seconds, whatever pages are open."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from sgetools.gridengine.cell import Cell
from sgetools.gridengine.complexes import Complexes
from sgetools.gridengine.hosts import Host, QueueInstance
from sgetools.gridengine.job_details import JobDetails
from sgetools.gridengine.job_list import ListedJob
from sgetools.home import Home
from sgetools.views.cluster import AbortHistory, Cluster, describe_cluster, read_abort_history
from sgetools.views.jobs import Queue, read_queue
from sgetools.views.qmaster import Qmaster
from sgetools.views.sources import Sources

INTERVAL = 10
# A page waits for a round that is known to be this quick. For a slower one it shows the last, unless that is too old.
_QUICK, _TOO_OLD = 2, 120
# What seldom changes and takes a request for each queue or host; and a slow scan of accounting.
_SETTINGS_EVERY, _HISTORY_SHARE = 300, 0.05


class _Settings(NamedTuple):
    taken: float = 0
    configuration: dict[str, str] = {}
    scheduler: dict[str, str] = {}
    queues: dict[str, dict[str, str]] = {}
    capacities: dict[str, dict[str, float]] = {}


class RememberedQmaster(Qmaster):
    """Asks the real one once, and then answers from memory."""

    def __init__(self, sources: Sources, wanted: Sequence[int], before: RememberedQmaster | None) -> None:
        super().__init__(None, sources.note)
        live = sources.qmaster
        self._managers = live.managers()
        self.queue: Queue = read_queue(sources, also=wanted)
        self._allocations, self._hosts, self._instances = live.allocations(), live.hosts(), live.queue_instances()
        self._complexes, self._just_finished = live.complexes(), live.just_finished()
        self._settings: _Settings = before._settings if before else _Settings()
        if not self._settings.configuration or time.monotonic() - self._settings.taken > _SETTINGS_EVERY:
            capacities = live.capacities([host.name for host in self._hosts])
            self._settings = _Settings(
                time.monotonic(), live.configuration(), live.scheduler(), live.queues(), capacities
            )
        self.is_away = live.is_away

    def jobs(self, owners: Sequence[str] = ()) -> list[ListedJob]:
        return [line for lines in self.queue.listed.values() for line in lines if not owners or line.owner in owners]

    def running(self) -> list[ListedJob]:
        return [line for line in self.jobs() if line.has_started]

    def details(self, job_ids: Sequence[int]) -> dict[int, JobDetails]:
        """Of a job that the round did not ask about, what its line in the list gives."""
        queue = self.queue
        return {job: queue.details.get(job) or _outline(queue.listed[job]) for job in job_ids if job in queue.listed}

    def just_finished(self) -> set[int]:
        return self._just_finished

    def allocations(self, owner: str = "*") -> list[ListedJob]:
        return self._allocations

    def hosts(self) -> list[Host]:
        return self._hosts

    def queue_instances(self) -> list[QueueInstance]:
        return self._instances

    def complexes(self) -> Complexes:
        return self._complexes

    def capacities(self, names: Sequence[str]) -> dict[str, dict[str, float]]:
        return self._settings.capacities

    def configuration(self) -> dict[str, str]:
        return self._settings.configuration

    def scheduler(self) -> dict[str, str]:
        return self._settings.scheduler

    def queues(self) -> dict[str, dict[str, str]]:
        return self._settings.queues


def _outline(lines: list[ListedJob]) -> JobDetails:
    line = lines[0]
    tasks = line.tasks[0] if line.tasks else None
    hard = {"global": line.requests}
    return JobDetails(
        line.job_id, line.name, line.owner, line.project, line.submission_time, hard=hard, task_range=tasks
    )


class Round(NamedTuple):
    qmaster: RememberedQmaster
    cluster: Cluster
    aborts: AbortHistory
    problems: list[str]


class Rounds:
    def __init__(self, cell: Cell | None, home: Home | None) -> None:
        self._cell, self._home = cell, home
        self._lock = threading.Lock()
        self._last: Round | None = None
        self._ended = self._took = self._history_due = 0.0
        self._wanted: deque[int] = deque(maxlen=100)

    def want_details_of(self, job_id: int) -> None:
        if job_id not in list(self._wanted):
            self._wanted.append(job_id)

    def current(self) -> Round:
        age = time.monotonic() - self._ended
        if not self._last or age > _TOO_OLD or (age >= INTERVAL and self._took < _QUICK):
            self._refresh_if_due()
        elif age >= INTERVAL and not self._lock.locked():
            threading.Thread(target=self._refresh_if_due, daemon=True).start()
        assert self._last
        return self._last

    def sources(self, round_: Round) -> Sources:
        """For one page: it reads the files afresh, and asks qmaster nothing."""
        sources = Sources(self._cell, self._home)
        sources.qmaster = round_.qmaster
        sources.problems.extend(round_.problems)
        return sources

    def _refresh_if_due(self) -> None:
        with self._lock:
            began, last = time.monotonic(), self._last
            if last and began - self._ended < INTERVAL:
                return
            sources = Sources(self._cell, self._home)
            try:
                qmaster = sources.qmaster = RememberedQmaster(
                    sources, list(self._wanted), last.qmaster if last else None
                )
                cluster, scan_began = describe_cluster(sources, qmaster.queue), time.monotonic()
                if last and scan_began < self._history_due:
                    aborts = last.aborts
                else:
                    aborts = read_abort_history(sources)
                    self._history_due = scan_began + (time.monotonic() - scan_began) / _HISTORY_SHARE
                self._last = Round(qmaster, cluster, aborts, sources.problems)
            finally:
                self._ended = time.monotonic()
                self._took = self._ended - began
