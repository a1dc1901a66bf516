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

from sgetools.jsv.job import Job, debited, hard_lists
from sgetools.jsv.policy.expressions import COUNTS, Expression, Vocabulary, as_text, parse_expression
from sgetools.jsv.policy.landing import queues_named
from sgetools.placement.queue_map import EVERYWHERE, Places
from sgetools.settings.tables import Table

Condition = Callable[[Job], bool]
_Parser = Callable[[Table, str, Vocabulary], Condition]
Scope = Callable[[Job], Places]
_Among = Callable[[Iterable[object]], bool]
_Operator = Callable[[float, float], bool]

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


def _member_of(names_of: Callable[[Job], Iterable[str]]) -> _Parser:
    def parse(table: Table, key: str, _: Vocabulary) -> Condition:
        fits = matcher(table.words(key, at_least_one=True))
        return lambda job: any(map(fits, names_of(job)))

    return parse


def _pe(table: Table, key: str, vocabulary: Vocabulary, among: _Among = any) -> Condition:
    if isinstance(wanted := table.values[key], bool):
        return lambda job: bool(job.parameters.text("pe_name")) == wanted
    fits = matcher(words := table.words(key, at_least_one=True))

    def holds(job: Job) -> bool:
        asked = job.parameters.text("pe_name")
        return bool(asked) and among(map(fits, job.surroundings.cell.environments_for(asked, words)))

    return holds


def _comparison(table: Table, key: str, type_name: str, vocabulary: Vocabulary) -> tuple[_Operator, Expression]:
    match = _COMPARISON.fullmatch(as_text(table, key))
    assert match, "the pattern takes any text"
    compare = _OPERATORS.get(match[1], operator.eq)
    expression = parse_expression(table, key, match[2], type_name, vocabulary)
    if not expression.terms and (key in COUNTS or compare not in (operator.eq, operator.ne)):
        table.fail(key, f"{match[2]!r} is text, and only a resource that is text can be compared with it, by == or !=.")
    return compare, expression


def _count(table: Table, key: str, vocabulary: Vocabulary) -> Condition:
    (compare, expression), count_of = _comparison(table, key, "INT", vocabulary), COUNTS[key]

    def holds(job: Job) -> bool:
        return (right := expression.number(job, with_defaults=True)) is not None and compare(count_of(job), right)

    return holds


def _all_of(conditions: list[Condition]) -> Condition:
    def holds(job: Job) -> bool:
        for condition in conditions:  # noqa: SIM110  Twice as quick as all(), and this is a submission's inner loop.
            if not condition(job):
                return False
        return True

    return conditions[0] if len(conditions) == 1 else holds


def _resources(table: Table, key: str, vocabulary: Vocabulary, among: _Among = any) -> Condition:
    requests = table.table(key)
    tests = [_resource(requests, name, vocabulary, among) for name in requests]
    if not tests:
        table.fail(key, 'names no resource. Write it like { gpu = true, h_vmem = "> 64G" }.')
    return _all_of(tests)


def _resource(requests: Table, key: str, vocabulary: Vocabulary, among: _Among) -> Condition:
    name = vocabulary.resource(requests, key, key)

    def is_asked_for(job: Job) -> bool:
        values = [part[name] for part in hard_lists(job) if name in part.texts()]
        return any(value != 0 for value in values) if values else bool(job.complexes.debited_default(name))

    if isinstance(wanted := requests.values[key], bool):
        return lambda job: is_asked_for(job) == wanted
    compare, expression = _comparison(requests, key, vocabulary.type_of(name), vocabulary)

    def holds_for_text(job: Job) -> bool:
        texts = [str(part[name]) for part in hard_lists(job) if name in part.texts()]
        return bool(texts) and among(fnmatchcase(text, expression.text) == (compare is operator.eq) for text in texts)

    def holds(job: Job) -> bool:
        if not (numbers := debited(job, name)) or (right := expression.number(job, with_defaults=True)) is None:
            return False
        return among([compare(number, right) for number in numbers])

    return holds if expression.terms else holds_for_text


def moment_in(table: Table, key: str) -> float:
    try:
        return datetime.datetime.fromisoformat(str(table.values[key])).timestamp()
    except (ValueError, OverflowError):
        table.fail(key, "expected a date and time, such as 2027-03-01T08:00:00.")


def _clock(compare: _Operator) -> _Parser:
    def parse(table: Table, key: str, _: Vocabulary) -> Condition:
        moment = moment_in(table, key)
        return lambda job: compare(job.surroundings.submitted or time.time(), moment)

    return parse


CONDITIONS: dict[str, _Parser] = {
    "user": _named(lambda job: [job.user]),
    "group": _group,
    "userset": _member_of(lambda job: job.surroundings.cell.usersets_of(job.user, job.group)),
    "department": _member_of(lambda job: job.surroundings.departments_of(job.user, job.group)),
    "project": _named(lambda job: [job.project]),
    "queue": _flag(lambda job: bool(queues_named(job))),  # With names it is a set of places: see parse_scope.
    "pe": _pe,
    "job_name": _named(lambda job: [job.name]),
    **dict.fromkeys(COUNTS, _count),
    "array": _flag(lambda job: job.tasks is not None),
    "interactive": _flag(lambda job: job.is_interactive),
    "resources": _resources,
    "after": _clock(operator.ge),
    "before": _clock(operator.lt),
}
OF_PEOPLE = ("user", "group", "userset", "department")
_OF_SEVERAL = {"pe": _pe, "resources": _resources}


def parse_scope(rule: Table, vocabulary: Vocabulary) -> Scope:
    """Return where a rule applies to a job, by its `when` and `unless`.

    A wildcard or a scoped request leaves several things open. A job is subject to a rule if any of them is meant,
    and is spared only if all are.
    """
    spares = rule.values.get("exempt") is True
    when = _parse_places(rule, "when", vocabulary, all if spares else any) if "when" in rule else None
    unless = _parse_places(rule, "unless", vocabulary, any if spares else all) if "unless" in rule else None
    if when and unless:
        return lambda job: (places := when(job)) and places & ~unless(job)
    return when or ((lambda job: ~unless(job)) if unless else lambda job: EVERYWHERE)


def queues_in(conditions: Table) -> tuple[str, ...]:
    """Return the patterns of a table's `queue` condition."""
    has_names = not isinstance(conditions.values.get("queue", False), bool)
    return conditions.words("queue", at_least_one=True) if has_names else ()


def _parse_places(rule: Table, key: str, vocabulary: Vocabulary, among: _Among) -> Scope:
    """A table, all of which must hold; or a list of tables, one of which must."""
    alternatives = []
    for table in rule.tables(key, CONDITIONS):
        if not table.values:
            rule.fail(key, "is empty. Leave it out, or give it a condition.")
        queues = queues_in(table)
        conditions = [
            _OF_SEVERAL[name](table, name, vocabulary, among) if name in _OF_SEVERAL else parse(table, name, vocabulary)
            for name, parse in ((name, CONDITIONS[name]) for name in table if not (name == "queue" and queues))
        ]
        alternatives.append((_all_of(conditions), queues))

    def places(job: Job) -> Places:
        found = 0
        for holds, queues in alternatives:
            if holds(job):
                if not queues:
                    return EVERYWHERE
                found |= job.queue_map.meant_by(queues)
        return found

    return places
