"""A rule's `when` and `unless`. To add a condition, write its parser and list it in CONDITIONS."""

from __future__ import annotations

import datetime
import grp
import operator
import re
import time
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase, translate
from functools import lru_cache

from sgetools.jsv.job import Job
from sgetools.jsv.policy.expressions import Vocabulary, as_text, parse_expression
from sgetools.settings.tables import Table

Condition = Callable[[Job], bool]
_Parser = Callable[[Table, str, Vocabulary], Condition]

_COMPARISON = re.compile(r"(<=|>=|==|!=|<|>|=)?\s*(.*)", re.DOTALL)
_OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "!=": operator.ne}
_GROUPS_KEPT_FOR = 60


def matcher(patterns: Iterable[str]) -> Callable[[str], object]:
    """Whether a name fits any of these shell patterns. The empty name fits none."""
    return re.compile(f"(?=.)(?:{'|'.join(map(translate, patterns))})").match


def _named(words_of: Callable[[Job], Iterable[str]]) -> _Parser:
    """A list of names or patterns; or true for any, and false for none."""

    def parse(table: Table, key: str, _: Vocabulary) -> Condition:
        if isinstance(wanted := table.values[key], bool):
            return lambda job: any(words_of(job)) == wanted
        fits = matcher(table.words(key, at_least_one=True))
        return lambda job: any(map(fits, words_of(job)))

    return parse


def _flag(is_so: Condition) -> _Parser:
    def parse(table: Table, key: str, _: Vocabulary) -> Condition:
        wanted = table.flag(key, True)
        return lambda job: is_so(job) == wanted

    return parse


def _group(table: Table, key: str, _: Vocabulary) -> Condition:
    fits = matcher(groups := table.words(key, at_least_one=True))

    def holds(job: Job) -> bool:
        period = time.monotonic() // _GROUPS_KEPT_FOR
        return bool(fits(job.group)) or any(job.user in _members(group, period) for group in groups)

    return holds


@lru_cache(maxsize=256)
def _members(group: str, _period: float) -> frozenset[str]:
    try:
        return frozenset(grp.getgrnam(group).gr_mem)
    except KeyError:
        return frozenset()


def _comparison(
    table: Table, key: str, type_name: str, vocabulary: Vocabulary, number_of: Callable[[Job], float | None]
) -> Condition:
    match = _COMPARISON.fullmatch(as_text(table, key))
    assert match, "the pattern takes any text"
    compare = _OPERATORS.get(match[1], operator.eq)
    expression = parse_expression(table, key, match[2], type_name, vocabulary)
    if not expression.terms and (key in CONDITIONS or compare not in (operator.eq, operator.ne)):
        table.fail(key, f"{match[2]!r} is text, and only a resource that is text can be compared with it, by == or !=.")

    def holds_for_text(job: Job) -> bool:
        return key in job.hard and fnmatchcase(str(job.hard[key]), expression.text) == (compare is operator.eq)

    def holds(job: Job) -> bool:
        left, right = number_of(job), expression.number(job)
        return left is not None and right is not None and bool(compare(left, right))

    return holds if expression.terms else holds_for_text


def _count(count_of: Callable[[Job], int]) -> _Parser:
    return lambda table, key, vocabulary: _comparison(table, key, "INT", vocabulary, count_of)


def _all_of(conditions: list[Condition]) -> Condition:
    def holds(job: Job) -> bool:
        for condition in conditions:  # noqa: SIM110  Twice as quick as all(), and this is a submission's inner loop.
            if not condition(job):
                return False
        return True

    return conditions[0] if len(conditions) == 1 else holds


def _resources(table: Table, key: str, vocabulary: Vocabulary) -> Condition:
    requests = table.table(key)
    tests = [_resource(requests, name, vocabulary) for name in requests]
    if not tests:
        table.fail(key, 'names no resource. Write it like { gpu = true, h_vmem = "> 64G" }.')
    return _all_of(tests)


def _resource(requests: Table, key: str, vocabulary: Vocabulary) -> Condition:
    name = vocabulary.resource(requests, key, key)
    if isinstance(wanted := requests.values[key], bool):
        return lambda job: (name in job.hard.texts() and job.hard[name] != 0) == wanted  # gpu=0 asks for nothing.
    return _comparison(requests, key, vocabulary.type_of(name), vocabulary, lambda job: job.hard.number(name))


def _clock(compare: Callable[[float, float], bool]) -> _Parser:
    def parse(table: Table, key: str, _: Vocabulary) -> Condition:
        try:
            moment = datetime.datetime.fromisoformat(str(table.values[key])).timestamp()
        except (ValueError, OverflowError):
            table.fail(key, "expected a date and time, such as 2027-03-01T08:00:00.")
        return lambda _: compare(time.time(), moment)

    return parse


CONDITIONS: dict[str, _Parser] = {
    "user": _named(lambda job: [job.user]),
    "group": _group,
    "project": _named(lambda job: [job.project]),
    "queue": _named(lambda job: [name for queue in job.queues for name in (queue, queue.partition("@")[0])]),
    "pe": _named(lambda job: [job.parameters.text("pe_name")]),
    "job_name": _named(lambda job: [job.name]),
    "slots": _count(lambda job: job.slots),
    "max_slots": _count(lambda job: job.max_slots),
    "tasks": _count(lambda job: len(job.tasks or "1")),
    "array": _flag(lambda job: job.tasks is not None),
    "interactive": _flag(lambda job: job.is_interactive),
    "resources": _resources,
    "after": _clock(operator.ge),
    "before": _clock(operator.lt),
}


def parse_conditions(rule: Table, key: str, vocabulary: Vocabulary) -> Condition:
    """A table, all of which must hold; or a list of tables, one of which must."""
    alternatives = []
    for table in rule.tables(key, CONDITIONS):
        if not table.values:
            rule.fail(key, "is empty. Leave it out, or give it a condition.")
        alternatives.append(_all_of([CONDITIONS[name](table, name, vocabulary) for name in table]))
    return alternatives[0] if len(alternatives) == 1 else lambda job: any(holds(job) for holds in alternatives)
