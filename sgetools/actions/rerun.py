"""Carrying out a rerun, as the caller and through qsub.

qsub takes one range of tasks. So scattered tasks are submitted with the whole of their old range and held, the others
are deleted, and then they are released. Each thereby has its old number, first, last and step.
"""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import tempfile
import time
from collections.abc import Iterator, Sequence

from sgetools.actions import throttle
from sgetools.actions.qsub_command import concurrency_of, qsub_environment, qsub_options
from sgetools.actions.rerun_plan import Plan
from sgetools.errors import SgetoolsError
from sgetools.gridengine.alterations import parse_switches
from sgetools.gridengine.attributes import is_none
from sgetools.gridengine.cell import Cell, CommandFailed
from sgetools.gridengine.ranges import format_ranges, ranges_for_qsub
from sgetools.gridengine.xml import number
from sgetools.history.sources import Sources
from sgetools.records.reruns import Rerun
from sgetools.system.locks import locked
from sgetools.system.text import encode

_PATIENCE = 300
_LOCKS, _RANGES_AT_ONCE = 16, 1000
_NEW_JOB, _KEPT_COPY = "NEW_JOB", "KEPT_COPY"


@contextlib.contextmanager
def one_rerun_at_a_time(sources: Sources, job_id: int) -> Iterator[None]:
    """Choose and submit inside this block, so that two commands cannot both take a task."""
    directory = sources.own_state.reruns
    with contextlib.ExitStack() as stack:
        try:
            os.makedirs(directory, exist_ok=True)
            stack.enter_context(locked(f"{directory}/.lock{job_id % _LOCKS}"))
        except OSError as error:
            raise SgetoolsError(
                f"reruns are noted in {directory}, which cannot be written: {error.strerror}."
            ) from None
        yield


def commands_of(plan: Plan) -> list[str]:
    """Return what a rerun does, as lines for a shell."""
    script = f"{_KEPT_COPY}/{os.path.basename(plan.job.command)}" if plan.needs_a_copy else plan.job.command
    left_out = _left_out(plan)
    lines = [["cd", plan.directory], ["qsub", *_qsub_arguments(plan, ["-h"] * bool(left_out), script)]]
    if left_out:
        lines += [["qdel", *_named(_NEW_JOB, left_out)], *[["qrls", _NEW_JOB]] * ("-h" not in plan.options)]
    if (in_error := _in_error(plan)) and not _has_successors(plan):
        lines.append(["qdel", *in_error])
    return list(map(shlex.join, lines))


def submit(sources: Sources, plan: Plan) -> Rerun:
    """Submit the rerun and note it, or else leave nothing in the queue. What goes wrong after that joins the notes."""
    cell, left_out, at_once = _cell(sources), _left_out(plan), _at_once(sources, plan)
    numbers = [task.key.number for task in plan.tasks]
    with contextlib.ExitStack() as cleanup, contextlib.ExitStack() as undo:
        script = plan.job.command
        if plan.needs_a_copy:
            script = f"{cleanup.enter_context(tempfile.TemporaryDirectory())}/{os.path.basename(script)}"
            with open(script, "wb") as file:
                file.write(encode(plan.job.script))
        hold = ["-h"] * bool(left_out)
        if left_out and not _allows_qrls(sources):  # Then it waits for a held twin, which never runs.
            twin = _qsub(cell, plan, ["-h", "-m", "n"], script, is_array=False)
            cleanup.callback(cell.run, "qdel", str(twin), check=False)
            hold = ["-hold_jid", str(twin)]
        job_id = _qsub(cell, plan, hold, script)
        undo.callback(cell.run, "qdel", str(job_id), check=False)
        _delete(cell, _named(job_id, left_out))
        original = plan.job.command * plan.needs_a_copy
        rerun = Rerun(job_id, plan.old.job_id, int(time.time()), format_ranges(numbers), original, at_once)
        sources.own_state.add_rerun(rerun)
        if at_once:
            throttle.begin(sources, job_id, numbers, at_once)
            plan.notes.append(
                f"A process on this host releases {at_once} at a time. If it stops, sgetools wait goes on."
            )
        elif hold == ["-h"] and "-h" not in plan.options:
            cell.run("qrls", str(job_id), timeout=_PATIENCE)
        undo.pop_all()
    _remove_what_is_in_error(cell, plan)
    return rerun


