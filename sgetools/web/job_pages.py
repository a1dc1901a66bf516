"""The pages on one job and on its tasks."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import cycle
from typing import NamedTuple

from flask import Response, request

from sgetools.errors import SgetoolsError
from sgetools.gridengine.ranges import format_ranges, parse_ranges
from sgetools.history.job import STATES, Job
from sgetools.history.one_job import read_job
from sgetools.history.sources import Sources
from sgetools.views.columns import JOB_COLUMNS, TASK_COLUMNS, USUAL_TASK_COLUMNS
from sgetools.views.job.overview import describe_job
from sgetools.views.job_reference import parse_reference
from sgetools.views.outcomes import group_by_outcome, urgency_of
from sgetools.views.rows import Row
from sgetools.views.tasks import TaskFilter, list_tasks
from sgetools.views.why import Answer, explain
from sgetools.web import charts
from sgetools.web.listing import page_of, with_the_reason_named
from sgetools.web.showing import begin, pages, show, wants_json

_TASK_COLUMNS = with_the_reason_named(TASK_COLUMNS)
_TASK_KEYS = tuple(dict.fromkeys(["task_id", "diagnosis", *USUAL_TASK_COLUMNS]))
_FAILURE_COLOURS, _MOST_PLOTS, _LONGEST_SELECTION = 6, 8, 200
# The epilog's last words, and accounting, come after the end.
_FOLLOWED_AFTER_ITS_END = 90


class _Card(NamedTuple):
    """One outcome of a job's tasks."""

    name: str
    answers: Sequence[Answer]
    tone: str
    """The class that colours it and its squares."""
    rerun: str
    """The command that mends just these tasks, if one would."""


@pages.get("/job/<job>")
def job(job: str) -> Response:
    reference = parse_reference(job)
    round_, sources = begin(reference.job_id)
    view = describe_job(sources, history := read_job(sources, *reference))
    if wants_json():
        return show("job.html", view.as_json(), round_, sources)
    cards, by_host = _cards(history, view.answers), view.parts.get("memory_by_host", [])
    is_whole_array = history.is_array and not history.only_task
    fullest = sorted(by_host, key=lambda each: -max(sample[1] for sample in each["samples"]))[:_MOST_PLOTS]
    return show(
        "job.html",
        view.parts,
        round_,
        sources,
        cards=cards,
        is_whole_array=is_whole_array,
        squares=charts.task_map([_numbers(card.answers) for card in cards]) if is_whole_array else [],
        attempts=[] if is_whole_array else view.answers,
        plots=[
            each | charts.memory_chart(each["samples"], each["limit"]) | {"most": each["limit"]} for each in fullest
        ],
        columns=JOB_COLUMNS,
        follows=_may_change(history, round_.qmaster.asked_at),
    )


def _numbers(answers: Sequence[Answer]) -> list[int]:
    return [answer.record.task.number for answer in answers]


def _cards(history: Job, answers: Sequence[Answer]) -> list[_Card]:
    cards, colours = [], cycle(range(_FAILURE_COLOURS))
    for name, own in group_by_outcome(answers).items():
        tone = urgency_of(own[0])
        if tone == "failed":
            tone += f" kind{next(colours)}"
        tasks = format_ranges(_numbers(own)) if history.is_array and own[0].can_be_rerun else ""
        selection = f"{history.job_id}.{tasks}" if 0 < len(tasks) <= _LONGEST_SELECTION else str(history.job_id)
        cards.append(_Card(name, own, tone, f"sgetools rerun {selection}" * own[0].can_be_rerun))
    return cards


def _may_change(history: Job, now: float) -> bool:
    is_open = bool(history.listed) or "unknown" in history.count_states()
    return is_open or now - history.last_end < _FOLLOWED_AFTER_ITS_END


@pages.get("/job/<job>/tasks")
def tasks(job: str) -> Response:
    job_id, task = parse_reference(job)
    round_, sources = begin(job_id)
    history, numbers, mistake = read_job(sources, job_id), request.args.get("tasks", str(task or "")).strip(), ""
    try:
        rows = _chosen_tasks(history, sources, numbers)
    except SgetoolsError as error:
        rows, mistake = [], str(error)
    return show(
        "tasks.html",
        {"job_id": job_id, "tasks": page_of("tasks", rows, request.args, "task_id", _TASK_COLUMNS)},
        round_,
        sources,
        mistake=mistake,
        numbers=numbers,
        task=task,
        total=sum(history.count_states().values()),
        keys=_TASK_KEYS,
        columns=_TASK_COLUMNS,
        states=STATES,
        follows=not mistake and _may_change(history, round_.qmaster.asked_at),
    )


def _chosen_tasks(history: Job, sources: Sources, numbers: str) -> list[Row]:
    states, reasons = (request.args.get(key, "").replace(",", " ").split() for key in ("state", "reason"))
    rows = list_tasks(history, TaskFilter(parse_ranges(numbers) if numbers else (), states=states, reasons=reasons))
    if not (outcome := request.args.get("outcome")):
        return rows
    alike = set(_numbers(group_by_outcome(explain(history, sources)).get(outcome, [])))
    return [row for row in rows if row["task_id"] in alike]
