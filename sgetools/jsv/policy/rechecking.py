"""Holding a job that was altered to the rules, on the host where it has landed. Nothing can be changed there."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from sgetools.jsv.job import Job, copy_of
from sgetools.jsv.outcomes import RejectForNow
from sgetools.jsv.policy.landing import landing_of, map_queues
from sgetools.jsv.policy.rules import Rule
from sgetools.jsv.policy.steps import State, act, differences

_OF_QUEUES = ("-q:", "-masterq:", "slave_q_hard:")


def new_objection(rules: Sequence[Rule], job: Job, accepted: Job | None, instances: tuple[str, ...]) -> str:
    """Return the first objection to the job in these queue instances, other than those to the job as it was accepted.

    Those are there if the rules have changed since, or if a later rule did what an earlier one forbids to users.
    """
    old = set(_objections(rules, accepted, instances, is_past=True)) if accepted else set()
    return next((words for words in _objections(rules, job, instances) if words not in old), "")


def _objections(rules: Sequence[Rule], job: Job, instances: tuple[str, ...], *, is_past: bool = False) -> Iterator[str]:
    map_queues(job, frozenset[str]().union(*[rule.queues for rule in rules]), instances)
    here = job.queue_map.asked_by(instances)
    if is_past:  # As it was, it may have been unable to come here.
        here &= landing_of(job)
    for rule in rules:
        if rule.warn_only or not (places := rule.scope(job)) & here:
            continue
        for guard in rule.guards:
            trial = copy_of(job)
            before = State.of(trial)
            refusal, exempts = act(rule, [guard], trial)
            if exempts and not here & ~places:
                return
            changed = differences(before, trial)
            changes = [words for words in changed if not words.startswith(_OF_QUEUES)]
            is_sent_away = changes != changed and here & ~landing_of(trial)
            if refusal and not isinstance(refusal, RejectForNow):
                yield f"rule {rule.name}: {refusal}"
            elif changes or is_sent_away or here & trial.barred:
                would = ", ".join(changes) or f"keep it out of {instances[0].partition('@')[0]}"
                yield f"rule {rule.name} would {'change ' * bool(changes)}{would}."
