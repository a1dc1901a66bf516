"""`sgetools why`."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Sequence

import click

from sgetools.cli.common import accounting_option, json_option, open_sources, print_json
from sgetools.cli.terminal import coloured, print_field, shortened_ranges, styled
from sgetools.diagnosis.verdict import INFERRED
from sgetools.errors import SgetoolsError
from sgetools.gridengine.values import format_bytes, format_duration
from sgetools.history.one_job import UnknownJob
from sgetools.system.text import printable
from sgetools.views.columns import format_time
from sgetools.views.job_reference import parse_reference
from sgetools.views.outcomes import group_by_outcome
from sgetools.views.several_jobs import RECENT_DAYS, explain_each, read_jobs, recent_failures
from sgetools.views.why import Answer

_MOST_TASKS_IN_FULL = 3


@click.command("why")
@click.argument("jobs", metavar="[JOB[.TASK]]...", nargs=-1)
@click.option("--path", "paths", is_flag=True, help="Print only where their abort-reason files are.")
@json_option
@accounting_option
def command(jobs: Sequence[str], paths: bool, as_json: bool, accounting: Sequence[str]) -> None:
    """Say why jobs ended, or why they have not. With no JOB, explain your recent failures.

    JOB may also be an output file's name, such as run.sh.o4711.
    """
    references = list(map(parse_reference, jobs))
    with open_sources(accounting) as sources:
        found = list(read_jobs(sources, references) if references else recent_failures(sources))
        explained = explain_each(sources, [job for job in found if not isinstance(job, UnknownJob)])
        if not found:
            click.echo(f"No job of yours has failed in the last {RECENT_DAYS} days.", err=as_json or paths)
        if explained or not found:
            _print(explained, " ".join(map(str, references)), paths, as_json)
        if unknown := [str(error) for error in found if isinstance(error, UnknownJob)]:
            sources.problems += unknown[:-1]
            raise UnknownJob(unknown[-1])


def _print(explained: Sequence[Sequence[Answer]], named: str, paths: bool, as_json: bool) -> None:
    if paths:
        files = [answer.path for answers in explained for answer in answers if answer.path]
        if named and not files:
            raise SgetoolsError(f"job {named} has no abort-reason file. `sgetools why {named}` says more.")
        click.echo(json.dumps(files) if as_json else "\n".join(files))
    elif as_json:
        print_json([answer.as_json() for answers in explained for answer in answers])
    else:
        for at, answers in enumerate(explained):
            click.echo("\n" * bool(at), nl=False)
            print_answers(answers)


def print_answers(answers: Sequence[Answer], *, is_brief: bool = False) -> None:
    """Print one job's answers. With `is_brief`, a plain success is one line."""
    tasks: dict[int | None, list[Answer]] = defaultdict(list)
    for answer in answers:
        tasks[answer.record.task_id].append(answer)
    if is_brief and tasks and all(own[-1].label == "completed" for own in tasks.values()):
        count = f", {len(tasks)} task{'s' * (len(tasks) > 1)}" * (None not in tasks)
        click.echo(_headline(f"Job {answers[-1].record.job_id}{_name(answers[-1])}{count}", answers[-1]))
    elif len(tasks) > _MOST_TASKS_IN_FULL:
        _print_groups(list(tasks.values()))
    else:
        _print_each(list(tasks.values()))


def _print_each(tasks: Sequence[Sequence[Answer]]) -> None:
    for at, attempts in enumerate(tasks):
        for number, answer in enumerate(attempts, 1):
            which = f", attempt {number} of {len(attempts)}" if len(attempts) > 1 else ""
            job = answer.record.task.as_typed(bool(answer.record.task_id))
            click.echo("\n" * bool(at or number > 1) + _headline(f"Job {job}{_name(answer)}{which}", answer))
            _print_body(answer)
            if answer.rerun_of:
                print_field("rerun of", f"job {answer.rerun_of}")


def _print_groups(tasks: Sequence[Sequence[Answer]]) -> None:
    first = tasks[0][0]
    click.echo(styled(f"Job {first.record.job_id}{_name(first)}: {len(tasks)} tasks", bold=True))
    if first.rerun_of:
        print_field("rerun of", f"job {first.rerun_of}")
    for group in group_by_outcome(attempts[-1] for attempts in tasks).values():
        click.echo("\n" + _headline(f"{len(group)} task{'s' * (len(group) > 1)}", group[0]))
        print_field("tasks", shortened_ranges(answer.record.task.number for answer in group))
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
        "to rerun": answer.can_be_rerun and f"sgetools rerun {record.job_id}",
        "rerun as": answer.rerun_as and f"job {answer.rerun_as}",
        "where": ", ".join(filter(None, (place, ended))),
        "used": ", ".join(filter(None, use)),
        "evidence": record.verdict.evidence,
    }
    for name, text in fields.items():
        if text:
            print_field(name, text)
    for at, line in enumerate(answer.remedy.lines):
        print_field("" if at else "output", line)
