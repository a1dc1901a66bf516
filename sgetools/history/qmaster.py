"""Every question that the views put to qmaster. One that fails is noted, and answered with nothing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from sgetools.errors import SgetoolsError
from sgetools.grants.requests import USUAL_RULES, Requests, SlaveRules
from sgetools.gridengine import hosts, job_list, qconf
from sgetools.gridengine.cell import Cell, QmasterUnreachable
from sgetools.gridengine.complexes import Complexes, parse_complexes
from sgetools.gridengine.hosts import Host, QueueInstance
from sgetools.gridengine.inventory import Inventory, fetch_groups, fetch_inventory, members_of
from sgetools.gridengine.job_details import JobDetails, fetch_many_details
from sgetools.gridengine.reservations import Reservation, fetch_reservations
from sgetools.gridengine.verification import Verdict, fetch_verdicts

T = TypeVar("T")

# Seconds to wait for qmaster's first answer, and once it is known to be there, for a long one.
_QUICK, _PATIENT = 4, 120
ONLY_HISTORY = " Only history is shown."


class Qmaster:
    def __init__(self, cell: Cell | None, note: Callable[[str], None]) -> None:
        self._cell, self._note = cell, note
        self.is_away = False
        self._environments: dict[str, dict[str, str]] = {}
        self._managers: list[str] | None = None

    def managers(self) -> list[str]:
        if self._managers is None:
            self._managers = self._try(lambda cell: cell.run("qconf", "-sm", timeout=_QUICK).split(), list[str]())
        return self._managers

    def jobs(self, owners: Sequence[str] = ()) -> list[job_list.ListedJob]:
        return self._ask(lambda cell: job_list.fetch_jobs(cell, owners, _PATIENT), [])

    def requests(self) -> list[job_list.ListedJob]:
        return self._ask(lambda cell: job_list.fetch_requests(cell, _PATIENT), [])

    def jobs_quickly(self, owners: Sequence[str]) -> list[job_list.ListedJob]:
        """Return the list with no request before it. If it fails in any way, qmaster counts as away."""
        lines = self._try(lambda cell: job_list.fetch_jobs(cell, owners, _PATIENT), None)
        self.is_away = lines is None
        return lines or []

    def lines_of(self, job: JobDetails) -> list[job_list.ListedJob]:
        return [line for line in self.jobs([job.owner]) if line.job_id == job.job_id]

    def listed_at(self, job_id: int) -> float | None:
        """Return when the job's lines were fetched, if they come from memory."""
        return None

    def verdicts(self, job_ids: Sequence[int]) -> dict[int, Verdict]:
        return self._try(lambda cell: fetch_verdicts(cell, job_ids, _PATIENT), {})

    def inventory(self) -> Inventory | None:
        return self._ask(fetch_inventory, None)

    def reservations(self) -> dict[int, Reservation]:
        return self._ask(lambda cell: fetch_reservations(cell, _PATIENT), {})

    def running(self) -> list[job_list.ListedJob]:
        return self._ask(lambda cell: job_list.fetch_in_state(cell, "rs", (), _PATIENT), [])

    def details(self, job_ids: Sequence[int]) -> dict[int, JobDetails]:
        ask, timeout = (self._try, _QUICK) if len(job_ids) == 1 else (self._ask, _PATIENT)
        return ask(lambda cell: fetch_many_details(cell, job_ids, timeout), {}) if job_ids else {}

    def deferred(self, owners: Sequence[str] = ()) -> set[int]:
        """Return the jobs that wait for their `-a` time."""
        return self._ask(
            lambda cell: {row.job_id for row in job_list.fetch_in_state(cell, "ha", owners, _PATIENT)}, set()
        )

    def held(self, owners: Sequence[str] = ()) -> dict[str, list[job_list.ListedJob]]:
        """Return the lines under each kind of hold."""

        def fetch(cell: Cell) -> dict[str, list[job_list.ListedJob]]:
            return {
                kind: job_list.fetch_in_state(cell, state, owners, _PATIENT) for kind, state in job_list.HOLDS.items()
            }

        return self._ask(fetch, {})

    def just_finished(self) -> set[int]:
        return self._ask(lambda cell: {row.job_id for row in job_list.fetch_in_state(cell, "z", (), _PATIENT)}, set())

    def allocations(self, owner: str = "*") -> list[job_list.ListedJob]:
        return self._ask(lambda cell: job_list.fetch_allocations(cell, owner, _PATIENT), [])

    def hosts(self) -> list[Host]:
        return self._ask(lambda cell: hosts.fetch_hosts(cell, _PATIENT), [])

    def host_groups(self) -> dict[str, set[str]]:
        return self._ask(lambda cell: members_of(fetch_groups(cell)), {})

    def queue_instances(self) -> list[QueueInstance]:
        return self._ask(lambda cell: hosts.fetch_queue_instances(cell, _PATIENT), [])

    def capacities(self, names: Sequence[str]) -> dict[str, dict[str, float]]:
        return self._ask(lambda cell: hosts.fetch_capacities(cell, names), {})

    def complexes(self) -> Complexes:
        return self._ask(lambda cell: parse_complexes(cell.run("qconf", "-sc")), Complexes(()))

    def parallel_environment(self, name: str) -> dict[str, str]:
        """Return its attributes, or nothing if it is gone. qmaster is asked once for each."""
        if name and name not in self._environments:
            self._environments[name] = self._ask(lambda cell: qconf.parallel_environment(cell, name), {})
        return self._environments.get(name, {})

    def slave_rules(self, pe: str, requests: Requests) -> SlaveRules:
        return SlaveRules.of(self.parallel_environment(pe)) if pe and requests.has_slave_requests else USUAL_RULES

    def configuration(self) -> dict[str, str]:
        return self._ask(qconf.configuration, {})

    def scheduler(self) -> dict[str, str]:
        return self._ask(qconf.scheduler, {})

    def queues(self) -> dict[str, dict[str, str]]:
        return self._ask(qconf.queues, {})

    def _ask(self, request: Callable[[Cell], T], nothing: T) -> T:
        """Make a long request, after a cheap one that finds a hung qmaster out within seconds."""
        self.managers()
        return self._try(request, nothing)

    def _try(self, request: Callable[[Cell], T], nothing: T) -> T:
        """Make a request, unless qmaster has already failed to answer one."""
        if not self._cell or self.is_away:
            return nothing
        try:
            return request(self._cell)
        except SgetoolsError as error:
            self.is_away = isinstance(error, QmasterUnreachable)
            self._note(str(error) + ONLY_HISTORY * self.is_away)
            return nothing
