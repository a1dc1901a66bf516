"""The record of one attempt: a verdict, and the facts around it."""

from __future__ import annotations

import re
from typing import NamedTuple

from sgetools.diagnosis.reasons import reason_named
from sgetools.diagnosis.verdict import Outcome, Verdict
from sgetools.gridengine.task_key import TaskKey


class Record(NamedTuple):
    """One attempt's verdict and facts. The fields are keys of the abort-reason file, and None where unknown."""

    job_id: int
    verdict: Verdict
    task_id: int | None = None
    pe_task_id: str | None = None
    signal: str | None = None
    exit_status: int | None = None
    failed: int | None = None
    job_name: str | None = None
    owner: str | None = None
    host: str | None = None
    queue: str | None = None
    slots: int | None = None
    reservation: int | None = None
    submission_time: int | None = None
    start_time: int | None = None
    end_time: int | None = None
    wallclock: float | None = None
    cpu: float | None = None
    peak_vmem: float | None = None
    peak_rss: float | None = None
    largest_process: str | None = None
    memory_samples: str | None = None
    task_step: int | None = None
    limits: str | None = None
    progress: float | None = None
    output_file: str | None = None
    output_offset: int | None = None
    later_keys: tuple[tuple[str, str], ...] = ()
    """Those of a file that a later release wrote, as text."""

    @property
    def task(self) -> TaskKey:
        return TaskKey(self.job_id, self.task_id or 1)

    @property
    def reason(self) -> str:
        return self.verdict.reason

    @property
    def outcome(self) -> Outcome:
        key = reason_named(self.reason).detail
        detail = getattr(self.verdict if key in Verdict._fields else self, key)
        label, cause = f"{self.reason} {detail}" if detail else self.reason, self.verdict.cause or ""
        return Outcome(self.reason, self.verdict.limit or "", label, "" if self.reason == "completed" else cause)

    @property
    def requested_limits(self) -> dict[str, int]:
        """The limits that the job asked for or got by default, as for `qsub -l`."""
        return {name: int(value) for name, value in re.findall(r"(?a)\b([hs]_[a-z]+)=(\d{1,19})\b", self.limits or "")}

    @property
    def samples(self) -> list[tuple[int, int, int]]:
        """The watcher's samples: seconds since dispatch, and bytes of virtual and of resident memory."""
        found = re.findall(r"(?a)\b(\d{1,12}):(\d{1,12}):(\d{1,12})\b", self.memory_samples or "")
        return [(int(at), int(vmem) << 20, int(rss) << 20) for at, vmem, rss in found]

    def with_verdict(self, verdict: Verdict) -> Record:
        return self._replace(verdict=verdict)

    def filled_from(self, other: Record) -> Record:
        """Return this record with the other's facts where it has none."""
        return Record._make(theirs if ours is None else ours for ours, theirs in zip(self, other))
