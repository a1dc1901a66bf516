"""`sgetools why`."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Sequence

import click

from sgetools.cli.common import accounting_option, json_option, open_sources, print_json
from sgetools.cli.terminal import coloured, print_field, styled
from sgetools.diagnosis.record import Record
from sgetools.errors import SgetoolsError
from sgetools.gridengine.ranges import format_ranges
from sgetools.gridengine.values import format_bytes, format_duration
from sgetools.text import printable
from sgetools.views.columns import format_time
from sgetools.views.job_reference import parse_reference
from sgetools.views.outcomes import label_of
from sgetools.views.story import Story
from sgetools.views.why import explain, group_by_outcome

_MOST_TASKS_IN_FULL = 3
_MOST_RANGE_TEXT = 400
_PEAKS = {"peak_vmem": "peak virtual memory", "peak_rss": "peak resident memory"}


@click.command("why")
@click.argument("job", metavar="JOB[.TASK]")
@click.option("--path", "paths", is_flag=True, help="Print only where its abort-reason files are.")
@json_option
@accounting_option
def command(job: str, paths: bool, as_json: bool, accounting: Sequence[str]) -> None:
    """Say why a job ended, or why it has not. JOB may also be an output file's name, such as run.sh.o4711."""
    reference = parse_reference(job)
    with open_sources(accounting) as sources:
        answers = explain(Story(sources, reference.job_id), reference.task_id)
        if paths:
            files = [answer["path"] for answer in answers if "path" in answer]
            if not files:
                raise SgetoolsError(f"job {reference} has no abort-reason file. `sgetools why {reference}` says more.")
            click.echo(json.dumps(files) if as_json else "\n".join(files))
        elif as_json:
            print_json(answers)
        else:
            print_answers(answers)


def print_answers(answers: Sequence[Record]) -> None:
    tasks: dict[int, list[Record]] = defaultdict(list)
    for answer in answers:
        tasks[answer.get("task_id", 0)].append(answer)
    if len(tasks) > _MOST_TASKS_IN_FULL:
        _print_groups(tasks)
        return
    for at, answer in enumerate(answers):
        attempts = tasks[answer.get("task_id", 0)]
        number = next(number for number, attempt in enumerate(attempts, 1) if attempt is answer)
        which = f", attempt {number} of {len(attempts)}" if len(attempts) > 1 else ""
        task = f".{answer['task_id']}" if "task_id" in answer else ""
        click.echo("\n" * bool(at) + _headline(f"Job {answer['job_id']}{task}{_name(answer)}{which}", answer))
        _print_body(answer)


def _print_groups(tasks: dict[int, list[Record]]) -> None:
    first = next(iter(tasks.values()))[0]
    click.echo(styled(f"Job {first['job_id']}{_name(first)}: {len(tasks)} tasks", bold=True))
    for group in group_by_outcome(attempts[-1] for attempts in tasks.values()):
        click.echo("\n" + _headline(f"{len(group)} task{'s' * (len(group) > 1)}", group[0]))
        ranges = format_ranges(answer["task_id"] for answer in group)
        shown = ranges if len(ranges) <= _MOST_RANGE_TEXT else ranges[:_MOST_RANGE_TEXT].rpartition(",")[0] + ",..."
        print_field("tasks", shown)
        if group[0]["reason"] != "completed":
            _print_body(group[0], f"task {group[0]['task_id']}")
    earlier = Counter(label_of(attempt) for attempts in tasks.values() for attempt in attempts[:-1])
    if earlier:
        click.echo("\nEarlier attempts: " + ", ".join(f"{count} {label}" for label, count in earlier.most_common()))


def _name(answer: Record) -> str:
    return f" ({printable(answer['job_name'])})" if "job_name" in answer else ""


def _headline(subject: str, answer: Record) -> str:
    doubt = " (inferred)" if answer.get("confidence") == "inferred" else ""
    return f"{styled(subject + ':', bold=True)} {coloured(label_of(answer), answer['reason'])}{doubt}"


def _print_body(answer: Record, label: str = "what") -> None:
    use = [f"CPU {format_duration(answer['cpu'])}"] if answer.get("cpu", 0) >= 1 else []
    use += [f"{what} {format_bytes(answer[key])}" for key, what in _PEAKS.items() if key in answer]
    use += [f"most of it in {answer['largest_process']}"] if "largest_process" in answer else []
    place = "@".join(answer[key] for key in ("queue", "host") if key in answer)
    ended = f"ended {format_time(answer['end_time'])}" if "end_time" in answer else ""
    fields = {
        label: answer.get("message"),
        "error": answer.get("error"),
        "advice": answer.get("advice"),
        "to clear": answer.get("fix"),
        "where": ", ".join(filter(None, (place, ended))),
        "used": ", ".join(use),
        "evidence": answer.get("evidence"),
    }
    for name, text in fields.items():
        if text:
            print_field(name, text)
