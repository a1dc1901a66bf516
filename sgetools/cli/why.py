"""`sgetools why`."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Sequence

import click

from sgetools.cli.common import accounting_option, json_option, open_sources, print_json
from sgetools.cli.terminal import coloured, print_field, styled
from sgetools.diagnosis.verdict import INFERRED
from sgetools.errors import SgetoolsError
from sgetools.gridengine.ranges import format_ranges
from sgetools.gridengine.values import format_bytes, format_duration
from sgetools.history.one_job import read_job
from sgetools.system.text import printable
from sgetools.views.columns import format_time
from sgetools.views.job_reference import parse_reference
from sgetools.views.why import Answer, explain, group_by_outcome

_MOST_TASKS_IN_FULL = 3
_MOST_RANGE_TEXT = 400


@click.command("why")
@click.argument("job", metavar="JOB[.TASK]")
@click.option("--path", "paths", is_flag=True, help="Print only where its abort-reason files are.")
@json_option
@accounting_option
def command(job: str, paths: bool, as_json: bool, accounting: Sequence[str]) -> None:
    """Say why a job ended, or why it has not. JOB may also be an output file's name, such as run.sh.o4711."""
    reference = parse_reference(job)
    with open_sources(accounting) as sources:
        answers = explain(read_job(sources, *reference), sources)
        if paths:
            files = [answer.path for answer in answers if answer.path]
            if not files:
                raise SgetoolsError(f"job {reference} has no abort-reason file. `sgetools why {reference}` says more.")
            click.echo(json.dumps(files) if as_json else "\n".join(files))
        elif as_json:
            print_json([answer.as_json() for answer in answers])
        else:
            print_answers(answers)


def print_answers(answers: Sequence[Answer]) -> None:
    tasks: dict[int | None, list[Answer]] = defaultdict(list)
    for answer in answers:
        tasks[answer.record.task_id].append(answer)
    if len(tasks) > _MOST_TASKS_IN_FULL:
        _print_groups(list(tasks.values()))
        return
    for at, attempts in enumerate(tasks.values()):
        for number, answer in enumerate(attempts, 1):
            which = f", attempt {number} of {len(attempts)}" if len(attempts) > 1 else ""
            job = answer.record.task.as_typed(bool(answer.record.task_id))
            click.echo("\n" * bool(at or number > 1) + _headline(f"Job {job}{_name(answer)}{which}", answer))
            _print_body(answer)


def _print_groups(tasks: Sequence[Sequence[Answer]]) -> None:
    first = tasks[0][0]
    click.echo(styled(f"Job {first.record.job_id}{_name(first)}: {len(tasks)} tasks", bold=True))
    for group in group_by_outcome(attempts[-1] for attempts in tasks):
        click.echo("\n" + _headline(f"{len(group)} task{'s' * (len(group) > 1)}", group[0]))
        ranges = format_ranges(answer.record.task.number for answer in group)
        shown = ranges if len(ranges) <= _MOST_RANGE_TEXT else ranges[:_MOST_RANGE_TEXT].rpartition(",")[0] + ",..."
        print_field("tasks", shown)
        if group[0].record.reason != "completed" or group[0].record.verdict.warning:
            _print_body(group[0], f"task {group[0].record.task_id}")
    earlier = Counter(attempt.label for attempts in tasks for attempt in attempts[:-1])
    if earlier:
        click.echo("\nEarlier attempts: " + ", ".join(f"{count} {label}" for label, count in earlier.most_common()))


def _name(answer: Answer) -> str:
    return f" ({printable(answer.record.job_name)})" if answer.record.job_name else ""


def _headline(subject: str, answer: Answer) -> str:
    doubt = " (inferred)" if answer.record.verdict.confidence == INFERRED else ""
    return f"{styled(subject + ':', bold=True)} {coloured(answer.label, answer.record.reason)}{doubt}"


def _print_body(answer: Answer, label: str = "what") -> None:
    record = answer.record
    use = (
        f"CPU {format_duration(record.cpu)}" if record.cpu and record.cpu >= 1 else "",
        f"peak virtual memory {format_bytes(record.peak_vmem)}" if record.peak_vmem else "",
        f"peak resident memory {format_bytes(record.peak_rss)}" if record.peak_rss else "",
        f"most of it in {record.largest_process}" if record.largest_process else "",
    )
    place = "@".join(filter(None, (record.queue, record.host)))
    ended = f"ended {format_time(record.end_time)}" if record.end_time else ""
    fields = {
        label: record.verdict.message,
        "warning": record.verdict.warning,
        "error": "" if record.verdict.cause else answer.error,
        "advice": answer.remedy.advice,
        "to clear": answer.fix,
        "where": ", ".join(filter(None, (place, ended))),
        "used": ", ".join(filter(None, use)),
        "evidence": record.verdict.evidence,
    }
    for name, text in fields.items():
        if text:
            print_field(name, text)
    for at, line in enumerate(answer.remedy.lines):
        print_field("" if at else "output", line)
