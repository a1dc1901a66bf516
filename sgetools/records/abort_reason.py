"""The abort-reason file: a record as `key=value` lines. docs/abort-reason-file.md describes each key."""

from __future__ import annotations

import os
import re
from typing import Any, Union

from sgetools.diagnosis.record import Record
from sgetools.diagnosis.verdict import Verdict
from sgetools.errors import SgetoolsError
from sgetools.gridengine.values import whole
from sgetools.system.text import printable

FORMAT = 1
MAX_BYTES = 1 << 16
_MAX_VALUE = 1000
_LEAST = {"limit_slots": 1, "exit_status": -255}
_GIST = re.compile(rb"\n(?:reason|confidence|limit|cause|signal|exit_status)=\w+")
_FACTS = Record._fields[4:-1]
_KEYS = ("job_id", "task_id", "pe_task_id", *Verdict._fields, *_FACTS)
_NUMBERS = frozenset(
    ("format", "job_id", "task_id", "limit_value", "used", "limit_slots", "exit_status", "failed", "slots", "task_step")
    + ("submission_time", "start_time", "end_time", "wallclock", "cpu", "peak_vmem", "peak_rss", "reservation")
    + ("needed", "progress", "output_offset")
)

Keys = dict[str, Union[str, float]]


def keys_of(record: Record) -> Keys:
    """Return the keys that a record has, in the file's order and with every value fit for one line."""
    keys: Keys = {"format": FORMAT}
    values: tuple[Any, ...] = (record.job_id, record.task_id, record.pe_task_id, *record.verdict, *record[4:-1])
    for key, value in zip(_KEYS, values):
        if value or value == 0:
            keys[key] = whole(value) if key in _NUMBERS else printable(value)[:_MAX_VALUE]
    keys.update(record.later_keys)
    return keys


def dump_record(record: Record) -> bytes:
    return "".join(f"{key}={value}\n" for key, value in keys_of(record).items()).encode()


def parse_record(data: bytes) -> Record:
    """Return the record in a file. Raises SgetoolsError if it is none, or of a later format."""
    found: dict[str, Any] = {}
    for line in data.decode("utf-8-sig", "replace").split("\n"):
        key, _, value = line.removesuffix("\r").partition("=")
        if key in _NUMBERS:
            found[key] = _number(key, value)
        elif value:
            found[printable(key)] = printable(value)[:_MAX_VALUE]
    if missing := {"format", "job_id", "reason", "end_time"} - found.keys():
        raise SgetoolsError(f"not an abort-reason file: it has no {min(missing)}")
    if (number := found.pop("format")) > FORMAT:
        raise SgetoolsError(f"format {number} needs a newer sgetools")
    verdict = Verdict(**{key: found.pop(key) for key in Verdict._fields if key in found})
    facts = {key: found.pop(key) for key in _KEYS if key in found}
    return Record(verdict=verdict, later_keys=tuple(found.items()), **facts)


def read_gist(path: str, start_time: int, end_time: int) -> bytes:
    """Return just the lines that decide a file's outcome, if it is of the attempt with these times.

    It is four times as quick as `parse_record`, for a report on very many.
    """
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            data = os.read(descriptor, 1 << 13)
        finally:
            os.close(descriptor)
    except OSError:
        return b""
    has_times = b"\nstart_time=%d\nend_time=%d\n" % (start_time, end_time) in data
    is_it = has_times and data.startswith(b"format=1\n") and b"\npe_task_id=" not in data
    return b"".join(_GIST.findall(data)) if is_it else b""


def _number(key: str, value: str) -> float:
    try:
        if _LEAST.get(key, 0) <= (number := float(value)) < (2**33 if key.endswith("_time") else 2**63):
            return whole(number)
    except ValueError:
        pass
    raise SgetoolsError(f"{key} is not a number that it can be")
