"""The prolog: establish what the job was granted, set that up, and put it into the job's environment."""

from __future__ import annotations

import os

from sgetools.diagnosis.store import attempt_name
from sgetools.files import list_if_present
from sgetools.grants import REASON_FILE_VARIABLE, Requests
from sgetools.hooks.context import HookContext, tell
from sgetools.hooks.environment import set_variables
from sgetools.hooks.refusal import Refusal, decide
from sgetools.job_notes import JobNotes, signed_notes, write_notes


def run_prolog(context: HookContext) -> int:
    """Modules are imported where they are first needed, so that a site pays only for what it has set up."""
    spool, settings = context.spool, context.settings
    lines = spool.environment_lines()
    name = attempt_name(spool.job_id, spool.task_number, spool.dispatched, spool.host)
    variables = {REASON_FILE_VARIABLE: context.store.path_of(name)}
    notes = None
    try:
        if notes := _establish(context, lines):
            write_notes(spool, notes)
            if any(map(notes.requests.granted(spool.host_slots).get, settings.unserved)):
                raise Refusal(f"the site's settings have a mistake ({settings.problem})", requeue=True)
            variables |= notes.requests.request_variables() | notes.requests.granted_variables(spool.host_slots)
            provided = _devices(context, notes, lines) | _scratch(context, notes)
            if provided:
                write_notes(spool, notes := notes._replace(provided=provided))
            variables = _site_hooks(context, notes.owner, variables | provided) | variables | provided
    except Refusal as refusal:
        status, words = decide(refusal, context.node, spool, settings.max_requeues)
        write_notes(spool, (notes or JobNotes("", Requests(), source=""))._replace(refusal=words))
        if not settings.tell_user:  # Otherwise the epilog does.
            tell(f"job {spool.job_id} was not started: {words}")
        return status
    set_variables(spool, lines, variables)
    return 0


def _establish(context: HookContext, lines: list[bytes]) -> JobNotes | None:
    try:
        notes = _signed(context, lines) if context.settings.source == "jsv" else None
        if not notes:
            from sgetools.hooks.sources import from_qstat, from_schedule

            notes = (context.settings.source == "schedule" and from_schedule(context)) or from_qstat(context)
    except Exception as error:  # Whatever went wrong, what the user preset must still go.
        if context.settings.has_mandatory_work:
            raise Refusal(f"{context.spool.host} cannot tell what it was granted: {error}", requeue=True) from None
        tell(f"cannot tell what this job was granted: {error}")
        return None
    return notes._replace(stderr_offset=os.fstat(2).st_size)


def _signed(context: HookContext, lines: list[bytes]) -> JobNotes | None:
    try:
        return signed_notes(context.spool, context.home.read_key(), lines)
    except OSError:
        return None  # Without the key nothing is signed.


def _devices(context: HookContext, notes: JobNotes, lines: list[bytes]) -> dict[str, str]:
    spool, kinds = context.spool, context.settings.devices
    if not kinds:
        return {}
    from sgetools.hooks.devices import Devices

    by_engine = {}
    if any(b"SGE_HGR_" in line for line in lines):
        from sgetools.hooks.engine_ids import ids_from_the_engine
        from sgetools.installation import read_installation

        if read_installation(context.home).engine.is_cluster_scheduler:
            by_engine = ids_from_the_engine([kind.name for kind in kinds], notes.requests, spool.host_slots, lines)
    granted = notes.requests.granted(spool.host_slots)
    return Devices(context.node, kinds, spool.host).assign(spool, notes.owner, granted, by_engine)


def _scratch(context: HookContext, notes: JobNotes) -> dict[str, str]:
    if not (settings := context.settings.scratch):
        return {}
    size = notes.requests.granted(context.spool.host_slots).get(settings.resource, 0)
    if not (size or settings.every_job):
        return {settings.variable: ""}  # `qsub -V` from another job would pass that job's on.
    from sgetools.hooks.scratch import COMMAND_TIMEOUT, make_scratch

    context.allow(context.settings.hook_timeout + COMMAND_TIMEOUT)
    return {settings.variable: make_scratch(settings, context.node, context.spool, notes.owner, size)}


def _site_hooks(context: HookContext, owner: str, known: dict[str, str]) -> dict[str, str]:
    names = list_if_present(f"{context.home.path}/prolog.d")
    if not (names or context.settings.site_hooks["prolog"]):
        return {}
    from sgetools.hooks.site_hooks import run_site_hooks

    return run_site_hooks(context, "prolog", names, owner, known)
