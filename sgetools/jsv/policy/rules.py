"""A policy's rules, read from the settings."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from sgetools.gridengine.complexes import Complexes
from sgetools.jsv.job import Job
from sgetools.jsv.plugin import Plugin, load_function
from sgetools.jsv.policy.actions import ACTIONS, Action
from sgetools.jsv.policy.conditions import Condition, parse_conditions
from sgetools.jsv.policy.expressions import Vocabulary
from sgetools.settings.tables import Table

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
