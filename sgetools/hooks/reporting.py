"""The epilog's part in recording an abort: judge the attempt, tell its owner, and send the record off."""

from __future__ import annotations

import contextlib
import time

from sgetools.children import Errand
from sgetools.diagnosis import judged, outbox
from sgetools.diagnosis.attempts import read_attempt
from sgetools.diagnosis.gather import look_further, read_evidence
from sgetools.diagnosis.record import Record, make_record
from sgetools.diagnosis.rules import diagnose
from sgetools.hooks.context import HookContext
from sgetools.hooks.ending import tell_owner
from sgetools.job_notes import read_notes

_WATCHER_WAIT = 1


def record_abort(context: HookContext) -> Record | None:
    spool = context.spool
    attempt = read_attempt(spool, read_notes(spool))
    evidence = read_evidence(spool, attempt)
    if not diagnose(evidence):
        return None
    record = _watchers_record(context) if evidence.usage else None
    if not record:
        evidence = look_further(evidence, context.home, context.node, context.settings)
        verdict = diagnose(evidence)
        assert verdict, "more evidence cannot make a success of it"
        record = outbox.settle(spool, make_record(evidence, verdict))
    tell_owner(context.settings, record)
    outbox.post(context.node, attempt.name, record)
    send_waiting_records(context, attempt.name)
    return record


def send_waiting_records(context: HookContext, first: str = "") -> None:
    delivery = Errand(lambda: outbox.deliver(context.node, context.store, first, 100), context.admin)
    with contextlib.suppress(OSError):  # They stay in the outbox, for the watcher or the next epilog.
        delivery.result(wait=min(2, context.settings.hook_timeout / 4))


def _watchers_record(context: HookContext) -> Record | None:
    """A live watcher began on it before this process started, and knows the job's peaks."""
    is_alive = judged.watcher_silence(context.node) < 3 * context.settings.watcher_interval
    deadline = time.monotonic() + _WATCHER_WAIT * is_alive
    while not (record := outbox.read_spool_copy(context.spool)) and time.monotonic() < deadline:
        time.sleep(0.01)
    return record
