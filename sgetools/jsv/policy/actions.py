"""What a rule can do. To add an action, write its parser and list it in ACTIONS.

A refusal says what was asked and what to ask instead. The rule's name is added to it later.
"""

from __future__ import annotations

from collections.abc import Callable

from sgetools.grants.requests import RESERVED
from sgetools.jsv.amounts import Amount
from sgetools.jsv.job import Job, hard_lists
from sgetools.jsv.outcomes import Reject, RejectForNow
from sgetools.jsv.policy.conditions import matcher
from sgetools.jsv.policy.expressions import Expression, Vocabulary, as_text, parse_expression
from sgetools.jsv.protocol import Unsendable, environment_line
from sgetools.settings.tables import Table

Action = Callable[[Job], object]
_Parser = Callable[[Table, str, Vocabulary], Action]


class Exempt(Exception):
    """No later rule applies to this job."""


def _each_resource(act: Callable[[Job, str, Expression], None], *, numbers_only: bool = True) -> _Parser:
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


def _bound(*, upper: bool, refuse: bool) -> _Parser:
    def act(job: Job, name: str, expression: Expression) -> None:
        limit = expression.number(job)
        for requests in hard_lists(job):
            number = requests.number(name)
            # `nan` is a value to the engine, and must fail either test.
            if limit is None or number is None or (number <= limit if upper else number >= limit):
                continue
            asked, bound = requests.amount(name), expression.kind(limit)
            if refuse:
                side, way = ("more", "less") if upper else ("less", "more")
                how = f" ({expression.text})" if len(expression.terms) > 1 else ""
                raise Reject(f"{name}={asked} is {side} than allowed. Ask for -l {name}={bound}{how} or {way}.")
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


def _list_parameter(parameter: str, *, only_if_absent: bool = False, single: bool = False) -> _Parser:
    def parse(rule: Table, key: str, _: Vocabulary) -> Action:
        words = rule.words(key, at_least_one=True)
        if single and len(words) > 1:
            rule.fail(key, "takes one name.")

        def act(job: Job) -> None:
            if not (only_if_absent and parameter in job.parameters):
                job.parameters[parameter] = ",".join(words)

        return act

    return parse


def _allowed(what: str, option: str, asked_of: Callable[[Job], list[str]]) -> _Parser:
    def parse(rule: Table, key: str, _: Vocabulary) -> Action:
        fits = matcher(allowed := rule.words(key, at_least_one=True))

        def act(job: Job) -> None:
            for asked in asked_of(job):
                if asked and not (fits(asked) or fits(asked.partition("@")[0])):
                    raise Reject(
                        f"{what} {asked} is not allowed for this job. Use {option} with: {', '.join(allowed)}."
                    )

        return act

    return parse


def _pe(rule: Table, key: str, vocabulary: Vocabulary) -> Action:
    rename = _list_parameter("pe_name", single=True)(rule, key, vocabulary)
    return lambda job: job.pe and rename(job)


def _max_slots(rule: Table, key: str, _: Vocabulary) -> Action:
    most = rule.whole_number(key, None, 1, 9999999)

    def act(job: Job) -> None:
        if (pe := job.pe) and pe.min > most:
            raise Reject(f"{pe.min} slots are more than allowed. Ask for -pe {pe.name} {most} or fewer.")
        if pe and pe.max > most:
            job.pe = pe._replace(max=most)

    return act


def _slots_multiple_of(rule: Table, key: str, _: Vocabulary) -> Action:
    step = rule.whole_number(key, None, 1, 9999999)

    def act(job: Job) -> None:
        if (pe := job.pe) and (pe.min % step or pe.max != pe.min):
            asked, instead = f"{pe.min}-{pe.max}" if pe.max != pe.min else pe.min, -(-pe.min // step) * step
            raise Reject(f"{asked} slots are not one multiple of {step}. Ask for -pe {pe.name} {instead}.")

    return act


def _bind_cores(rule: Table, key: str, vocabulary: Vocabulary) -> Action:
    expression = parse_expression(rule, key, as_text(rule, key), "INT", vocabulary)
    if not expression.terms:
        rule.fail(key, 'expected a number of cores, such as 1 or "slots".')

    def act(job: Job) -> None:
        cores = expression.value(job)
        if isinstance(cores, Amount) and 1 <= cores < 10000 and not job.is_bound:
            job.bind(int(cores))

    return act


def _reserve(rule: Table, key: str, _: Vocabulary) -> Action:
    wanted = rule.flag(key, True)
    return lambda job: job.parameters.update(R="y" if wanted else "n") if job.reserve != wanted else None


def _set_variables(rule: Table, key: str, _: Vocabulary) -> Action:
    table = rule.table(key)
    values = {name: str(value) if type(value := table.values[name]) is int else table.text(name) for name in table}
    for name, value in values.items():
        _check_variable(table, name, name, value)

    def act(job: Job) -> None:
        for name, value in values.items():
            job.env.changes[name] = value.replace("{slots}", str(job.slots))

    return act


def _remove_variables(rule: Table, key: str, _: Vocabulary) -> Action:
    names = rule.words(key, at_least_one=True)
    for name in names:
        _check_variable(rule, key, name, None)
    return lambda job: job.env.changes.update(dict.fromkeys(names))


def _check_variable(table: Table, key: str, name: str, value: str | None) -> None:
    try:
        environment_line(name, value)
    except Unsendable as error:
        table.fail(key, f"{error}.")
    if name.startswith(RESERVED):
        table.fail(key, f"{name} is set by sgetools.")


def _refusal(kind: type[Reject]) -> _Parser:
    def parse(rule: Table, key: str, _: Vocabulary) -> Action:
        message = rule.text(key)

        def act(job: Job) -> None:
            raise kind(message)

        return act

    return parse


def _exempt(rule: Table, key: str, _: Vocabulary) -> Action:
    wanted = rule.flag(key, True)

    def act(job: Job) -> None:
        if wanted:
            raise Exempt

    return act


ACTIONS: dict[str, _Parser] = {
    "default": _each_resource(_default, numbers_only=False),
    "set": _each_resource(_set, numbers_only=False),
    "min": _bound(upper=False, refuse=True),
    "max": _bound(upper=True, refuse=True),
    "raise_to": _bound(upper=False, refuse=False),
    "cap": _bound(upper=True, refuse=False),
    "remove": _remove,
    "require": _require,
    "queues": _list_parameter("q_hard"),
    "default_queues": _list_parameter("q_hard", only_if_absent=True),
    "allowed_queues": _allowed("queue", "-q", lambda job: [*job.queues, *job.master_queues]),
    "default_project": _list_parameter("P", only_if_absent=True, single=True),
    "pe": _pe,
    "allowed_pes": _allowed("the parallel environment", "-pe", lambda job: [job.parameters.get("pe_name", "")]),
    "max_slots": _max_slots,
    "slots_multiple_of": _slots_multiple_of,
    "bind_cores": _bind_cores,
    "reserve": _reserve,
    "set_variables": _set_variables,
    "remove_variables": _remove_variables,
    "refuse": _refusal(Reject),
    "refuse_for_now": _refusal(RejectForNow),
    "exempt": _exempt,
}
