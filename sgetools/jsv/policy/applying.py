"""Applying rules to a job in order.

A rule with a `queue` condition holds in some places only. A job that may land there or elsewhere is left as it is, and
is barred from those places if the rule's guards would refuse or change it. If the bars leave it nowhere to run, it is
tried again in the places of each rule that would only have changed it.
"""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

from sgetools.jsv.job import Job, apply_changes, changes_of, copy_of
from sgetools.jsv.outcomes import Reject
from sgetools.jsv.policy.landing import could_run_in, is_aimed_at, landing_of, map_queues, steer
from sgetools.jsv.policy.rules import Rule
from sgetools.jsv.policy.steps import EXEMPTION, State, Step, act, differences
from sgetools.placement.queue_map import EVERYWHERE, Places

_NOT_ALLOWED = Reject("that is not allowed for it.")


class _Bar(NamedTuple):
    rule: Rule
    places: Places
    refusal: Reject | None
    """None if the rule would only have changed the job."""


def apply_rules(rules: Sequence[Rule], job: Job, steps: list[Step] | None = None) -> None:
    """Changes the job, or raises Reject. What each rule did is added to `steps`."""
    if named := frozenset[str]().union(*[rule.queues for rule in rules]):
        map_queues(job, named)
    untouched, first = changes_of(job), _Pass(job, steps)
    try:
        first.run(rules)
    except Reject:
        for bar in (bar for bar in first.bars if not bar.refusal and first.failed_for_its_queues):
            again = apply_changes(Job(job.submission, job.complexes, job.surroundings), untouched)
            again.queue_map, again.barred, own_steps = job.queue_map, ~bar.places, list[Step]()
            with contextlib.suppress(Reject):
                _Pass(again, own_steps).run(rules)
                _adopt(job, again)
                if steps is not None:
                    places = ", ".join(job.queue_map.names_of(bar.places))
                    steps[:] = [Step(bar.rule.name, [f"sent to {places}"], "", False), *own_steps]
                return
        raise


def _adopt(job: Job, other: Job) -> None:
    for name in Job.__slots__:
        setattr(job, name, getattr(other, name))


class _Pass:
    def __init__(self, job: Job, steps: list[Step] | None) -> None:
        self._job, self._steps = job, steps
        self.bars: list[_Bar] = []
        self.failed_for_its_queues = False

    def run(self, rules: Sequence[Rule]) -> None:
        job, is_exempt = self._job, False
        for rule in rules:
            if (is_exempt and not rule.is_the_sites_jsv) or not (places := rule.scope(job)):
                continue
            if places == EVERYWHERE or is_aimed_at(job, places):
                is_exempt |= self._apply(rule, may_exempt=places == EVERYWHERE or not landing_of(job) & ~places)
            elif places := places & landing_of(job):
                self._guard(rule, places)
        if job.barred:
            unsteered = copy_of(job)
            if not steer(job):
                self._refuse_for_want_of_a_queue(unsteered)

    def _apply(self, rule: Rule, *, may_exempt: bool) -> bool:
        """Return whether it exempts the job."""
        job = copy_of(self._job) if rule.warn_only else self._job
        before = State.of(job) if rule.warn_only or self._steps is not None else None
        queues, barred = job.parameters.text("q_hard"), job.barred
        refusal, exempts = act(rule, rule.actions, job)
        exempts &= may_exempt
        if barred and job.parameters.text("q_hard") not in (queues, "") and not landing_of(job) & ~barred:
            job.barred &= ~job.queue_map.asked_by(job.queues)  # The site's own choice stands.
        if before:
            self._note(rule, differences(before, job) + [EXEMPTION] * exempts, refusal)
        self._bar(rule, job.barred & ~barred, _NOT_ALLOWED)
        if refusal and not rule.warn_only:
            self.failed_for_its_queues = bool(rule.queues)
            raise refusal if rule.is_the_sites_jsv else _signed(rule, refusal)
        return exempts and not rule.warn_only

    def _guard(self, rule: Rule, places: Places) -> None:
        trial = copy_of(self._job)
        trial.barred |= ~places
        before = State.of(trial)
        refusal, _ = act(rule, rule.guards, trial)
        self._job.log[:] = trial.log
        if refusal or differences(before, trial):
            self._bar(rule, places, refusal)
        else:
            self._bar(rule, trial.barred & places, _NOT_ALLOWED)

    def _bar(self, rule: Rule, places: Places, refusal: Reject | None) -> None:
        if not places:
            return
        if rule.warn_only or self._steps is not None:
            self._note(rule, [f"kept out of {', '.join(self._job.queue_map.names_of(places))}"], None)
        if not rule.warn_only:
            self._job.barred |= places
            self.bars.append(_Bar(rule, places, refusal))

    def _refuse_for_want_of_a_queue(self, job: Job) -> None:
        self.failed_for_its_queues = True
        # The rule to name is one that has closed a queue which would have done.
        bars = sorted(self.bars, key=lambda bar: (not could_run_in(job, bar.places), not bar.refusal))
        if not bars:
            raise Reject("no queue is left for it.")
        rule, places, refusal = bars[0]
        refusal = refusal or Reject("it cannot run there as this rule would change it.")
        only = ", ".join(job.queue_map.names_of(places & job.queue_map.real))
        refusal = type(refusal)(f"this job needs {only}: {refusal}")
        self._note(rule, [], refusal)
        raise _signed(rule, refusal)

    def _note(self, rule: Rule, changes: list[str], refusal: Reject | None) -> None:
        if not (changes or refusal):
            return
        if self._steps is not None:
            self._steps.append(Step(rule.name, changes, str(refusal or ""), rule.warn_only))
        if rule.warn_only:
            job, would = self._job, f"refuse it: {refusal}" if refusal else f"change it: {'; '.join(changes)}"
            job.warn(f"sgetools: job {job.job_id} of {job.user}: rule {rule.name} would {would}")


def _signed(rule: Rule, refusal: Reject) -> Reject:
    return type(refusal)(f"rule {rule.name}: {refusal}")
