"""A policy's rules, read from the settings."""

from __future__ import annotations

import os
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from sgetools.gridengine.complexes import Complexes
from sgetools.jsv.job import Job
from sgetools.jsv.plugin import Plugin, load_function
from sgetools.jsv.policy.actions import ACTIONS, CONVENIENCES
from sgetools.jsv.policy.conditions import CONDITIONS, OF_PEOPLE, Condition, Scope, moment_in, parse_scope, queues_in
from sgetools.jsv.policy.expressions import Action, Vocabulary
from sgetools.placement.queue_map import EVERYWHERE
from sgetools.settings.tables import Table

MAX_RULES = 1000
_KEYS = ("name", "when", "unless", "warn_only", "message", "python", "timeout", "on_error")


class Rule(NamedTuple):
    name: str
    actions: Sequence[Action]
    scope: Scope = lambda job: EVERYWHERE
    guards: Sequence[Action] = ()
    """Those of its actions that forbid something, one for each resource."""
    queues: frozenset[str] = frozenset()
    """The patterns of queues in its conditions and actions."""
    warn_only: bool = False
    message: str = ""
    """Added to the rule's refusals."""
    on_error: str = "reject"
    is_the_sites_jsv: bool = False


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
    tests: frozenset[str] = frozenset()
    """The keys of the conditions that it has."""
    moments: Sequence[float] = ()
    """The times of its `after` and `before` conditions, in order."""
    tests_of_people: Sequence[Condition] = ()
    """Each of its conditions on who submits."""
    sees_everything: bool = False
    """Whether it has Python rules, or a text with the job's owner or name in it."""

    @property
    def needs_environment(self) -> bool:
        return "interactive" in self.tests

    @property
    def needs_the_cell(self) -> bool:
        """Whether it is better judged with a copy of the cell's configuration."""
        return self.cannot_do_without_the_cell or "pe" in self.tests or any(rule.queues for rule in self.rules)

    @property
    def cannot_do_without_the_cell(self) -> bool:
        names_hosts = any("@" in pattern for rule in self.rules for pattern in rule.queues)
        return names_hosts or not self.tests.isdisjoint(("userset", "department"))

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
    bounds = (each for table in tables for key in ("max", "cap") if isinstance(each := table.values.get(key), dict))
    bounded = {entry.name if (entry := complexes.get(name)) else name for each in bounds for name in each}
    rules: dict[str, Rule] = {}
    for unnamed in tables:
        name = unnamed.text("name")
        if not name.strip() or name in rules:
            unnamed.fail("name", f"{name!r} is empty, or is an earlier rule's name.")
        table = Table(unnamed.values, f'rule "{name}"', (*_KEYS, *ACTIONS))
        rules[name] = _parse_rule(table, vocabulary, directory, bounded)
    conditions = [part for table in tables for part in conditions_of(table)]
    tests = {key for part in conditions for key in part} | {"pe" for table in tables if "allowed_pes" in table}
    moments = sorted(moment_in(part, key) for part in conditions for key in ("after", "before") if key in part)
    people = [CONDITIONS[key](part, key, vocabulary) for part in conditions for key in OF_PEOPLE if key in part]
    sees = any("python" in table or re.search(r"\{(user|group|job_name)\}", str(table.values)) for table in tables)
    return Policy(list(rules.values()), frozenset(tests), moments, people, sees)


def conditions_of(rule: Table) -> list[Table]:
    return [part for key in ("when", "unless") for part in rule.tables(key)]


def _parse_rule(table: Table, vocabulary: Vocabulary, directory: str, bounded: Container[str]) -> Rule:
    actions = {
        key: _parse_plugin(table, directory) if key == "python" else ACTIONS[key](table, key, vocabulary)
        for key in table
        if key in ACTIONS or key == "python"
    }
    if not actions:
        table.fail("name", f"the rule does nothing. Give it one of: {', '.join(ACTIONS)}, python.")
    for key in ("timeout", "on_error"):
        if key in table and "python" not in table:
            table.fail(key, "applies only to a rule with `python`.")
    queues = [word for key in ("queues", "allowed_queues") if key in table for word in table.words(key)]
    return Rule(
        table.text("name"),
        list(actions.values()),
        parse_scope(table, vocabulary),
        list(_guards(table, actions, vocabulary, bounded)),
        frozenset(queues).union(*map(queues_in, conditions_of(table))),
        table.flag("warn_only", False),
        table.text("message", ""),
        table.choice("on_error", ("accept", "reject")),
    )


def _guards(
    rule: Table, actions: Mapping[str, Action], vocabulary: Vocabulary, bounded: Container[str]
) -> Iterator[Action]:
    """A default guards a resource that has a bound, since a job without the request would have no limit.

    A value that is calculated from itself, as `h_rt + 60`, guards nothing: no job is left as it is by that.
    """
    for key, action in actions.items():
        if key in CONVENIENCES:
            continue
        if not isinstance(values := rule.values[key], dict):
            yield action
            continue
        for written, value in values.items():
            name = vocabulary.resource(rule, key, written)
            is_its_own = not {name, written}.isdisjoint(re.findall(r"[\w.-]+", str(value)))
            if name in bounded if key == "default" else not is_its_own:
                yield ACTIONS[key](Table({key: {written: value}}), key, vocabulary)


def _parse_plugin(table: Table, directory: str) -> FilePlugin:
    path, _, function = table.text("python").partition(":")
    path = os.path.join(directory, path)
    if not os.path.isfile(path):
        table.fail("python", f"there is no file {path}.")
    return FilePlugin(path, function or "verify", table.number("timeout", 3, 0.01, 600))


def rule_for_chain(chained: Action, on_error: str) -> Rule:
    return Rule("the site's JSV", [chained], on_error=on_error, is_the_sites_jsv=True)


def without_python(rules: Sequence[Rule]) -> list[Rule]:
    """Return the rules for a reader that must not run the site's code."""

    def plain(actions: Sequence[Action]) -> list[Action]:
        return [action for action in actions if not isinstance(action, FilePlugin)]

    return [rule._replace(actions=plain(rule.actions), guards=plain(rule.guards)) for rule in rules]
