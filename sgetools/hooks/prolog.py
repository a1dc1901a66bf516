"""The prolog: establish what the job was granted, set that up, and put it into the job's environment."""

from __future__ import annotations

import contextlib
import os

from sgetools.grants.job_notes import JobNotes, signed_notes, write_notes
from sgetools.grants.requests import REASON_FILE_VARIABLE, Requests
from sgetools.home.places import attempt_name
from sgetools.hooks.context import HookContext
from sgetools.hooks.deadline import deadline_variable
from sgetools.hooks.environment import set_variables
from sgetools.hooks.hook_variables import job_variables
from sgetools.node import judged
from sgetools.node.job_output import fifo_streams, own_path, tell
from sgetools.node.owed_epilog import OwedEpilog, write_owed
from sgetools.node.refusal import ERROR_STATUS, Refusal, decide, turn_away
from sgetools.system.processes import set_time_limit


def run_prolog(context: HookContext) -> int:
    """Modules are imported where they are first needed, so that a site pays only for what it has set up."""
    spool, settings = context.spool, context.settings
    if streams := fifo_streams():
        from sgetools.node.fifos import bridge_output

        bridge_output(spool, streams)
    lines = spool.environment_lines()
    name = attempt_name(spool.task, spool.dispatched, spool.host)
    variables = {REASON_FILE_VARIABLE: context.store.path_of(name)}
    notes = None
    try:
        if notes := _establish(context, lines):
            write_notes(spool, notes)
            if any(map(notes.granted(spool).get, settings.unserved)):
                raise Refusal(f"the site's settings have a mistake ({settings.problem})", requeue=True)
            if provided := _devices(context, notes, lines) | _scratch(context, notes):
                write_notes(spool, notes := notes._replace(provided=provided))
            variables = _site_hooks(context, notes, variables) | variables | notes.variables(spool)
    except Refusal as refusal:
        return _refuse(context, refusal, notes or JobNotes("", Requests(), source=""))
    _leave_work_for_the_end(context, notes)
    set_variables(spool, lines, variables | deadline_variable(spool, notes))
    return 0


def _refuse(context: HookContext, refusal: Refusal, notes: JobNotes) -> int:
    spool, settings = context.spool, context.settings
    write_notes(spool, notes._replace(refusal=str(refusal)))
    if turn_away(refusal, spool, notes.owner or spool.config("job_owner")):
        from sgetools.hooks.epilog import run_epilog

        run_epilog(context)
        return ERROR_STATUS
    _leave_work_for_the_end(context, notes)
    status, words = decide(refusal, context.node, spool, settings.max_requeues)
    write_notes(spool, notes._replace(refusal=words))
    if not settings.tell_user:  # Otherwise the epilog does.
        tell(f"job {spool.job_id} was not started: {words}")
    return status


def _leave_work_for_the_end(context: HookContext, notes: JobNotes | None) -> None:
    spool = context.spool
    expects_epilog = spool.has_our_epilog
    # Only a watcher would ever take the note of a job whose epilog fails to run.
    if (not expects_epilog or judged.has_watcher(context.node)) and (owner := notes.owner if notes else ""):
        identity = spool.job_id, spool.task_number, spool.dispatched, spool.number("pid"), owner
        outputs, variables = (own_path("fd/1"), own_path("fd/2")), job_variables(spool, notes, owner)
        with contextlib.suppress(OSError):  # A full disk is no reason to hold the job back.
            write_owed(context.node, spool, OwedEpilog(*identity, expects_epilog, outputs, variables))


def _establish(context: HookContext, lines: list[bytes]) -> JobNotes | None:
    try:
        notes = _signed(context, lines) if context.settings.source == "jsv" else None
        if not notes:
            from sgetools.hooks.sources import from_qstat, from_schedule

            notes = (context.settings.source == "schedule" and from_schedule(context)) or from_qstat(context)
        if notes.requests.has_slave_requests:
            from sgetools.hooks.sources import slave_rules

            notes = notes._replace(slave_rules=slave_rules(context))
    except Exception as error:  # Whatever went wrong, what the user preset must still go.
        if context.settings.has_mandatory_work:
            raise Refusal(f"{context.spool.host} cannot tell what it was granted: {error}", requeue=True) from None
        tell(f"cannot tell what this job was granted: {error}")
        return None
    return notes._replace(stderr_offset=os.fstat(2).st_size, stdout_offset=os.fstat(1).st_size)


def _signed(context: HookContext, lines: list[bytes]) -> JobNotes | None:
    try:
        return signed_notes(context.spool, context.home.read_key(), lines)
    except OSError:
        return None  # Without the key nothing is signed.


def _devices(context: HookContext, notes: JobNotes, lines: list[bytes]) -> dict[str, str]:
    spool, kinds = context.spool, context.settings.devices
    if not kinds:
        return {}
    from sgetools.node.devices import Devices

    by_engine, granted = {}, notes.granted(spool)
    if any(b"SGE_HGR_" in line for line in lines):
        from sgetools.hooks.engine_ids import ids_from_the_engine

        by_engine = ids_from_the_engine(context, notes, lines)
    return Devices(context.node, kinds, spool.host).assign(spool, notes.owner, granted, by_engine)


def _scratch(context: HookContext, notes: JobNotes) -> dict[str, str]:
    if not (settings := context.settings.scratch):
        return {}
    size = notes.granted(context.spool).get(settings.resource, 0)
    if not (size or settings.every_job):
        return {settings.variable: ""}  # `qsub -V` from another job would pass that job's on.
    from sgetools.node.scratch import COMMAND_TIMEOUT, make_scratch

    set_time_limit(context.settings.hook_timeout + COMMAND_TIMEOUT)
    return {settings.variable: make_scratch(settings, context.node, context.spool, notes.owner, size)}


def _site_hooks(context: HookContext, notes: JobNotes, more: dict[str, str]) -> dict[str, str]:
    if not context.settings.has_site_hooks(context.home, "prolog"):
        return {}
    from sgetools.node.site_hooks import run_site_hooks

    variables = job_variables(context.spool, notes, notes.owner) | more
    return run_site_hooks(context.home, context.settings, context.admin, "prolog", variables)
