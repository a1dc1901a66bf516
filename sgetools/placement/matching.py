"""Names against the engine's patterns and access lists. Each answer is True, False, or None where it cannot be told."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple, Optional

from sgetools.gridengine.host_names import short_name
from sgetools.gridengine.inventory import words_in
from sgetools.placement.request import Request

Maybe = Optional[bool]
_TOKEN = re.compile(r"[|&!()]|[^|&!() ]+")


def any_of(answers: Iterable[Maybe]) -> Maybe:
    found = set(answers)
    return True if True in found else None if None in found else False


def all_of(answers: Iterable[Maybe]) -> Maybe:
    return negated(any_of(map(negated, answers)))


def negated(answer: Maybe) -> Maybe:
    return None if answer is None else not answer


@lru_cache(maxsize=4096)
def matches(pattern: str, name: str) -> Maybe:
    """Return whether a name fits an expression: wildcards, joined by `|`, `&`, `!` and brackets."""
    return _evaluate(pattern, lambda word: _fits(word, name))


def matches_host(pattern: str, host: str, groups: Collection[str]) -> Maybe:
    """`groups` are the host groups that the host is in."""
    if pattern.startswith("@"):
        return any_of(matches(pattern[1:].lower(), group[1:].lower()) for group in groups)
    return _evaluate(pattern.lower(), lambda word: _fits_host(word, host.lower()))


def _fits(word: str, name: str) -> Maybe:
    # Python's wildcards lack these two of the C library's.
    return None if "[:" in word or "\\" in word else fnmatchcase(name, word.replace("[^", "[!"))


def _fits_host(word: str, host: str) -> Maybe:
    if _fits(word, host) or _fits(word, short_name(host)) or short_name(word) == host:
        return True
    return False if _fits(short_name(word), short_name(host)) is False else None  # The cell may ignore domains.


def _evaluate(expression: str, fits: Callable[[str], Maybe]) -> Maybe:
    tokens = ["", *reversed(_TOKEN.findall(expression))]

    def series(sign: str, operand: Callable[[], Maybe]) -> list[Maybe]:
        answers = [operand()]
        while tokens[-1] == sign:
            tokens.pop()
            answers.append(operand())
        return answers

    def alternatives() -> Maybe:
        return any_of(series("|", lambda: all_of(series("&", single))))

    def single() -> Maybe:
        if (token := tokens.pop()) == "!":
            return negated(single())
        if token == "(":
            answer = alternatives()
            if tokens.pop() == ")":
                return answer
        elif token not in ("", "|", "&", ")"):
            return fits(token)
        raise ValueError(expression)

    try:
        answer = alternatives()
    except (ValueError, RecursionError):
        return None
    return answer if tokens == [""] else None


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
