"""Whether the cell, as it is configured, would run a finished job again with other requests.

It goes by the rules in sgetools.toml, the queues' limits and the hosts' consumables. Python rules and a site's own JSV
are not run, and resource quotas are not read.
"""

from __future__ import annotations

import fnmatch
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from sgetools.diagnosis.suggestion import Fit
from sgetools.errors import SgetoolsError
from sgetools.gridengine import qconf
from sgetools.gridengine.accounting import Entry
from sgetools.gridengine.attributes import highest_limits, is_none, split_overrides
from sgetools.gridengine.complexes import Complexes, parse_resource_list
from sgetools.gridengine.limits import LIMITS, format_requests
from sgetools.gridengine.xml import number
from sgetools.history.sources import Sources
from sgetools.jsv.job import Job
from sgetools.jsv.outcomes import Reject
from sgetools.jsv.policy.applying import apply_rules
from sgetools.jsv.policy.rules import FilePlugin, Rule, parse_policy
from sgetools.jsv.qsub_options import submission_for
from sgetools.system.privileges import group_name_of

Requests = Mapping[str, float]


class Cluster:
    """What the cell offers. Each part is read when it is first needed."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources

    @cached_property
    def complexes(self) -> Complexes:
        return self._sources.qmaster.complexes()

    @cached_property
    def queues(self) -> dict[str, dict[str, str]]:
        return self._sources.qmaster.queues()

    @cached_property
    def capacities(self) -> dict[str, dict[str, float]]:
        qmaster = self._sources.qmaster
        return qmaster.capacities([host.name for host in qmaster.hosts()])

    @cached_property
    def rules(self) -> Sequence[Rule]:
        settings, home = self._sources.settings, self._sources.home
        if not (settings and home and "rule" in settings.document):
            return ()
        try:
            rules = parse_policy(settings.document, self.complexes, home.path).rules
        except SgetoolsError:
            return ()
        return [rule._replace(actions=[a for a in rule.actions if not isinstance(a, FilePlugin)]) for rule in rules]


class Room:
    """The room for one job. `slots` is how many it would have in all, and `host_slots` how many on one host."""

    def __init__(self, cluster: Cluster, entry: Entry, slots: int, host_slots: int) -> None:
        self._cluster, self._entry, self._slots, self._host_slots = cluster, entry, slots, host_slots
        self._named = self._option("-q")
        self._own = {name: number(text) for name, text in entry.requests.items()}

    def __call__(self, requests: Requests) -> Fit:
        objection, named = self._by_the_policy(requests, self._named)
        wanted = self._own | dict(requests)
        objection = objection or self._by_the_hosts(requests)
        against = {name: self._against(queue, wanted) for name, queue in self._open_queues()}
        fitting = [name for name, words in against.items() if not words]
        if objection or not against or any(_is_named(name, named) for name in fitting):
            return Fit(objection)
        own = against.get(self._entry.queue) or next(filter(None, against.values()), "")
        others = (name for name in fitting if self._may_name(name, requests))
        other = next(others, "")
        return Fit(own and f"{own}{'' if other else ', and no other queue of this job allows more'}", other)

    def _may_name(self, queue: str, requests: Requests) -> bool:
        objection, named = self._by_the_policy(requests, [queue])
        return not objection and _is_named(queue, named)

    def _option(self, option: str) -> list[str]:
        hard = f" {self._entry.category} ".partition(" -soft ")[0]
        return [word for words in re.findall(rf" {option} (\S+)", hard) for word in words.split(",")]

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
        texts = entry.requests | {name: str(math.ceil(amount)) for name, amount in requests.items()}
        words = ["-N", entry.name, *(word for name, text in texts.items() for word in ("-l", f"{name}={text}"))]
        words += ["-q", ",".join(queues)] * bool(queues) + ["-P", entry.project] * bool(entry.project)
        words += ["-pe", entry.pe, str(slots)] * bool(entry.pe) + ["-t", f"1-{entry.task_id + 1}"] * bool(entry.task_id)
        job = Job(submission_for(words, entry.owner, group_name_of(entry.owner), complexes), complexes)
        apply_rules(self._cluster.rules, job)
        return job

    def _by_the_hosts(self, requests: Requests) -> str:
        for name, total in self._totals(requests):
            capacities = dict(self._cluster.capacities)
            overall = capacities.pop(qconf.GLOBAL, {}).get(name, math.inf)
            most = min(overall, max((host.get(name, math.inf) for host in capacities.values()), default=math.inf))
            if total > most:
                return f"no host has more than {format_requests({name: most})}"
        return ""

    def _totals(self, requests: Requests) -> Iterator[tuple[str, float]]:
        """Return what the requests for consumables come to on one host."""
        for name, amount in requests.items():
            if (entry := self._cluster.complexes.get(name)) and entry.consumable != "NO":
                yield name, amount * (self._host_slots if entry.consumable == "YES" else 1)

    def _open_queues(self) -> Iterator[tuple[str, dict[str, str]]]:
        """Return the job's own queue, and the others that would take a job like it."""
        entry, usersets = self._entry, set(self._option("-U"))
        forced = {each.name for each in self._cluster.complexes if each.requestable.upper() == "FORCED"}
        for name, queue in self._cluster.queues.items():
            users, projects = _words(queue, "user_lists"), _words(queue, "projects")
            offered = {word.partition("=")[0] for word in _words(queue, "complex_values")}
            is_open = (
                (entry.pe in _words(queue, "pe_list") if entry.pe else "BATCH" in _words(queue, "qtype"))
                and (not users or users & usersets)
                and (not projects or entry.project in projects)
                and not (usersets & _words(queue, "xuser_lists") or entry.project in _words(queue, "xprojects"))
                and not (offered & forced) - self._own.keys()
                and max(number(text) for text in split_overrides(queue["slots"]).values()) >= self._host_slots
            )
            if is_open or name == entry.queue:
                yield name, queue

    def _against(self, queue: Mapping[str, str], requests: Requests) -> str:
        limits = highest_limits(queue)
        capacities = parse_resource_list(split_overrides(queue["complex_values"])[""])
        over = [(name, limits[name]) for name in requests if requests[name] > limits.get(name, math.inf)]
        over += [
            (name, number(capacities[name]))
            for name, total in self._totals(requests)
            if name in LIMITS and name in capacities and total > number(capacities[name])
        ]
        return f"{queue['qname']} allows at most {format_requests(dict(over[:1]))}" if over else ""


def _is_named(queue: str, patterns: Sequence[str]) -> bool:
    return not patterns or any(fnmatch.fnmatchcase(queue, pattern.partition("@")[0] or "*") for pattern in patterns)


def _words(queue: Mapping[str, str], attribute: str) -> set[str]:
    """Return the words of a list attribute, on any host."""
    values = split_overrides(queue.get(attribute, "")).values()
    return {word for value in values for word in value.replace(",", " ").split() if not is_none(word)}
