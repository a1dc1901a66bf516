"""The actions on a job's queues, project and parallel environment."""

from __future__ import annotations

from sgetools.jsv.job import Job, ParallelRequest
from sgetools.jsv.outcomes import Reject
from sgetools.jsv.policy.conditions import matcher
from sgetools.jsv.policy.expressions import Action, ActionParser, Vocabulary, as_text, parse_count
from sgetools.jsv.policy.landing import lacking_list, landing_of, queues_named
from sgetools.jsv.policy.placeholders import filled
from sgetools.settings.tables import Table


def _one_name(rule: Table, key: str) -> str:
    name, *others = rule.words(key, at_least_one=True)
    if others:
        rule.fail(key, "takes one name.")
    return name


def _queues(rule: Table, key: str, _: Vocabulary) -> Action:
    words = rule.words(key, at_least_one=True)

    def act(job: Job) -> None:
        chosen = job.queue_map.asked_by(words)
        job.queues, job.barred = (), job.barred & ~chosen
        for name, asked in (("masterq", job.master_queues), ("slave_q_hard", job.slave_queues)):
            if job.queue_map.asked_by(asked) & ~chosen:  # It would lead out of these queues.
                del job.parameters[name]
        _name_queues(job, words)

    return act


def _default_queues(rule: Table, key: str, _: Vocabulary) -> Action:
    words = rule.words(key, at_least_one=True)
    return lambda job: None if "qname" in job.hard else _name_queues(job, words)


def _name_queues(job: Job, words: tuple[str, ...]) -> None:
    if parameter := lacking_list(job):
        job.parameters[parameter] = ",".join(words)


def _allowed_queues(rule: Table, key: str, _: Vocabulary) -> Action:
    words = rule.words(key, at_least_one=True)

    def act(job: Job) -> None:
        allowed, landing = job.queue_map.meant_by(words), landing_of(job)
        outside = [each for each in queues_named(job) if not job.queue_map.asked_by((each,)) & allowed]
        if outside or not landing & allowed:
            asked = (outside or job.queue_map.names_of(landing))[0]
            raise Reject(f"queue {asked} is not allowed for this job. Use -q with: {', '.join(words)}.")
        job.barred |= landing & ~allowed

    return act


def _project(*, only_if_absent: bool) -> ActionParser:
    def parse(rule: Table, key: str, _: Vocabulary) -> Action:
        name = _one_name(rule, key)
        return lambda job: (only_if_absent and job.project) or job.parameters.update(P=filled(name, job))

    return parse


def _allowed_projects(rule: Table, key: str, _: Vocabulary) -> Action:
    words = rule.words(key, at_least_one=True)

    def act(job: Job) -> None:
        if job.project and not matcher(allowed := [filled(word, job) for word in words])(job.project):
            raise Reject(f"project {job.project} is not allowed for this job. Use -P with: {', '.join(allowed)}.")

    return act


def _pe(rule: Table, key: str, _: Vocabulary) -> Action:
    name = _one_name(rule, key)
    return lambda job: job.pe and job.parameters.update(pe_name=name)


def _default_pe(rule: Table, key: str, _: Vocabulary) -> Action:
    request = ParallelRequest(_one_name(rule, key), 1, 1)

    def act(job: Job) -> None:
        job.pe = job.pe or request

    return act


def _remove_pe(rule: Table, key: str, _: Vocabulary) -> Action:
    wanted = rule.flag(key, True)

    def act(job: Job) -> None:
        if wanted and job.pe:
            for name in ("pe_name", "pe_min", "pe_max", "masterq", "master_l_hard", "slave_l_hard", "slave_q_hard"):
                job.parameters.assign(name, None)

    return act


def _allowed_pes(rule: Table, key: str, _: Vocabulary) -> Action:
    fits = matcher(words := rule.words(key, at_least_one=True))

    def act(job: Job) -> None:
        asked = job.parameters.text("pe_name")
        if asked and not all(map(fits, job.surroundings.cell.environments_for(asked, ()))):
            raise Reject(
                f"the parallel environment {asked} is not allowed for this job. Use -pe with: {', '.join(words)}."
            )

    return act


def _set_slots(rule: Table, key: str, vocabulary: Vocabulary) -> Action:
    expression = parse_count(rule, key, as_text(rule, key), vocabulary)

    def act(job: Job) -> None:
        if (pe := job.pe) and 1 <= (slots := expression.number(job) or 0) < 9999999:
            job.pe = pe._replace(min=int(slots), max=int(slots))

    return act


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


PLACE_ACTIONS: dict[str, ActionParser] = {
    "queues": _queues,
    "default_queues": _default_queues,
    "allowed_queues": _allowed_queues,
    "project": _project(only_if_absent=False),
    "default_project": _project(only_if_absent=True),
    "allowed_projects": _allowed_projects,
    "pe": _pe,
    "default_pe": _default_pe,
    "remove_pe": _remove_pe,
    "allowed_pes": _allowed_pes,
    "set_slots": _set_slots,
    "max_slots": _max_slots,
    "slots_multiple_of": _slots_multiple_of,
}
