"""The epilog: record why the job ended, and tell its owner."""

from __future__ import annotations

from sgetools.diagnosis import judged
from sgetools.gridengine.trace import mentions_a_kill
from sgetools.hooks.context import HookContext


def run_epilog(context: HookContext) -> None:
    spool = context.spool
    usage = spool.usage()
    # Most jobs succeed, and for them the diagnosis is not even imported.
    if not usage or usage.exit_status or usage.signal or mentions_a_kill(spool):
        from sgetools.hooks.reporting import record_abort

        record_abort(context)
    judged.mark(context.node, spool.job_id, spool.task_number, spool.dispatched)
