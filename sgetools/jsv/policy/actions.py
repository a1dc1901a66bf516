"""What a rule can do. To add an action, write its parser and list it in the table at the end of its file.

A refusal says what was asked and what to ask instead. The rule's name is added to it later.
"""

from __future__ import annotations

from sgetools.grants.requests import RESERVED
from sgetools.jsv.amounts import Amount
from sgetools.jsv.job import Job
from sgetools.jsv.outcomes import Reject, RejectForNow
from sgetools.jsv.policy.expressions import Action, ActionParser, Vocabulary, as_text, parse_count
from sgetools.jsv.policy.place_actions import PLACE_ACTIONS
from sgetools.jsv.policy.placeholders import filled
from sgetools.jsv.policy.resource_actions import RESOURCE_ACTIONS
from sgetools.jsv.protocol import Unsendable, environment_line
from sgetools.settings.tables import Table


class Exempt(Exception):
    """No later rule applies to this job."""


def _max_concurrent_tasks(rule: Table, key: str, _: Vocabulary) -> Action:
    most = rule.whole_number(key, None, 1, 9999999)

    def act(job: Job) -> None:
        if len(job.tasks or ()) > most and not 0 < job.task_concurrency <= most:
            job.task_concurrency = most

    return act


def _bind_cores(rule: Table, key: str, vocabulary: Vocabulary) -> Action:
    expression = parse_count(rule, key, as_text(rule, key), vocabulary)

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
            job.env.changes[name] = filled(value, job)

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


def _refusal(kind: type[Reject]) -> ActionParser:
    def parse(rule: Table, key: str, _: Vocabulary) -> Action:
        message = rule.text(key)

        def act(job: Job) -> None:
            raise kind(filled(message, job))

        return act

    return parse


def _exempt(rule: Table, key: str, _: Vocabulary) -> Action:
    wanted = rule.flag(key, True)

    def act(job: Job) -> None:
        if wanted:
            raise Exempt

    return act


ACTIONS: dict[str, ActionParser] = {
    **RESOURCE_ACTIONS,
    **PLACE_ACTIONS,
    "max_concurrent_tasks": _max_concurrent_tasks,
    "bind_cores": _bind_cores,
    "reserve": _reserve,
    "set_variables": _set_variables,
    "remove_variables": _remove_variables,
    "refuse": _refusal(Reject),
    "refuse_for_now": _refusal(RejectForNow),
    "exempt": _exempt,
}
CONVENIENCES = (
    "default_queues", "default_project", "default_pe", "bind_cores", "reserve", "set_variables", "remove_variables",
)  # fmt: skip
"""The actions that forbid nothing."""
