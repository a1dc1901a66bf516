"""The epilog: record why the job ended, run the site's hooks, and take back what the prolog handed out."""

from __future__ import annotations

import contextlib
import os
from typing import TYPE_CHECKING

from sgetools.gridengine.trace import mentions_a_kill
from sgetools.home.places import attempt_name
from sgetools.hooks.context import HookContext
from sgetools.node import judged, outbox
from sgetools.node.conclude import conclude
from sgetools.node.job_output import tell
from sgetools.node.owed_epilog import take_owed
from sgetools.system.children import Errand
from sgetools.system.files import list_if_present
from sgetools.system.privileges import ROOT
from sgetools.system.processes import set_time_limit

if TYPE_CHECKING:
    from sgetools.diagnosis.record import Record

_MOST_DELIVERED = 100


def run_epilog(context: HookContext) -> int:
    """Do the epilog's work, and return its exit status. Imports are late, so that a success pays for little."""
    record = None
    take_owed(context.node, context.spool)
    try:
        record = _record(context)
    except Exception as error:  # The rest must still be done.
        tell(f"cannot record how this job ended: {error}")
    try:
        return _site_hooks(context, record)
    finally:
        set_time_limit(context.settings.hook_timeout)
        _release(context)


def _record(context: HookContext) -> Record | None:
    spool, node, record = context.spool, context.node, None
    usage, watcher_saw_it = spool.usage(), judged.is_marked(node, spool.task, spool.dispatched)
    may_be_killed = spool.spans_hosts or mentions_a_kill(spool)
    if not usage or usage.exit_status or usage.signal or may_be_killed or _may_have_lost_a_step(context):
        from sgetools.hooks.reporting import record_abort

        record, watcher_saw_it = record_abort(context)
    else:
        conclude(spool, None, context.home, node, context.settings)
    if is_ours_to_keep := context.settings.keeps_submissions and not watcher_saw_it:
        from sgetools.node.keeping import keep_run

        keep_run(spool, node, succeeded=not record or record.reason == "completed")
    has_records = bool((record or judged.watcher_silence(node) > judged.WATCHER_IS_GONE) and outbox.waiting(node))
    _deliver(context, has_records, is_ours_to_keep and not judged.watcher_is_alive(node, context.settings))
    return record


def _may_have_lost_a_step(context: HookContext) -> bool:
    if not (os.fstat(1).st_size or os.fstat(2).st_size):
        return False
    from sgetools.hooks.dead_steps import may_have_lost_a_step

    return may_have_lost_a_step(context.spool)


def _deliver(context: HookContext, has_records: bool, has_kept: bool) -> None:
    spool, node, store, deliveries = context.spool, context.node, context.store, []
    if has_records:
        own = attempt_name(spool.task, spool.dispatched, spool.host)
        deliveries.append(Errand(lambda: outbox.deliver(node, store, own, _MOST_DELIVERED), context.admin))
    if has_kept:
        from sgetools.node import private_outbox

        deliveries.append(Errand(lambda: private_outbox.deliver(node, store, _MOST_DELIVERED), ROOT))
    for delivery in deliveries:
        with contextlib.suppress(OSError):  # They stay in the outbox, for the watcher or the next epilog.
            delivery.result(wait=min(2, context.settings.hook_timeout / 4) - delivery.age)


def _site_hooks(context: HookContext, record: Record | None) -> int:
    spool = context.spool
    if not context.settings.has_site_hooks(context.home, "epilog"):
        return 0
    from sgetools.grants.job_notes import read_notes
    from sgetools.hooks.hook_variables import job_variables
    from sgetools.node.outcome import SPOOL_COPY, outcome_variables
    from sgetools.node.refusal import Refusal, decide
    from sgetools.node.site_hooks import run_site_hooks

    notes, usage = read_notes(spool), spool.usage()
    if not (owner := notes and notes.owner):
        from sgetools.node.attempt_setup import owner_of

        owner = owner_of(spool)
    variables = job_variables(spool, notes, owner)
    variables |= outcome_variables(usage.exit_status if usage else None, record, f"{spool.path}/{SPOOL_COPY}")
    try:
        run_site_hooks(context.home, context.node, context.settings, context.admin, "epilog", variables)
    except Refusal as refusal:
        status, words = decide(refusal, context.node, spool, context.settings.max_requeues)
        tell(f"job {spool.job_id}: {words}")
        return status
    return 0


def _release(context: HookContext) -> None:
    """By the leases, not the settings, which may have changed while the job ran."""
    node, spool, settings = context.node, context.spool, context.settings
    if any(name.startswith(f"{spool.task}.") for name in list_if_present(node.device_leases)):
        from sgetools.node.devices import Devices

        Devices(node, settings.devices, spool.host).release(spool)
    if list_if_present(node.scratch_leases):
        from sgetools.node.scratch import release_scratch

        release_scratch(settings.scratch, node, spool)
