"""The page's filter: `user:alice,bob reason:memory since:today or name:blast*`.

Words must all match, and a comma or `or` offers a choice. Beside `reason:`, a host and a time are that failure's.
"""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from sgetools.diagnosis.causes import ALLOCATION_FAILED, CAUSES
from sgetools.diagnosis.reasons import ABORT_REASONS, REASONS
from sgetools.errors import SgetoolsError
from sgetools.gridengine.accounting import Entry
from sgetools.gridengine.host_names import short_name
from sgetools.gridengine.limits import LIMITS, MEMORY_KINDS
from sgetools.history.job import STATES
from sgetools.system.text import suggestion
from sgetools.views.rows import Row
from sgetools.views.times import parse_moment

_MOST_CHARACTERS = 500
_FIELDS = ("job", "user", "name", "project", "queue", "host", "state", "reason", "priority", "since", "until")
_MEMORY = (*(name for name in LIMITS if name.endswith(MEMORY_KINDS)), "out_of_memory", ALLOCATION_FAILED, "java_heap")
_FAILURE_WORDS = (*ABORT_REASONS, *LIMITS, *CAUSES)
_COMPARISON = re.compile(r"(<=|>=|<|>|=?)(-?\d{1,12}(?:\.\d{0,12})?)", re.ASCII)
_OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}

HostPatterns = Callable[[Sequence[str]], Sequence[str]]


class _Term(NamedTuple):
    field: str
    passes: Callable[[Row], bool]
    may_pass: Callable[[Entry], bool] = lambda entry: True
    """False only if no job passes for the sake of this accounting entry."""


class RowFilter:
    def __init__(self, text: str, host_patterns: HostPatterns = list) -> None:
        if len(text) > _MOST_CHARACTERS:
            raise SgetoolsError(f"A filter has at most {_MOST_CHARACTERS} characters.")
        self.text = text
        self._host_patterns, self._reasons, self._sinces = host_patterns, list[str](), list[float]()
        text = re.sub(r"(?<=[,:])\s+|\s+(?=,)", "", text)
        choices = (choice.split() for choice in re.split(r"(?i)\s+(?:or|\|)\s+", text))
        self._choices = [[self._term(word) for word in words if word.lower() != "and"] for words in choices]

    @property
    def has_a_beginning(self) -> bool:
        return all(any(term.field == "since" for term in terms) for terms in self._choices)

    @property
    def since(self) -> float:
        """No job that ended before this time passes."""
        return min(self._sinces) if self.has_a_beginning else 0

    @property
    def hint(self) -> str:
        """What may be mistyped, for when nothing passes."""
        known = (*REASONS, *_FAILURE_WORDS, "memory")
        odd = (word for word in self._reasons if not any(word in each for each in known))
        return next((offer for word in odd if (offer := suggestion(word, known))), "").strip()

    def may_pass(self, entry: Entry) -> bool:
        return any(all(term.may_pass(entry) for term in terms) for terms in self._choices)

    def select(self, rows: Sequence[Row]) -> list[Row]:
        """Return the rows that pass. The failures for which one does come first in it."""
        passing = [self._passing(rows, terms) for terms in self._choices]
        found = {key: row for own in reversed(passing) for key, row in own.items()}
        return [found[id(row)] for row in rows if id(row) in found]

    def _passing(self, rows: Sequence[Row], terms: Sequence[_Term]) -> dict[int, Row]:
        is_about_failures = any(term.field == "reason" for term in terms)
        narrow = [term for term in terms if is_about_failures and term.field in ("reason", "host", "since", "until")]
        for term in (term for term in terms if term not in narrow):
            rows = list(filter(term.passes, rows))
        if not narrow:
            return {id(row): row for row in rows}
        found = {}
        for row in rows:
            asked = [each for each in row["failures"] if all(term.passes(each) for term in narrow)]
            if asked:
                found[id(row)] = row | {"failures": asked + [each for each in row["failures"] if each not in asked]}
            elif not row["failures"] and all(term.passes(row) for term in narrow):
                found[id(row)] = row
        return found

    def _term(self, word: str) -> _Term:
        field, colon, text = word.partition(":")
        if not colon:
            field, text = "", word
        elif (field := field.lower()) not in _FIELDS:
            raise SgetoolsError(f"The filter has no field {field}.{suggestion(field, _FIELDS)}")
        if not (values := list(filter(None, re.split(r"[,|]", text)))):
            raise SgetoolsError(f"The filter has no value after {word}")
        if field in ("since", "until"):
            return self._time(field, parse_moment(text))
        if field == "reason":
            return self._reason([value.lower() for value in values])
        if field in ("job", "priority"):
            return _number(field, values)
        if field == "host":
            is_host = _any_of(self._host_patterns(values), is_part_enough=False)
            return _Term(
                field,
                lambda row: any(is_host(host) or is_host(short_name(host)) for host in row["hosts"]),
                lambda entry: bool(entry.pe) or is_host(entry.host) or is_host(short_name(entry.host)),
            )
        return _state(values) if field == "state" else _names(field, values)

    def _time(self, field: str, moment: float) -> _Term:
        if field == "since":
            self._sinces.append(moment)
            return _Term(field, lambda row: (row["end_time"] or math.inf) >= moment)
        return _Term(
            field,
            lambda row: (row["end_time"] or row.get("submission_time") or row.get("start_time") or 0) < moment,
            lambda entry: entry.time < moment,
        )

    def _reason(self, values: list[str]) -> _Term:
        self._reasons += values
        words = [word for value in values for word in (_MEMORY if value == "memory" else [value])]
        is_named, are_failures = _any_of(words), set(words) <= set(_FAILURE_WORDS)
        keys = ("diagnosis", "reason", "limit", "cause", "task_reason")
        return _Term(
            "reason",
            lambda row: any(is_named(row.get(key) or "") for key in keys),
            lambda entry: not (are_failures and entry.succeeded),
        )


