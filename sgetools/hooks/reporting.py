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


def record_abort(context: HookContext) -> tuple[Record | None, bool]:
    """Conclude an attempt that may not have succeeded, or not in every step.

    Return its record, if it needs one, and whether the watcher had got there first.
    """
    spool = context.spool
    evidence = read_evidence(spool, read_attempt(spool, read_notes(spool)))
    if evidence.usage and diagnose(evidence):
        _await_watcher(context)
    watcher_saw_it = bool(read_spool_copy(spool)) or judged.is_marked(context.node, spool.task, spool.dispatched)
    if record := conclude(spool, evidence, context.home, context.node, context.settings):
        tell_owner(context.home, context.admin, context.settings, record)
    return record, watcher_saw_it


def _await_watcher(context: HookContext) -> None:
    """Give a live watcher the time to write the record, since it knows the job's peaks."""
    deadline = time.monotonic() + _WATCHER_WAIT * judged.watcher_is_alive(context.node, context.settings)
    while time.monotonic() < deadline and not read_spool_copy(context.spool):
        time.sleep(0.01)
