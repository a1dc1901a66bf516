"""Which of an attempt's memory figures can be believed.

Virtual memory is only sampled, by execd and by the watcher, and misses a short peak. The kernel's resident peak is
exact, but only for processes that were waited for. After a kill that is often the script's shell alone.
"""

from __future__ import annotations

from sgetools.diagnosis.record import Record
from sgetools.gridengine.limits import MEMORY_KINDS
from sgetools.gridengine.spool import SHEPHERD

SMALLEST_TELLING = 32 << 20
"""Less than this may be the shell's, or that of the shepherd from which it was forked."""
_SAMPLED_WITHIN = 2


def highest(vmem: float, rss: float) -> float:
    """Return the peak of virtual memory, which cannot have been below that of resident memory."""
    return max(vmem, rss) if rss >= SMALLEST_TELLING else vmem


def with_believable_peaks(record: Record) -> Record:
    """Return the record without the figures that would mislead."""
    vmem, rss = highest(record.peak_vmem or 0, record.peak_rss or 0), record.peak_rss or 0
    samples = record.samples
    sampled_vmem, sampled_rss = (max((sample[at] for sample in samples), default=0) for at in (1, 2))
    if record.reason != "completed" or record.verdict.warning:
        if record.signal and 2 * max(sampled_vmem, rss) < vmem:  # What was large was neither sampled nor waited for.
            rss = 0
        # A small figure is true only of a job that was watched for a while, and did not die for want of memory.
        is_hungry = (record.verdict.limit or "")[2:] in (*MEMORY_KINDS, "stack") or record.reason == "out_of_memory"
        is_watched = (len(samples) > 1 or (record.wallclock or 0) >= _SAMPLED_WITHIN) and not (
            is_hungry or record.verdict.warning
        )
        vmem = vmem if vmem >= SMALLEST_TELLING or is_watched else 0
        rss = rss if rss >= SMALLEST_TELLING or (is_watched and rss < sampled_rss + (1 << 20)) else 0
    is_named = rss and 2 * sampled_rss >= rss and record.largest_process not in (str(record.job_id), SHEPHERD)
    largest = record.largest_process if is_named else None
    return record._replace(peak_vmem=vmem or None, peak_rss=rss or None, largest_process=largest)
