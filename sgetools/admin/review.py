"""Reading a settings file as every part of sgetools would, to name its mistakes before any of them meets one."""

from __future__ import annotations

import contextlib
import fnmatch
import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from sgetools.admin import site_files
from sgetools.diagnosis.advice import site_advice
from sgetools.diagnosis.site_signatures import site_signatures
from sgetools.errors import SgetoolsError
from sgetools.gridengine import qconf
from sgetools.gridengine.cell import Cell
from sgetools.gridengine.complexes import Complexes
from sgetools.gridengine.inventory import fetch_inventory
from sgetools.home.complex_cache import current_complexes, read_cached
from sgetools.home.places import Home
from sgetools.jsv.configuration import parse_jsv
from sgetools.jsv.plugin import HelperFailed
from sgetools.jsv.policy.rules import Policy, conditions_of, parse_policy
from sgetools.jsv.surroundings import KnownCell
from sgetools.settings.consumables import unknown_consumables
from sgetools.settings.file import read_settings_file
from sgetools.settings.host_groups import groups_named
from sgetools.settings.loading import Settings, parse_settings
from sgetools.settings.tables import SettingsError, Table
from sgetools.system.text import suggestion

_QUEUE, _PE, _PROJECT = ("queue", "-sql"), ("parallel environment", "-spl"), ("project", "-sprjl")
_SET_BY_RULES = {
    "queues": _QUEUE,
    "default_queues": _QUEUE,
    "pe": _PE,
    "default_pe": _PE,
    "project": _PROJECT,
    "default_project": _PROJECT,
}
_TESTED_BY_RULES = dict.fromkeys(("userset", "department"), ("userset", "-sul"))


class Review(NamedTuple):
    path: str
    rules: list[str]
    mistakes: list[str]
    notes: list[str]


def locate(path: str | None) -> tuple[Home, str]:
    """A draft needs no cell."""
    if path and not (os.environ.get("SGE_ROOT") or os.environ.get("SGETOOLS_HOME")):
        return Home(os.path.dirname(os.path.abspath(path))), path
    home = Home.from_environment()
    return home, path or home.settings


def known_complexes(home: Home) -> Complexes:
    """qmaster's, else the home's copy, else none."""
    try:
        return current_complexes(home, Cell.from_environment(), 0, save=False)[0]
    except SgetoolsError:
        return read_cached(home)[0]


def known_cell(*policies: Policy) -> KnownCell:
    """Return the cell's configuration, if there is a cell and one of the policies has a use for it."""
    with contextlib.suppress(SgetoolsError):
        if any(policy.needs_the_cell for policy in policies):
            return KnownCell(fetch_inventory(Cell.from_environment()))
    return KnownCell(None)


def unknown_without_a_cell(policy: Policy, cell: KnownCell) -> list[str]:
    note = "no cell can be asked, so its queues and host groups are not known, and nobody is in a userset."
    return [note] if policy.needs_the_cell and not cell.room else []


def review_settings(draft: str | None) -> Review:
    home, path = locate(draft)
    complexes = known_complexes(home)
    notes = [] if list(complexes) else ["no cell can be asked, so the names of resources are not checked."]
    try:
        settings = parse_settings(home, read_settings_file(path))
        rules = settings.document.tables("rule")
    except SettingsError as error:
        return Review(path, [], [str(error)], notes)
    directory = os.path.dirname(os.path.abspath(path))
    mistakes = []
    # Each rule alone first, so that one mistake does not hide the next.
    alone: list[Callable[[], object]] = [partial(_check_rule, rule, complexes, directory, home) for rule in rules]
    for check in (*alone, *_section_checks(settings, complexes, directory)):
        try:
            check()
        except SettingsError as error:
            mistakes.append(str(error))
    mistakes += [*unknown_consumables(settings, complexes), *_unknown_names(rules), *_unknown_groups(settings)]
    if os.path.isdir(home.state):
        mistakes += site_files.broken_hooks(home, settings)
        notes += site_files.idle_hooks(home, settings)
    return Review(path, [str(rule.values.get("name", "")) for rule in rules], list(dict.fromkeys(mistakes)), notes)


def _section_checks(settings: Settings, complexes: Complexes, directory: str) -> list[Callable[[], object]]:
    document = settings.document
    jsv = partial(parse_jsv, document, complexes, directory, None, "")
    return [jsv, partial(site_advice, document), partial(site_signatures, document)]


def _unknown_names(rules: list[Table]) -> Iterator[str]:
    """qmaster would refuse every job that such a rule changes, and nobody is in a userset that is misspelt."""
    for key, (what, option) in (*_SET_BY_RULES.items(), *_TESTED_BY_RULES.items()):
        with contextlib.suppress(SgetoolsError):  # There is no cell, or the value is a mistake that is already named.
            parts = ((rule, conditions_of(rule) if key in _TESTED_BY_RULES else [rule]) for rule in rules)
            using = [(rule, word) for rule, own in parts for part in own if key in part for word in part.words(key)]
            known = qconf.names(Cell.from_environment(), option) if using else []
            for rule, word in using:
                if "{" not in word and not fnmatch.filter(known, name := word.partition("@")[0] or "*"):
                    where = f'rule "{rule.values.get("name")}".{key}'
                    yield f"{where}: the cell has no {what} {name}.{suggestion(name, known)}"


def _unknown_groups(settings: Settings) -> Iterator[str]:
    with contextlib.suppress(SgetoolsError):  # There is no cell.
        known = qconf.names(Cell.from_environment(), "-shgrpl") if (named := groups_named(settings)) else []
        for name in sorted(named.keys() - set(known)):
            yield f"{named[name]}: the cell has no host group {name}.{suggestion(name, known)}"


def _check_rule(table: Table, complexes: Complexes, directory: str, home: Home) -> None:
    table.text("name")
    for rule, action in parse_policy(Table({"rule": [table.values]}), complexes, directory).plugins:
        is_draft_beside = directory != home.path and action.path.startswith(f"{directory}/")
        if not is_draft_beside and (trouble := site_files.closed_to_the_jsv(action.path, home)):
            raise SettingsError(f'rule "{rule.name}".python: {trouble}')
        try:
            with contextlib.redirect_stdout(None), contextlib.redirect_stderr(None):
                action.plugin.check()
        except HelperFailed as error:
            raise SettingsError(f'rule "{rule.name}".python: {error}') from None