def _any_of(values: Sequence[str], *, is_part_enough: bool = True) -> Callable[[str], bool]:
    patterns = [value.lower() for value in values if not is_part_enough or set(value) & set("*?")]
    parts = [value.lower() for value in values if value.lower() not in patterns]
    answers: dict[str, bool] = {}

    def matches(text: str) -> bool:
        if text not in answers:
            lower = text.lower()
            answers[text] = any(part in lower for part in parts) or any(fnmatchcase(lower, each) for each in patterns)
        return answers[text]

    return matches


def _names(field: str, values: Sequence[str]) -> _Term:
    """A bare word may be a job's number, its user or a part of its name."""
    is_named = _any_of(values, is_part_enough=field in ("", "name"))
    if not field:
        return _Term(
            field,
            lambda row: str(row["job_id"]) in values or row["owner"] in values or is_named(row["name"]),
            lambda entry: str(entry.job_id) in values or entry.owner in values or is_named(entry.name),
        )
    key = "owner" if field == "user" else field
    return _Term(
        field,
        lambda row: any(map(is_named, row["queues"])) if key == "queue" else is_named(row[key] or ""),
        lambda entry: is_named(getattr(entry, key)),
    )


def _state(values: Sequence[str]) -> _Term:
    is_named = _any_of(values)
    for value in (value for value in values if not any(map(_any_of([value]), STATES))):
        raise SgetoolsError(f"There is no state {value}.{suggestion(value, STATES)}")
    return _Term(
        "state",
        lambda row: any(map(is_named, (row["state"], *row["task_states"]))),
        lambda entry: is_named("completed") or not entry.succeeded,
    )


def _number(field: str, values: Sequence[str]) -> _Term:
    tests = []
    for value in values:
        if not (match := _COMPARISON.fullmatch(value)):
            raise SgetoolsError(f"{field} takes a number, as in {field}:4 or {field}:>0.5.")
        # Equal as far as it was typed.
        digits = 9 if match[1] in _OPERATORS else len(match[2].partition(".")[2])
        tests.append((_OPERATORS.get(match[1], operator.eq), digits, float(match[2])))

    def holds(found: float | None) -> bool:
        return found is not None and any(compare(round(found, digits), number) for compare, digits, number in tests)

    if field == "job":
        return _Term(field, lambda row: holds(row["job_id"]), lambda entry: holds(entry.job_id))
    return _Term(field, lambda row: holds(row["priority"]), lambda entry: False)
