"""Collecting the evidence on an attempt that has ended, from what its host holds."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable

from sgetools.diagnosis.evidence import Attempt, Evidence
from sgetools.gridengine.execd_log import ExecdEvent, recent_events
from sgetools.gridengine.spool import JobSpool
from sgetools.gridengine.trace import complaint_in, kill_was_requested
from sgetools.job_notes import read_notes


def read_evidence(spool: JobSpool, attempt: Attempt, more_events: Iterable[ExecdEvent] = ()) -> Evidence:
    """From the spool directory, which may be gone, and from execd's log."""
    notes = read_notes(spool)
    evidence = Evidence(
        attempt,
        now=time.time(),
        kill_requested=kill_was_requested(spool),
        failed=spool.number("exit_status"),
        complaint=(notes and notes.refusal) or complaint_in(spool.read("error")),
        usage=spool.usage(),  # Last: if this is still there, so were the others.
        has_log=os.path.exists(f"{spool.execd_spool}/messages"),
    )
    events = {*recent_events(spool.execd_spool, attempt.job_id), *more_events}
    return evidence._replace(events=tuple(sorted(event for event in events if concerns(event, attempt))))


def concerns(event: ExecdEvent, attempt: Attempt) -> bool:
    same_task = event.job_id == attempt.job_id and event.task_number in (0, attempt.task_number)
    return same_task and event.time >= attempt.dispatched // 1000
