"""The actions on a job's `-l` requests."""

from __future__ import annotations

from collections.abc import Callable

from sgetools.jsv.job import Job, hard_lists
from sgetools.jsv.outcomes import Reject
from sgetools.jsv.policy.expressions import Action, ActionParser, Expression, Vocabulary, as_text, parse_expression
from sgetools.settings.tables import Table


def _each_resource(act: Callable[[Job, str, Expression], None], *, numbers_only: bool = True) -> ActionParser:
    def parse(rule: Table, key: str, vocabulary: Vocabulary) -> Action:
        table, values = rule.table(key), {}
        for written in table:
            name = vocabulary.resource(table, written, written)
            values[name] = parse_expression(
                table, written, as_text(table, written), vocabulary.type_of(name), vocabulary
            )
            if numbers_only and not values[name].terms:
                table.fail(written, "expected a number, a size or a time.")
        if not values:
            rule.fail(key, 'names no resource. Write it like { h_vmem = "4G" }.')

        def act_on_each(job: Job) -> None:
            for name, expression in values.items():
                act(job, name, expression)

        return act_on_each

    return parse


def _set(job: Job, name: str, expression: Expression) -> None:
    """A calculation that leaves nothing, as five minutes less than one does, sets nothing."""
    value = expression.value(job)
    if isinstance(value, str) or (value is not None and (float(value) > 0 or len(expression.terms) == 1)):
        job.hard[name] = value


def _default(job: Job, name: str, expression: Expression) -> None:
    # Open Cluster Scheduler refuses a resource that is requested both for the whole job and in a scope.
    for requests in hard_lists(job):
        if name in requests.texts():
            return
    _set(job, name, expression)


def _bound(*, upper: bool, refuse: bool) -> ActionParser:
    def act(job: Job, name: str, expression: Expression) -> None:
        if (limit := expression.number(job, with_defaults=True)) is None:
            return
        asked = [(part, number) for part in hard_lists(job) if (number := part.number(name)) is not None]
        if not asked and (default := job.complexes.debited_default(name)):
            asked = [(job.hard, default)]
        for requests, number in asked:
            if number <= limit if upper else number >= limit:  # `nan` is a value to the engine, and fails both.
                continue
            bound = expression.kind(limit)
            if refuse:
                side, way = ("more", "less") if upper else ("less", "more")
                how = f" ({expression.text})" if len(expression.terms) > 1 else ""
                what = f"{name}={requests.amount(name, number)}{', the default,' * (name not in requests)}"
                raise Reject(f"{what} is {side} than allowed. Ask for -l {name}={bound}{how} or {way}.")
            requests[name] = bound

    return _each_resource(act)


def _remove(rule: Table, key: str, vocabulary: Vocabulary) -> Action:
    names = [vocabulary.resource(rule, key, name) for name in rule.words(key, at_least_one=True)]
    return lambda job: [part.pop(name, None) for name in names for part in hard_lists(job)]


def _require(rule: Table, key: str, vocabulary: Vocabulary) -> Action:
    options = {"project": ("-P PROJECT", "P"), "queue": ("-q QUEUE", "q_hard"), "pe": ("-pe NAME SLOTS", "pe_name")}
    examples = {"TIME": "1:00:00", "MEMORY": "4G"}
    words = rule.words(key, at_least_one=True)
    names = [word if word in options else vocabulary.resource(rule, key, word) for word in words]

    def act(job: Job) -> None:
        for name in names:
            if name in options and options[name][1] not in job.parameters:
                raise Reject(f"the job names no {name}. Add {options[name][0]}.")
            if name not in options and name not in job.hard and name not in job.master_hard:
                example = examples.get(vocabulary.type_of(name), "1")
                raise Reject(f"the job does not request {name}. Add it, as in -l {name}={example}.")

    return act


RESOURCE_ACTIONS: dict[str, ActionParser] = {
    "default": _each_resource(_default, numbers_only=False),
    "set": _each_resource(_set, numbers_only=False),
    "min": _bound(upper=False, refuse=True),
    "max": _bound(upper=True, refuse=True),
    "raise_to": _bound(upper=False, refuse=False),
    "cap": _bound(upper=True, refuse=False),
    "remove": _remove,
    "require": _require,
}
