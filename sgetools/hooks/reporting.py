"""The epilog's part in recording an abort: gather the evidence, and tell the owner."""

from __future__ import annotations

import time

from sgetools.diagnosis.record import Record
from sgetools.diagnosis.rules import diagnose
from sgetools.grants.job_notes import read_notes
from sgetools.hooks.context import HookContext
from sgetools.node import judged
from sgetools.node.aborts import read_spool_copy
from sgetools.node.attempt_setup import read_attempt
from sgetools.node.conclude import conclude
from sgetools.node.ending import tell_owner
from sgetools.node.gather import read_evidence

_WATCHER_WAIT = 1


def record_abort(context: HookContext) -> Record | None:
    """Conclude an attempt that may not have succeeded, or not in every step. Return its record, if it needs one."""
    spool = context.spool
    evidence = read_evidence(spool, read_attempt(spool, read_notes(spool)))
    if evidence.usage and diagnose(evidence):
        _await_watcher(context)
    if record := conclude(spool, evidence, context.home, context.node, context.settings):
        tell_owner(context.home, context.admin, context.settings, record)
    return record


def _await_watcher(context: HookContext) -> None:
    """Give a live watcher the time to write the record, since it knows the job's peaks."""
    is_alive = judged.watcher_silence(context.node) < 3 * context.settings.watcher_interval
    deadline = time.monotonic() + _WATCHER_WAIT * is_alive
    while time.monotonic() < deadline and not read_spool_copy(context.spool):
        time.sleep(0.01)