def _at_once(sources: Sources, plan: Plan) -> int:
    """Return how many tasks may run at once, if we must see to that and not the scheduler. Otherwise 0."""
    numbers = [task.key.number for task in plan.tasks]
    if len(ranges_for_qsub(numbers, plan.job.task_range.step)) == 1:
        return 0
    limits = (
        concurrency_of(plan.job, plan.options),
        int(number(sources.qmaster.configuration().get("max_aj_instances"))),
    )
    at_once = min((limit for limit in limits if 0 < limit < len(numbers)), default=0)
    if at_once and ("-h" in plan.options or not _allows_qrls(sources)):
        cause = "with -h" if "-h" in plan.options else "since this site does not allow qrls"
        raise SgetoolsError(
            f"Grid Engine would run more than {at_once} of these scattered tasks at once, and sgetools cannot prevent "
            f"that {cause}. Rerun {at_once} at a time, as JOB.TASKS."
        )
    return at_once


def _qsub(cell: Cell, plan: Plan, more: list[str], script: str, *, is_array: bool = True) -> int:
    arguments, environment = _qsub_arguments(plan, more, script, is_array), qsub_environment(plan.job, os.environ)
    try:
        said = cell.run("qsub", *arguments, timeout=_PATIENCE, environment=environment, cwd=plan.directory)
    except CommandFailed as error:
        raise CommandFailed(f"job {plan.old.job_id} was not rerun: {str(error).rpartition(' failed: ')[2]}") from None
    if not (printed := re.search(r"(?am)^(\d+)(?:\.\S+)?$", said)):
        raise CommandFailed(f"job {plan.old.job_id} was not rerun: qsub said {said.strip()[:300]!r}.")
    return int(printed[1])


def _qsub_arguments(plan: Plan, more: list[str], script: str, is_array: bool = True) -> list[str]:
    job = plan.job
    if not is_array:
        job = job._replace(tasks=[], options={key: values for key, values in job.options.items() if key != "-tc"})
    tasks = ["-t", "{}-{}:{}".format(*job.tasks)] if job.tasks else []
    # The script's own #$ lines are among the job's options already.
    return [*qsub_options(job, plan.options), "-C", "", "-terse", *tasks, *more, script, *job.arguments]


def _left_out(plan: Plan) -> set[int]:
    return set(plan.job.task_range) - {task.key.number for task in plan.tasks}


def _named(job: object, tasks: set[int]) -> list[str]:
    return [f"{job}.{each}" for each in format_ranges(tasks).split(",") if each]


def _delete(cell: Cell, names: Sequence[str]) -> None:
    for start in range(0, len(names), _RANGES_AT_ONCE):
        cell.run("qdel", *names[start : start + _RANGES_AT_ONCE], timeout=_PATIENCE)


def _in_error(plan: Plan) -> list[str]:
    tasks = {task.key.number for task in plan.tasks if task.state == "error"}
    return _named(plan.old.job_id, tasks) if plan.old.is_array else [str(plan.old.job_id)] * len(tasks)


def _has_successors(plan: Plan) -> bool:
    return bool(plan.old.details and plan.old.details.has_successors)


def _remove_what_is_in_error(cell: Cell, plan: Plan) -> None:
    if not (names := _in_error(plan)):
        return
    old, qdel = plan.old.job_id, shlex.join(["qdel", *names])
    if _has_successors(plan):
        plan.notes.append(f"Other jobs wait for job {old}, so it stays in error. After the rerun, let them go: {qdel}")
        return
    try:
        _delete(cell, names)
        plan.notes.append(f"What was in error of job {old} has been deleted.")
    except CommandFailed as error:
        plan.notes.append(f"Job {old} is still in error: {error}")


def _allows_qrls(sources: Sources) -> bool:
    configuration = sources.qmaster.configuration()
    return is_none(configuration.get("jsv_url", "")) or "h" in parse_switches(configuration.get("jsv_allowed_mod", ""))


def _cell(sources: Sources) -> Cell:
    return sources.cell or Cell.from_environment()
