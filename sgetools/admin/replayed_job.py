"""One job from accounting, put to a policy as the JSV would have put it."""

from __future__ import annotations

from bisect import bisect_right
from typing import NamedTuple

from sgetools.errors import SgetoolsError
from sgetools.gridengine.accounting import Entry
from sgetools.gridengine.category import parse_category
from sgetools.gridengine.complexes import Complexes
from sgetools.gridengine.limits import LIMITS
from sgetools.jsv.job import Job, debited
from sgetools.jsv.outcomes import Reject
from sgetools.jsv.policy.applying import apply_rules
from sgetools.jsv.policy.rules import Policy
from sgetools.jsv.policy.steps import Step
from sgetools.jsv.protocol import Submission
from sgetools.jsv.surroundings import KnownCell, Surroundings
from sgetools.placement.matching import matches

_LOGINS = ("QLOGIN", "QRLOGIN", "INTERACTIVE")


class NewLimit(NamedTuple):
    name: str
    amount: float
    rule: str


class Outcome(NamedTuple):
    steps: list[Step]
    refusal: str = ""
    changes: dict[str, str | None] = {}
    limits: list[NewLimit] = []
    """Those that are lower than the job's own."""
    most_slots: int = 1
    queues: tuple[str, ...] = ()
    """Those left to its master task, if the rules have changed that."""

    @property
    def gist(self) -> object:
        return bool(self.refusal), self.changes

    def shuts_out(self, queue: str) -> bool:
        patterns = [each.partition("@")[0] or "*" for each in self.queues]
        return bool(queue and patterns) and all(matches(each, queue) is False for each in patterns)


class Judge:
    """A policy, with its answers to the jobs that it cannot tell apart."""

    def __init__(self, policy: Policy, complexes: Complexes, cell: KnownCell) -> None:
        self._policy, self._complexes, self._cell = policy, complexes, cell
        self._outcomes: dict[object, Outcome] = {}
        self._people: dict[object, object] = {}
        self.goes_by_name = policy.sees_everything or not policy.tests.isdisjoint(("job_name", "interactive"))

    def outcome_of(self, entry: Entry, tasks: int) -> Outcome:
        era = bisect_right(self._policy.moments, entry.submission_time)
        key = self._standing_of(entry), entry.project, entry.category, self.goes_by_name and entry.name, tasks, era
        if key not in self._outcomes:
            self._outcomes[key] = self._judge(entry, tasks)
        return self._outcomes[key]

    def _standing_of(self, entry: Entry) -> object:
        """Return all that the rules and the cell make of who submitted it."""
        if (who := (entry.owner, entry.group, entry.department)) not in self._people:
            job = self._job(entry, 0)
            answers = tuple(holds(job) for holds in self._policy.tests_of_people)
            rights = self._cell.rights_of(entry.owner, entry.group)
            self._people[who] = who if self._policy.sees_everything else (answers, rights)
        return self._people[who]

    def _job(self, entry: Entry, tasks: int) -> Job:
        parameters = {"USER": entry.owner, "GROUP": entry.group, "N": entry.name, **parse_category(entry.category)}
        parameters["CLIENT"] = "qrsh" if parameters.pop("I", "") or entry.name in _LOGINS else "qsub"
        parameters |= {"P": entry.project} if entry.project else {}
        parameters |= {"t_min": "1", "t_max": str(tasks), "t_step": "1"} if tasks > 1 else {}
        surroundings = Surroundings(self._cell, entry.submission_time, entry.department)
        return Job(Submission(parameters, {}), self._complexes, surroundings)

    def _judge(self, entry: Entry, tasks: int) -> Outcome:
        before, job, steps = self._job(entry, tasks), self._job(entry, tasks), list[Step]()
        try:
            apply_rules(self._policy.rules, job, steps)
            limits = _new_limits(before, job, steps) if job.parameters.changes else []
        except (Reject, SgetoolsError) as refusal:
            return Outcome(steps, str(refusal))
        changes = {key: value for key, value in job.parameters.changes.items() if value != before.parameters.get(key)}
        queues = () if changes.keys().isdisjoint(("q_hard", "masterq")) else job.master_queues or job.queues
        changes |= {f"-v {key}": value for key, value in job.env.changes.items() if value}
        return Outcome(steps, "", changes, limits, job.max_slots, queues)


def _new_limits(before: Job, after: Job, steps: list[Step]) -> list[NewLimit]:
    limits = []
    for name in (name for name in LIMITS if name in after.hard.texts()):
        if (amount := max(debited(after, name))) < max(debited(before, name), default=float("inf")):
            setters = (s.rule for s in reversed(steps) if not s.warn_only and f"-l {name}:" in " ".join(s.changes))
            limits.append(NewLimit(name, amount, next(setters, "")))
    return limits
