"""The epilog: record why the job ended, run the site's hooks, and take back what the prolog handed out."""

from __future__ import annotations

from typing import Any

from sgetools.diagnosis import judged
from sgetools.files import list_if_present
from sgetools.gridengine.trace import mentions_a_kill
from sgetools.hooks.context import HookContext
from sgetools.hooks.ending import outcome_variables
from sgetools.hooks.job_output import tell
from sgetools.hooks.owed_epilog import take_owed


def run_epilog(context: HookContext) -> int:
    """Modules are imported where they are first needed, so that a job that succeeded pays for little."""
    record = None
    take_owed(context.node, context.spool)
    try:
        record = _record(context)
    except Exception as error:  # The rest must still be done.
        tell(f"cannot record how this job ended: {error}")
    try:
        return _site_hooks(context, record)
    finally:
        context.allow(context.settings.hook_timeout)
        _release(context)


def _record(context: HookContext) -> dict[str, Any] | None:
    spool, record = context.spool, None
    usage = spool.usage()
    if not usage or usage.exit_status or usage.signal or mentions_a_kill(spool):
        from sgetools.hooks.reporting import record_abort

        record = record_abort(context)
    elif list_if_present(context.node.outbox) and judged.watcher_silence(context.node) > judged.WATCHER_IS_GONE:
        from sgetools.hooks.reporting import send_waiting_records

        send_waiting_records(context)
    judged.mark(context.node, spool.job_id, spool.task_number, spool.dispatched)
    return record


def _site_hooks(context: HookContext, record: dict[str, Any] | None) -> int:
    spool = context.spool
    if not context.settings.has_site_hooks(context.home, "epilog"):
        return 0
    from sgetools.diagnosis.attempts import owner_of
    from sgetools.diagnosis.outbox import SPOOL_COPY
    from sgetools.hooks.hook_variables import job_variables
    from sgetools.hooks.refusal import Refusal, decide
    from sgetools.hooks.site_hooks import run_site_hooks
    from sgetools.job_notes import read_notes

    notes, usage = read_notes(spool), spool.usage()
    variables = job_variables(spool, notes, (notes and notes.owner) or owner_of(spool))
    variables |= outcome_variables(usage.exit_status if usage else None, record, f"{spool.path}/{SPOOL_COPY}")
    try:
        run_site_hooks(context.home, context.settings, context.admin, "epilog", variables)
    except Refusal as refusal:
        status, words = decide(refusal, context.node, spool, context.settings.max_requeues)
        tell(f"job {spool.job_id}: {words}")
        return status
    return 0


def _release(context: HookContext) -> None:
    """By the leases, not the settings, which may have changed while the job ran."""
    node, spool, settings = context.node, context.spool, context.settings
    if any(name.startswith(f"{spool.job_id}.{spool.task_number}.") for name in list_if_present(node.device_leases)):
        from sgetools.hooks.devices import Devices

        Devices(node, settings.devices, spool.host).release(spool)
    if list_if_present(node.scratch_leases):
        from sgetools.hooks.scratch import release_scratch

        release_scratch(settings.scratch, node, spool)
