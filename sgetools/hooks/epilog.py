"""The epilog: record why the job ended, and tell its owner."""

from __future__ import annotations

from sgetools.diagnosis import outbox
from sgetools.diagnosis.advice import advise
from sgetools.diagnosis.attempts import read_attempt
from sgetools.diagnosis.gather import read_evidence
from sgetools.diagnosis.record import Record, make_record
from sgetools.diagnosis.rules import diagnose
from sgetools.hooks.context import HookContext, tell
from sgetools.job_notes import read_notes
from sgetools.privileges import Errand


def run_epilog(context: HookContext) -> None:
    spool = context.spool
    attempt = read_attempt(spool, read_notes(spool))
    evidence = read_evidence(spool, attempt)
    if not (verdict := diagnose(evidence)):
        return
    record = make_record(evidence, verdict)
    _tell_owner(context, record)
    outbox.write_spool_copy(spool, record)
    outbox.post(context.node, attempt.name, record)
    delivery = Errand(lambda: outbox.deliver(context.node, context.store, attempt.name, 100), context.admin)
    try:
        delivery.result(wait=context.settings.hook_timeout / 4)
    except OSError:
        return  # The record stays in the outbox, for the watcher or the next epilog.


def _tell_owner(context: HookContext, record: Record) -> None:
    # A job that exits non-zero has had its own say.
    if context.settings.tell_user and record["reason"] != "exit_status":
        job = ".".join(str(record[key]) for key in ("job_id", "task_id") if key in record)
        lines = (f"job {job}: {record['message']}", advise(record, {}), f"details: sgetools why {job}")
        tell(*filter(None, lines))
