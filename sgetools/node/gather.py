"""Collecting the evidence on an attempt that has ended, from what its host holds."""

from __future__ import annotations

import contextlib
import os
import pwd
import time
from collections.abc import Iterable

from sgetools.diagnosis import kernel_log
from sgetools.diagnosis.evidence import AttemptSetup, Evidence
from sgetools.diagnosis.parallel import MAY_FOLLOW_A_TASKS_DEATH, failed_task_among
from sgetools.diagnosis.phrases import wallclock
from sgetools.diagnosis.rules import diagnose
from sgetools.diagnosis.site_signatures import usable_site_signatures
from sgetools.grants.job_notes import read_notes
from sgetools.gridengine.execd_log import CANNOT_START, ExecdEvent, recent_events
from sgetools.gridengine.failures import REQUEUED
from sgetools.gridengine.limits import VMEM_LIMITS
from sgetools.gridengine.spool import JobSpool
from sgetools.gridengine.trace import complaint_in, kill_was_requested
from sgetools.home.places import Home, NodeState
from sgetools.node.host_state import own_fault, sent_back_for
from sgetools.node.job_script import read_script
from sgetools.node.kernel_ring import read_kernel_events
from sgetools.records.abort_reason import dump_record, parse_record
from sgetools.records.progress import progress_in_trace
from sgetools.records.store import RecordStore
from sgetools.settings.loading import Settings
from sgetools.system.children import Errand
from sgetools.system.files import is_full
from sgetools.system.privileges import Account

# The other host's watcher has to see its task die and reach the store, while this job is being killed for it.
_TASK_RECORD_WAIT = 0.3


def read_evidence(spool: JobSpool, attempt: AttemptSetup, more_events: Iterable[ExecdEvent] = ()) -> Evidence:
    """Return the evidence in the spool directory, which may be gone, and in execd's log."""
    notes = read_notes(spool)
    evidence = Evidence(
        attempt,
        now=time.time(),
        kill_requested=kill_was_requested(spool),
        is_migrating=os.path.exists(f"{spool.path}/checkpointed"),
        failed=spool.number("exit_status"),
        complaint=complaint_in(spool.read("error")),
        refusal=notes.refusal if notes else "",
        task_step=spool.task_step() if attempt.is_array else 0,
        spool_is_full=is_full(f"{spool.execd_spool}/active_jobs"),
        usage=spool.usage(),  # Last: if this is still there, so were the others.
        has_log=os.path.exists(f"{spool.execd_spool}/messages"),
    )
    is_wordless = evidence.failed == REQUEUED and not (notes or evidence.usage)  # The prolog had no Python.
    if is_wordless and (fault := own_fault(NodeState(spool.execd_spool))):
        evidence = evidence._replace(refusal=sent_back_for(fault))
    with contextlib.suppress(OSError):
        evidence = evidence._replace(ended_at=NodeState(spool.execd_spool).modified(f"{spool.path}/usage"))
    if not evidence.usage or evidence.usage.exit_status or evidence.kill_requested or not spool.has_our_epilog:
        evidence = evidence._replace(script=read_script(spool), progress=progress_in_trace(spool))
    events = {*recent_events(spool.execd_spool, attempt.job_id), *more_events}
    return evidence._replace(events=tuple(sorted(event for event in events if concerns(event, attempt))))


def concerns(event: ExecdEvent, attempt: AttemptSetup) -> bool:
    """Return whether a line of execd's log is about this attempt."""
    if event.kind == CANNOT_START:  # This one has a shepherd.
        return False
    same_task = event.job_id == attempt.job_id and event.task_number in (0, attempt.task_number)
    return same_task and event.time >= attempt.dispatched // 1000


def look_further(spool: JobSpool, evidence: Evidence, home: Home, node: NodeState, settings: Settings) -> Evidence:
    """Add the evidence that is costly to get, where it could change the verdict."""
    verdict, attempt, ran = diagnose(evidence), evidence.attempt, wallclock(evidence)
    if ran is None:
        return evidence
    if not verdict:
        return evidence if attempt.pe_task else _with_output(spool, evidence, settings)
    at_run_time = verdict.limit in ("h_rt", "s_rt") or verdict.reason == "reservation_ended"
    unexplained = not verdict.limit_value or ran < verdict.limit_value - 2
    if unexplained and (at_run_time or (verdict.reason == "deleted" and not evidence.has_log)):
        from sgetools.node.queue_limits import with_queue_limits

        evidence = evidence._replace(attempt=with_queue_limits(attempt, ran, home, node))
    if verdict.reason in MAY_FOLLOW_A_TASKS_DEATH and attempt.spans_hosts:
        evidence = _with_failed_task(evidence, RecordStore(settings.records), Account.owning(node.execd_spool))
    if verdict.reason in ("signal", "exit_status") or verdict.cause or verdict.limit in VMEM_LIMITS:
        evidence = _with_output(spool, evidence, settings)
    return evidence


def _with_output(spool: JobSpool, evidence: Evidence, settings: Settings) -> Evidence:
    from sgetools.node.output_evidence import examine_output

    evidence = evidence._replace(script=evidence.script or read_script(spool), cores=os.cpu_count() or 1)
    output = examine_output(spool, evidence, usable_site_signatures(settings.document).table)
    evidence = evidence._replace(output=output)
    return _with_kernel_log(evidence, settings.kernel_log) if output.finding.signal or diagnose(evidence) else evidence


def _with_kernel_log(evidence: Evidence, path: str) -> Evidence:
    attempt, usage = evidence.attempt, evidence.usage
    if not (usage and (events := read_kernel_events(path, usage.start_time))):
        return evidence
    try:
        uid = pwd.getpwnam(attempt.owner).pw_uid
    except KeyError:
        uid = None
    pids = {attempt.job_pid, *evidence.peaks.pids}
    # The file's time has the fractions of a second, unless it is by a file server's clock.
    ended = evidence.ended_at if abs(evidence.ended_at - usage.end_time) < 2 else usage.end_time
    job = kernel_log.Suspect(usage.start_time, ended, pids, attempt.cgroup, uid)
    return evidence._replace(
        oom_kill=kernel_log.match_event(events, kernel_log.OOM_KILL, job),
        stack_fault=kernel_log.match_event(events, kernel_log.STACK_FAULT, job),
    )


def _with_failed_task(evidence: Evidence, store: RecordStore, admin: Account) -> Evidence:
    from sgetools.records.lookup import find_files

    attempt = evidence.attempt

    def search() -> bytes:
        deadline = time.monotonic() + _TASK_RECORD_WAIT
        while True:
            records = (file.record for file in find_files(store, *attempt.task, []))
            task = failed_task_among(records, attempt.dispatched // 1000, evidence.now, evidence.kill_requested)
            if task or time.monotonic() > deadline:
                return dump_record(task) if task else b""
            time.sleep(0.05)

    try:
        found = Errand(search, admin).result(2 * _TASK_RECORD_WAIT)
    except OSError:
        return evidence  # `why` looks again.
    return evidence._replace(failed_task=parse_record(found)) if found else evidence
