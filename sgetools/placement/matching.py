"""Names against the engine's patterns and access lists. Each answer is True, False, or None where it cannot be told."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple, Optional

from sgetools.gridengine.host_names import short_name
from sgetools.gridengine.inventory import words_in
from sgetools.placement.request import Request

Maybe = Optional[bool]


def any_of(answers: Iterable[Maybe]) -> Maybe:
    found = set(answers)
    return True if True in found else None if None in found else False


def all_of(answers: Iterable[Maybe]) -> Maybe:
    return negated(any_of(map(negated, answers)))


def negated(answer: Maybe) -> Maybe:
    return None if answer is None else not answer


@lru_cache(maxsize=4096)
def matches(pattern: str, name: str) -> Maybe:
    """Of the engine's expressions, this knows wildcards, `|`, and a `!` before all of it."""
    if pattern.startswith("!") and not set(pattern[1:]) & set("|&!("):
        return not fnmatchcase(name, pattern[1:])
    bare = pattern.removeprefix("(").removesuffix(")")
    return None if set(bare) & set("&!()") else any(fnmatchcase(name, each) for each in bare.split("|"))


def matches_host(pattern: str, host: str, groups: Collection[str]) -> Maybe:
    if pattern.startswith("@"):
        return any_of(matches(pattern, group) for group in groups)
    pattern, host = pattern.lower(), host.lower()
    if pattern.startswith("!"):
        return negated(matches_host(pattern[1:], host, groups)) if "|" not in pattern and "&" not in pattern else None
    if exact := matches(pattern, host):
        return True
    # Whether domains count is up to the cell.
    return True if matches(pattern, short_name(host)) or short_name(pattern) == host else exact


def is_member(request: Request, entries: Collection[str]) -> Maybe:
    """Return whether the job's owner is in a userset, whose entries are users and `@groups`."""
    if request.owner in entries:
        return True
    found = {f"@{group}" in entries for group in request.groups}
    if not found:
        return None if any(entry.startswith("@") for entry in entries) else False
    return found.pop() if len(found) == 1 else None


class Access(NamedTuple):
    """Who may use a queue, a host, a parallel environment or a project."""

    user_lists: tuple[str, ...] = ()
    xuser_lists: tuple[str, ...] = ()
    projects: tuple[str, ...] = ()
    xprojects: tuple[str, ...] = ()

    @classmethod
    def of(cls, attributes: Mapping[str, str]) -> Access:
        return cls(*(tuple(words_in(attributes.get(name, ""))) for name in cls._fields))

    def admits(self, request: Request, usersets: Mapping[str, Collection[str]]) -> tuple[Maybe, str]:
        """Return whether it does, and if not a clause on why that follows the name of the place."""
        listed = any_of(is_member(request, usersets.get(name, ())) for name in self.user_lists)
        barred = any_of(is_member(request, usersets.get(name, ())) for name in self.xuser_lists)
        if self.user_lists and listed is False:
            return False, f"admits only the users of the access list {' or '.join(self.user_lists)}"
        if barred:
            lists = (name for name in self.xuser_lists if is_member(request, usersets.get(name, ())))
            return False, f"shuts out the users of the access list {next(lists)}"
        if self.projects and request.project not in self.projects:
            return False, f"admits only the project {' or '.join(self.projects)}"
        if request.project in self.xprojects:
            return False, f"shuts out the project {request.project}"
        return (None if None in (listed, barred) else True), ""
