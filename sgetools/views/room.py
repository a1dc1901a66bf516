"""Whether the cell, as it is configured, would run a finished job again with other requests.

It goes by the rules in sgetools.toml and by what the cell offers. Python rules and a site's own JSV are not run.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property

from sgetools.diagnosis.suggestion import Fit
from sgetools.errors import SgetoolsError
from sgetools.gridengine.accounting import Entry
from sgetools.gridengine.category import parse_category
from sgetools.gridengine.complexes import Complexes, parse_resource_list
from sgetools.gridengine.inventory import words_in
from sgetools.gridengine.limits import format_requests
from sgetools.history.sources import Sources
from sgetools.jsv.job import Job
from sgetools.jsv.outcomes import Reject
from sgetools.jsv.policy.applying import apply_rules
from sgetools.jsv.policy.in_force import policy_in_force
from sgetools.jsv.policy.rules import Rule, without_python
from sgetools.jsv.qsub_options import submission_for
from sgetools.jsv.surroundings import KnownCell, Surroundings
from sgetools.placement import room as placement
from sgetools.placement.never import Conflict
from sgetools.placement.request import Request, slot_ranges
from sgetools.system.privileges import group_name_of
from sgetools.views.waiting.cell_state import groups_of

Requests = Mapping[str, float]


class Cluster:
    """What the cell offers. Each part is read when it is first needed."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources

    @cached_property
    def surroundings(self) -> Surroundings:
        return Surroundings(KnownCell(self._sources.qmaster.inventory()))

    @property
    def room(self) -> placement.Room | None:
        return self.surroundings.cell.room

    @property
    def complexes(self) -> Complexes:
        return self.room.offer.complexes if self.room else Complexes(())

    @cached_property
    def rules(self) -> Sequence[Rule]:
        try:
            home = self._sources.home
            return without_python(policy_in_force(home, self.complexes).rules) if home else ()
        except SgetoolsError:
            return ()


class Room:
    """The room for one job, if it had so many slots."""

    def __init__(self, cluster: Cluster, entry: Entry, slots: int) -> None:
        self._cluster, self._entry, self._slots = cluster, entry, slots
        self._named = self._queues("q_hard")

    def __call__(self, requests: Requests) -> Fit:
        objection, named = self._by_the_policy(requests, self._named)
        room, as_it_ran = self._cluster.room, self._request({}, self._named, self._entry.slots)
        # If it does not fit as it ran, the cell has changed or accounting does not say enough.
        if objection or not (room and room.fit(as_it_ran).fits):
            return Fit(objection)
        wanted = self._request(requests, named, self._slots)
        if room.fit(wanted).fits:
            other = next((name for name in room.queues_to_name(wanted) if self._may_name(room, name, requests)), "")
            return Fit(other and "under a quota the scheduler may overlook it unless it names its queue", other)
        other = next((name for name in room.offer.queues if self._may_name(room, name, requests)), "")
        return Fit(Conflict(room, wanted).in_words("it would need"), other)

    def _may_name(self, room: placement.Room, queue: str, requests: Requests) -> bool:
        objection, named = self._by_the_policy(requests, [queue])
        return not objection and queue in named and room.fit(self._request(requests, [queue], self._slots)).fits

    def _request(self, requests: Requests, queues: Sequence[str], slots: int) -> Request:
        entry = self._entry
        request = Request(entry.owner, groups_of(entry.owner), entry.project, may_be_immediate=True)
        request = request._replace(queues=tuple(queues), master_queues=tuple(self._queues("masterq")))
        request = request._replace(pe=entry.pe, slots=slot_ranges(str(slots))) if entry.pe else request
        return request.with_scopes({"global": self._texts(requests)})

    def _texts(self, requests: Requests) -> dict[str, str]:
        return self._entry.requests | parse_resource_list(format_requests(requests))

    def _queues(self, parameter: str) -> list[str]:
        return words_in(parse_category(self._entry.category).get(parameter, ""))

    def _by_the_policy(self, requests: Requests, queues: Sequence[str]) -> tuple[str, Sequence[str]]:
        """Return the policy's objection, and the queues that the job would then name."""
        if not self._cluster.rules or not self._was_accepted:
            return "", queues
        try:
            job = self._verified(requests, queues, self._slots)
        except Reject as refusal:
            return f"the site's policy refuses it ({str(refusal).rstrip('.')})", queues
        for name, amount in requests.items():
            if (allowed := job.hard.number(name)) is not None and allowed < amount:
                return f"the site's policy lowers it to {format_requests({name: allowed})}", queues
        return "", job.queues

    @cached_property
    def _was_accepted(self) -> bool:
        """Whether the rules take the job as it was. If not, they have changed or go by what accounting lacks."""
        try:
            self._verified({}, self._named, self._entry.slots)
        except (Reject, SgetoolsError):
            return False
        return True

    def _verified(self, requests: Requests, queues: Sequence[str], slots: int) -> Job:
        entry, complexes = self._entry, self._cluster.complexes
        texts = self._texts(requests)
        words = ["-N", entry.name, *(word for name, text in texts.items() for word in ("-l", f"{name}={text}"))]
        words += ["-q", ",".join(queues)] * bool(queues) + ["-P", entry.project] * bool(entry.project)
        words += ["-pe", entry.pe, str(slots)] * bool(entry.pe) + ["-t", f"1-{entry.task_id + 1}"] * bool(entry.task_id)
        submission = submission_for(words, entry.owner, group_name_of(entry.owner), complexes)
        job = Job(submission, complexes, self._cluster.surroundings)
        apply_rules(self._cluster.rules, job)
        return job
