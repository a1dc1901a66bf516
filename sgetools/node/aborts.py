"""Judging an attempt that may not have succeeded.

The epilog and the watcher may both judge it. The first record to reach the spool directory stands.
"""

from __future__ import annotations

import contextlib

from sgetools.diagnosis.evidence import Evidence
from sgetools.diagnosis.program_rules import warning_for
from sgetools.diagnosis.record import Record
from sgetools.diagnosis.recording import make_record
from sgetools.diagnosis.rules import diagnose
from sgetools.gridengine.spool import JobSpool
from sgetools.home.places import Home, NodeState
from sgetools.node.gather import look_further
from sgetools.node.outcome import SPOOL_COPY
from sgetools.records.abort_reason import MAX_BYTES, dump_record, parse_record
from sgetools.settings.loading import Settings
from sgetools.system.files import read_if_present, write_atomically
from sgetools.system.processes import shepherd_is_alive

# A task that was killed with its job, or merely exited non-zero, has ended nobody's job.
_OF_NO_ACCOUNT_IN_A_TASK = ("deleted", "exit_status", "unknown", "completed")


def judge(spool: JobSpool | None, evidence: Evidence, home: Home, node: NodeState, settings: Settings) -> Record | None:
    """Return the attempt's record, or None if it needs none. While its shepherd lives, the spool gets an abort's."""
    attempt = evidence.attempt
    if spool and spool.holds(attempt.dispatched) and (record := read_spool_copy(spool)):
        return record
    evidence = look_further(spool, evidence, home, node, settings) if spool else evidence
    verdict = diagnose(evidence) or warning_for(evidence)
    if not verdict or (attempt.pe_task and verdict.reason in _OF_NO_ACCOUNT_IN_A_TASK):
        return None
    record = make_record(evidence, verdict)
    # Once the shepherd is gone, execd removes the directory, and a new file would make that fail.
    if spool and verdict.reason != "completed" and shepherd_is_alive(attempt.shepherd_pid):
        with contextlib.suppress(OSError):  # The disk is full.
            write_atomically(f"{spool.path}/{SPOOL_COPY}", dump_record(record), replace=False)
        return read_spool_copy(spool) or record
    return record


def read_spool_copy(spool: JobSpool) -> Record | None:
    data = read_if_present(f"{spool.path}/{SPOOL_COPY}", MAX_BYTES)
    return parse_record(data) if data else None
