"""The abort-reason file: `key=value` lines. docs/abort-reason-file.md describes each key."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

from sgetools.diagnosis.evidence import Evidence
from sgetools.diagnosis.phrases import signal_name, wallclock
from sgetools.diagnosis.verdict import Verdict
from sgetools.errors import SgetoolsError
from sgetools.gridengine.values import whole
from sgetools.text import printable

FORMAT = 1
MAX_BYTES = 1 << 16
_MAX_VALUE = 1000
_LEAST = {"limit_slots": 1, "exit_status": -255}
_GIST = re.compile(rb"\n(reason|limit|signal|exit_status)=(\w+)")
_NUMBERS = frozenset(
    ("format", "job_id", "task_id", "limit_value", "used", "limit_slots", "exit_status", "failed", "slots")
    + ("submission_time", "start_time", "end_time", "wallclock", "cpu", "peak_vmem", "peak_rss", "reservation")
)

Record = dict[str, Any]
"""Numbers are numbers and the rest is text. A key that does not apply is absent."""


def make_record(evidence: Evidence, verdict: Verdict) -> Record:
    attempt, usage, peaks = evidence.attempt, evidence.usage, evidence.peaks
    last_logged = max((event.time for event in evidence.events), default=evidence.now)
    logged_vmem = verdict.used if verdict.limit in ("h_vmem", "s_vmem") and not verdict.task_host else 0
    return tidy(
        {
            "format": FORMAT,
            "job_id": attempt.job_id,
            "task_id": attempt.task_number if attempt.is_array else None,
            "pe_task_id": attempt.pe_task,
            **verdict._asdict(),
            "signal": signal_name(usage.signal) if usage and usage.signal else None,
            "exit_status": usage and usage.exit_status,
            "failed": evidence.failed or None,
            "job_name": attempt.job_name,
            "owner": attempt.owner,
            "host": attempt.host,
            "queue": attempt.queue,
            "slots": attempt.slots or None,
            "reservation": attempt.reservation or None,
            "submission_time": int(attempt.submission_time) if 0 < attempt.submission_time < 2**33 else None,
            "start_time": usage and int(usage.start_time),
            "end_time": int(usage.end_time if usage else last_logged),
            "wallclock": wallclock(evidence),
            "cpu": round(max(peaks.cpu, usage.cpu if usage else 0), 2) or None,
            "peak_vmem": max(peaks.vmem, logged_vmem or 0) or None,
            "peak_rss": max(peaks.rss, usage.max_rss if usage else 0) or None,
            "largest_process": peaks.largest_process,
            "memory_samples": ",".join(f"{at}:{vmem >> 20}:{rss >> 20}" for at, vmem, rss in peaks.series),
        }
    )


def tidy(fields: Mapping[str, object]) -> Record:
    """Without what is unknown, and with every value fit for one line."""
    return {
        key: whole(value) if isinstance(value, (int, float)) else printable(str(value))[:_MAX_VALUE]
        for key, value in fields.items()
        if value is not None and value != ""
    }


def dump_record(record: Record) -> bytes:
    return "".join(f"{key}={value}\n" for key, value in tidy(record).items()).encode()


def parse_record(data: bytes) -> Record:
    """Keys that a later release added are kept, as text."""
    record: Record = {}
    for line in data.decode("utf-8", "replace").split("\n"):
        key, _, value = line.removesuffix("\r").partition("=")
        record[printable(key)] = _number(key, value) if key in _NUMBERS else value
    record = tidy(record)
    if missing := {"format", "job_id", "reason", "end_time"} - record.keys():
        raise SgetoolsError(f"not an abort-reason file: it has no {min(missing)}")
    if record["format"] > FORMAT:
        raise SgetoolsError(f"format {record['format']} needs a newer sgetools")
    return record


def read_gist(path: str, end_time: int) -> tuple[tuple[bytes, bytes], ...]:
    """For a report on very many: just the keys of the verdict, if the file is of an attempt that ended then."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            data = os.read(descriptor, 1 << 13)
        finally:
            os.close(descriptor)
    except OSError:
        return ()
    is_it = data.startswith(b"format=1\n") and b"\nend_time=%d\n" % end_time in data and b"\npe_task_id=" not in data
    return tuple(_GIST.findall(data)) if is_it else ()


def _number(key: str, value: str) -> float:
    try:
        if _LEAST.get(key, 0) <= (number := float(value)) < (2**33 if key.endswith("_time") else 2**63):
            return number
    except ValueError:
        pass
    raise SgetoolsError(f"{key} is not a number that it can be")
