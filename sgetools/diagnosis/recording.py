"""Making an attempt's record from its evidence and its verdict."""

from __future__ import annotations

from sgetools.diagnosis.evidence import Evidence, OutputEvidence
from sgetools.diagnosis.peaks import SMALLEST_TELLING, with_believable_peaks
from sgetools.diagnosis.phrases import signal_name, wallclock
from sgetools.diagnosis.record import Record
from sgetools.diagnosis.verdict import Verdict
from sgetools.gridengine.limits import VMEM_LIMITS


def make_record(evidence: Evidence, verdict: Verdict) -> Record:
    attempt, usage, peaks = evidence.attempt, evidence.usage, evidence.peaks
    ended = usage.end_time if usage else max((event.time for event in evidence.events), default=evidence.now)
    logged_vmem = verdict.used if verdict.limit in VMEM_LIMITS and not verdict.task_host else 0
    # The kernel's figure counts the shepherd, from which the job was forked.
    waited_rss = usage.max_rss if usage and (usage.max_rss >= SMALLEST_TELLING or verdict.reason == "completed") else 0
    asked = {name: limit.value for name, limit in attempt.limits.items() if limit.source in ("request", "default")}
    shown = evidence.output if verdict.signature else OutputEvidence()
    record = Record(
        job_id=attempt.job_id,
        verdict=verdict,
        task_id=attempt.task_number if attempt.is_array else None,
        pe_task_id=attempt.pe_task or None,
        signal=signal_name(usage.signal) if usage and usage.signal else None,
        exit_status=usage.exit_status if usage else None,
        failed=evidence.failed or None,
        job_name=attempt.job_name or None,
        owner=attempt.owner or None,
        host=attempt.host or None,
        queue=attempt.queue or None,
        slots=attempt.slots or None,
        reservation=attempt.reservation or None,
        submission_time=int(attempt.submission_time) if 0 < attempt.submission_time < 2**33 else None,
        start_time=int(usage.start_time) if usage else None,
        end_time=int(ended) or None,
        wallclock=wallclock(evidence),
        cpu=round(max(peaks.cpu, usage.cpu if usage else 0), 2) or None,
        peak_vmem=max(peaks.vmem, logged_vmem or 0) or None,
        peak_rss=max(peaks.rss, waited_rss) or None,
        largest_process=peaks.largest_process or None,
        memory_samples=",".join(f"{at}:{vmem >> 20}:{rss >> 20}" for at, vmem, rss in peaks.series) or None,
        task_step=evidence.task_step or None,
        limits=",".join(f"{name}={int(value)}" for name, value in asked.items() if verdict.limit) or None,
        progress=evidence.progress or None,
        output_file=shown.path or None,
        output_offset=shown.finding.position if shown.path else None,
    )
    return with_believable_peaks(record)
