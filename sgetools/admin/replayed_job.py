"""One job from accounting, put to a policy as the JSV would have put it."""

from __future__ import annotations

from typing import NamedTuple

from sgetools.errors import SgetoolsError
from sgetools.gridengine.category import parse_category
from sgetools.gridengine.complexes import Complexes
from sgetools.gridengine.limits import LIMITS
from sgetools.gridengine.past_jobs import Submitter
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
    is_moved: bool = False
    """Whether it could no longer have run in the queue where it did."""

    @property
    def gist(self) -> object:
        return bool(self.refusal), self.changes


def judge(
    policy: Policy, who: Submitter, name: str, submitted: float, tasks: int, complexes: Complexes, cell: KnownCell
) -> Outcome:
    options = parse_category(who.category)
    parameters = {"USER": who.owner, "GROUP": who.group, "N": name, "CMDNAME": name, **options}
    parameters["CLIENT"] = "qrsh" if parameters.pop("I", "") or name in _LOGINS else "qsub"
    parameters |= {"P": who.project} if who.project else {}
    parameters |= {"t_min": "1", "t_max": str(tasks), "t_step": "1"} if tasks > 1 else {}
    surroundings, steps = Surroundings(cell, submitted, who.department), list[Step]()
    job = Job(submission := Submission(parameters, {}), complexes, surroundings)
    try:
        apply_rules(policy.rules, job, steps)
        limits = _new_limits(Job(submission, complexes), job, steps) if job.parameters.changes else []
    except (Reject, SgetoolsError) as refusal:
        return Outcome(steps, str(refusal))
    changes = {key: value for key, value in job.parameters.changes.items() if value != parameters.get(key)}
    changes |= {f"-v {key}": value for key, value in job.env.changes.items() if value}
    return Outcome(steps, "", changes, limits, job.max_slots, _is_moved(job, who.queue) if changes else False)


def _new_limits(before: Job, after: Job, steps: list[Step]) -> list[NewLimit]:
    limits = []
    for name in (name for name in LIMITS if name in after.hard.texts()):
        if (amount := max(debited(after, name))) < max(debited(before, name), default=float("inf")):
            setters = (s.rule for s in reversed(steps) if not s.warn_only and f"-l {name}:" in " ".join(s.changes))
            limits.append(NewLimit(name, amount, next(setters, "")))
    return limits


def _is_moved(job: Job, queue: str) -> bool:
    if not queue or job.parameters.changes.keys().isdisjoint(("q_hard", "masterq")):
        return False
    return all(
        matches(each.partition("@")[0] or "*", queue) is False for each in job.master_queues or job.queues or "*"
    )
