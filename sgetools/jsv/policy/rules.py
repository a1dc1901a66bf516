"""A policy: its rules read from the settings, and applied in order to a job."""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from sgetools.gridengine.complexes import Complexes, parse_resource_list
from sgetools.jsv.job import Job, copy_of
from sgetools.jsv.outcomes import Reject, RejectForNow
from sgetools.jsv.plugin import HelperFailed, Plugin, load_function
from sgetools.jsv.policy.actions import ACTIONS, Action, Exempt
from sgetools.jsv.policy.conditions import Condition, parse_conditions
from sgetools.jsv.policy.expressions import Vocabulary
from sgetools.tables import Table

log = logging.getLogger("sgetools.jsv")

MAX_RULES = 1000
_KEYS = ("name", "when", "unless", "warn_only", "message", "python", "timeout", "on_error")


class Rule(NamedTuple):
    name: str
    actions: Sequence[Action]
    when: Condition = lambda job: True
    unless: Condition = lambda job: False
    warn_only: bool = False
    message: str = ""
    """Added to the rule's refusals."""
    on_error: str = "reject"
    is_the_sites_jsv: bool = False


class Step(NamedTuple):
    """What one rule did to one job, or in warn-only mode would have done."""

    rule: str
    changes: list[str]
    refusal: str
    warn_only: bool


class FilePlugin:
    """Loaded anew when its file changes."""

    def __init__(self, path: str, function: str, timeout: float) -> None:
        self.path = path
        self.plugin = Plugin(partial(load_function, path, function), timeout)
        self._modified = 0

    def __call__(self, job: Job) -> None:
        modified = os.stat(self.path).st_mtime_ns if os.path.exists(self.path) else 0
        if modified != self._modified:
            self._modified = modified
            self.plugin.close()
        self.plugin(job)


class Policy(NamedTuple):
    rules: Sequence[Rule] = ()
    needs_environment: bool = False

    @property
    def plugins(self) -> list[tuple[Rule, FilePlugin]]:
        return [(rule, action) for rule in self.rules for action in rule.actions if isinstance(action, FilePlugin)]

    def close(self) -> None:
        for _, action in self.plugins:
            action.plugin.close()


def parse_policy(document: Table, complexes: Complexes, directory: str) -> Policy:
    """A plugin's path is relative to `directory`."""
    vocabulary, tables = Vocabulary(complexes), document.tables("rule")
    if len(tables) > MAX_RULES:
        document.fail("rule", f"there are more than the limit of {MAX_RULES}.")
    rules: dict[str, Rule] = {}
    for unnamed in tables:
        name = unnamed.text("name")
        if not name.strip() or name in rules:
            unnamed.fail("name", f"{name!r} is empty, or is an earlier rule's name.")
        rules[name] = _parse_rule(Table(unnamed.values, f'rule "{name}"', (*_KEYS, *ACTIONS)), vocabulary, directory)
    conditions = (part for table in tables for key in ("when", "unless") for part in table.tables(key))
    return Policy(list(rules.values()), any("interactive" in condition for condition in conditions))


def _parse_rule(table: Table, vocabulary: Vocabulary, directory: str) -> Rule:
    actions = [
        _parse_plugin(table, directory) if key == "python" else ACTIONS[key](table, key, vocabulary)
        for key in table
        if key in ACTIONS or key == "python"
    ]
    if not actions:
        table.fail("name", f"the rule does nothing. Give it one of: {', '.join(ACTIONS)}, python.")
    for key in ("timeout", "on_error"):
        if key in table and "python" not in table:
            table.fail(key, "applies only to a rule with `python`.")
    rule = Rule(
        table.text("name"), actions, warn_only=table.flag("warn_only", False), message=table.text("message", "")
    )
    conditions = {key: parse_conditions(table, key, vocabulary) for key in ("when", "unless") if key in table}
    return rule._replace(
        when=conditions.get("when", rule.when),
        unless=conditions.get("unless", rule.unless),
        on_error=table.choice("on_error", ("accept", "reject")),
    )


def _parse_plugin(table: Table, directory: str) -> FilePlugin:
    path, _, function = table.text("python").partition(":")
    path = os.path.join(directory, path)
    if not os.path.isfile(path):
        table.fail("python", f"there is no file {path}.")
    return FilePlugin(path, function or "verify", table.number("timeout", 3, 0.01, 600))


def rule_for_chain(chained: Action, on_error: str) -> Rule:
    return Rule("the site's JSV", [chained], on_error=on_error, is_the_sites_jsv=True)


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
