"""Applying rules to a job in order, with an account of what each did."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import NamedTuple

from sgetools.gridengine.complexes import parse_resource_list
from sgetools.jsv.job import Job, copy_of
from sgetools.jsv.outcomes import Reject, RejectForNow
from sgetools.jsv.plugin import HelperFailed
from sgetools.jsv.policy.actions import Exempt
from sgetools.jsv.policy.rules import Rule

log = logging.getLogger("sgetools.jsv")


class Step(NamedTuple):
    """What one rule did to one job, or in warn-only mode would have done."""

    rule: str
    changes: list[str]
    refusal: str
    warn_only: bool


def apply_rules(rules: Sequence[Rule], job: Job, steps: list[Step] | None = None) -> None:
    """Changes the job, or raises Reject. What each rule did is added to `steps`."""
    is_exempt = False
    for rule in rules:
        if (is_exempt and not rule.is_the_sites_jsv) or not rule.when(job) or rule.unless(job):
            continue
        subject = copy_of(job) if rule.warn_only else job
        before = _options(job) if rule.warn_only or steps is not None else None
        refusal, exempts = _act(rule, subject)
        if before is not None:
            changes = _differences(before, _options(subject)) + ["no later rule applies"] * exempts
            step = Step(rule.name, changes, str(refusal or ""), rule.warn_only)
            if (changes or refusal) and steps is not None:
                steps.append(step)
            if (changes or refusal) and rule.warn_only:
                would = f"refuse it: {refusal}" if refusal else f"change it: {'; '.join(changes)}"
                job.warn(f"sgetools: job {job.job_id} of {job.user}: rule {rule.name} would {would}")
        if refusal and not rule.warn_only:
            raise refusal if rule.is_the_sites_jsv else type(refusal)(f"rule {rule.name}: {refusal}")
        is_exempt |= exempts and not rule.warn_only


def _act(rule: Rule, job: Job) -> tuple[Reject | None, bool]:
    for action in rule.actions:
        try:
            action(job)
        except Exempt:
            return None, True
        except Reject as refusal:
            return type(refusal)(f"{refusal} {rule.message}".strip()), False
        except HelperFailed as error:
            log.error("%s failed on job %s: %s", rule.name, job.job_id, error)
            if rule.on_error == "reject":
                who = rule.name if rule.is_the_sites_jsv else "it"
                return RejectForNow(f"{who} could not check this job ({error}). Tell the admins."), False
            job.log.append(("ERROR", f"sgetools: {rule.name} failed, and job {job.job_id} passes it: {error}"))
    return None, False


_RESOURCE_LISTS = {
    "l_hard": "-l",
    "l_soft": "-soft -l",
    "master_l_hard": "-scope master -l",
    "slave_l_hard": "-scope slave -l",
}
_OPTIONS = {"q_hard": "-q", "q_soft": "-soft -q", "pe_name": "-pe", "pe_min": "fewest slots", "pe_max": "most slots"}


def _options(job: Job) -> dict[str, str]:
    """Each request, other parameter and changed variable under the name that an admin knows it by."""
    options = {f"-v {name}": value or "(removed)" for name, value in job.env.changes.items()}
    for name, value in job.parameters.items():
        if name in _RESOURCE_LISTS:
            options |= {f"{_RESOURCE_LISTS[name]} {key}": text for key, text in parse_resource_list(value).items()}
        else:
            options[_OPTIONS.get(name, name if "_" in name else f"-{name}")] = value
    return options


def _differences(before: dict[str, str], after: dict[str, str]) -> list[str]:
    names = (name for name in {**before, **after} if before.get(name) != after.get(name))
    return [f"{name}: {before.get(name, '(none)')} -> {after.get(name, '(removed)')}" for name in names]
