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
from sgetools.hooks.terms import alteration_of, refuse_what_the_rules_forbid
from sgetools.node import judged
from sgetools.node.host_state import fault_unknown_to_the_scheduler, sent_back_for
from sgetools.node.job_output import fifo_streams, own_path, tell
from sgetools.node.owed_epilog import OwedEpilog, write_owed
from sgetools.node.refusal import ERROR_STATUS, REQUEUE_STATUS, Refusal, decide, turn_away
from sgetools.node.suspects import Suspect

_NO_NOTES = JobNotes("", Requests(), source="")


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
        alteration = alteration_of(context)
        if notes := _establish(context, lines, is_altered=bool(alteration)):
            write_notes(spool, notes)
        if alteration:
            refuse_what_the_rules_forbid(context, alteration)
        fault, can_go_back = fault_unknown_to_the_scheduler(context.node), not spool.config("qrsh_control_port")
        if fault and can_go_back and _host_is_at_fault(context, None):
            words = sent_back_for(f"{spool.host} is out of service: {fault}")
            return _give_up(context, notes or _NO_NOTES, REQUEUE_STATUS, words)
        if notes:
            if any(map(notes.granted(spool).get, settings.unserved)):
                raise Refusal(f"the site's settings have a mistake ({settings.problem})", requeue=True)
            if provided := _provide(context, notes, lines):
                write_notes(spool, notes := notes._replace(provided=provided))
            if added := _site_hooks(context, notes, variables):
                write_notes(spool, notes := notes._replace(added=tuple(added)))
            variables = added | variables | notes.variables(spool)
    except Refusal as refusal:
        return _refuse(context, refusal, notes or _NO_NOTES)
    _leave_work_for_the_end(context, notes)
    set_variables(spool, lines, variables | deadline_variable(spool, notes))
    return 0


def _refuse(context: HookContext, refusal: Refusal, notes: JobNotes) -> int:
    spool = context.spool
    write_notes(spool, notes._replace(refusal=str(refusal)))
    if turn_away(refusal, spool, notes.owner or spool.config("job_owner")):
        from sgetools.hooks.epilog import run_epilog
        from sgetools.node.sensor_calls import ask_sensor

        if refusal.suspect:
            ask_sensor(context.home, context.node, refusal.suspect)
        run_epilog(context)
        return ERROR_STATUS
    if refusal.suspect and _host_is_at_fault(context, refusal.suspect):
        return _give_up(context, notes, REQUEUE_STATUS, sent_back_for(str(refusal)))  # This is not counted.
    return _give_up(context, notes, *decide(refusal, context.node, spool, context.settings.max_requeues))


def _host_is_at_fault(context: HookContext, suspect: Suspect | None) -> bool:
    from sgetools.node.sensor_calls import hold_for_sensor

    return hold_for_sensor(context.home, context.node, suspect)


def _give_up(context: HookContext, notes: JobNotes, status: int, words: str) -> int:
    _leave_work_for_the_end(context, notes)
    write_notes(context.spool, notes._replace(refusal=words))
    if not context.settings.tell_user:  # Otherwise the epilog does.
        tell(f"job {context.spool.job_id} was not started: {words}")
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


def _establish(context: HookContext, lines: list[bytes], *, is_altered: bool) -> JobNotes | None:
    try:
        notes = _signed(context, lines) if context.settings.source == "jsv" and not is_altered else None
        if not notes:
            from sgetools.hooks.sources import without_a_signature

            notes = without_a_signature(context)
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


def _provide(context: HookContext, notes: JobNotes, lines: list[bytes]) -> dict[str, str]:
    spool, settings = context.spool, context.settings
    if not (settings.devices or settings.scratch):
        return {}
    from sgetools.hooks.provision import provide_devices, provide_scratch
    from sgetools.node.leases import new_lease

    needs_a_device = any(notes.granted(spool).get(kind.name) for kind in settings.devices)
    if needs_a_device and len(spool.config_values.get("add_grp_id", ())) > 1:
        raise Refusal("a line of its arguments hides which group its processes will have", requeue=False)
    lease = new_lease(spool, notes.owner, context.shepherd)
    return provide_devices(context, notes, lease, lines) | provide_scratch(context, notes, lease)


def _site_hooks(context: HookContext, notes: JobNotes, more: dict[str, str]) -> dict[str, str]:
    if not context.settings.has_site_hooks(context.home, "prolog"):
        return {}
    from sgetools.node.site_hooks import run_site_hooks

    variables = job_variables(context.spool, notes, notes.owner) | more
    return run_site_hooks(context.home, context.node, context.settings, context.admin, "prolog", variables)
