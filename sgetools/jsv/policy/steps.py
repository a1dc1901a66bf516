"""One rule at work on one job, and the account of what it did."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import NamedTuple

from sgetools.gridengine.complexes import parse_resource_list
from sgetools.jsv.job import Job
from sgetools.jsv.outcomes import Reject, RejectForNow
from sgetools.jsv.plugin import HelperFailed
from sgetools.jsv.policy.actions import Exempt
from sgetools.jsv.policy.expressions import Action
from sgetools.jsv.policy.placeholders import filled
from sgetools.jsv.policy.rules import Rule

log = logging.getLogger("sgetools.jsv")

EXEMPTION = "no later rule applies"
_RESOURCE_LISTS = {
    "l_hard": "-l",
    "l_soft": "-soft -l",
    "master_l_hard": "-scope master -l",
    "slave_l_hard": "-scope slave -l",
}
_OPTIONS = {"q_hard": "-q", "q_soft": "-soft -q", "pe_name": "-pe", "pe_min": "fewest slots", "pe_max": "most slots"}


class Step(NamedTuple):
    """What one rule did to one job, or in warn-only mode would have done."""

    rule: str
    changes: list[str]
    refusal: str
    warn_only: bool


class State(NamedTuple):
    """A job's options at one moment."""

    parameters: dict[str, str]
    variables: dict[str, str | None]

    @classmethod
    def of(cls, job: Job) -> State:
        return cls(job.parameters.snapshot(), job.env.changes.copy())


def act(rule: Rule, actions: Sequence[Action], job: Job) -> tuple[Reject | None, bool]:
    """Return the refusal, if there is one, and whether no later rule is to apply."""
    for action in actions:
        try:
            action(job)
        except Exempt:
            return None, True
        except Reject as refusal:
            return type(refusal)(f"{refusal} {filled(rule.message, job)}".strip()), False
        except HelperFailed as error:
            log.error("%s failed on job %s: %s", rule.name, job.job_id, error)
            if rule.on_error == "reject":
                who = rule.name if rule.is_the_sites_jsv else "it"
                return RejectForNow(f"{who} could not check this job ({error}). Tell the admins."), False
            job.log.append(("ERROR", f"sgetools: {rule.name} failed, and job {job.job_id} passes it: {error}"))
    return None, False


def differences(before: State, job: Job) -> list[str]:
    """Return what has changed, each option under the name that an admin knows it by."""
    if (after := State.of(job)) == before:
        return []
    old, new = _options(before, after), _options(after, before)
    names = (name for name in {**old, **new} if old.get(name) != new.get(name))
    return [f"{name}: {old.get(name, '(none)')} -> {new.get(name, '(removed)')}" for name in names]


def _options(state: State, other: State) -> dict[str, str]:
    options = {f"-v {name}": value or "(removed)" for name, value in state.variables.items()}
    for name, value in state.parameters.items():
        if value == other.parameters.get(name):
            continue
        if name in _RESOURCE_LISTS:
            options |= {f"{_RESOURCE_LISTS[name]} {key}": text for key, text in parse_resource_list(value).items()}
        else:
            options[_OPTIONS.get(name, name if "_" in name else f"-{name}")] = value
    return options
