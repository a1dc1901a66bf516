"""Finding the entries of certain jobs in accounting, without parsing the other lines."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable

from sgetools.gridengine.accounting import CLOCK_SLACK, Entry, parse_entries
from sgetools.gridengine.job_index import JobIndex
from sgetools.gridengine.journal import Journal

_STAMP = rb"(?:\d{9,}|0):"
_PATTERNS = (rb":%d:[^:\n]*:-?\d+:" + _STAMP * 3, rb'"job_number": ?%d\b')
_JOB_NUMBER = rb'(?m)^(?:\{.*?"job_number": ?|(?:[^:\n]*:){5})(\d+).*'
OPEN_PAST = 30 * 86400
"""How far back a job is followed from an entry with no times. Rescheduling writes one, and resets the submission."""


def horizon(entries: Iterable[Entry]) -> float:
    """Return the time before which the job of these entries has no others."""
    begins = (
        entry.submission_time - CLOCK_SLACK if entry.submission_time else entry.written_about - OPEN_PAST
        for entry in entries
    )
    return min(begins, default=math.inf)


def entries_of(accounting: Journal, job_id: int, submitted: float = 0, task: int = 0) -> list[Entry]:
    """Return the entries with a job's number, oldest first, searching back to the newest such job's submission.

    `submitted` is that time, if the caller knows it. With `task`, most entries of other tasks are left out.
    """
    wanted, shared = {b"0", b"%d" % task}, dict[str, str]().setdefault

    def parse(block: bytes, lines: list[bytes]) -> list[Entry]:
        if task:  # The last line stays, to show which job has the number now.
            lines = [line for line in reversed(lines) if _bears_on(line, wanted) or line is lines[-1]][::-1]
        entries = [entry for entry in parse_entries(block, lines) if entry and entry.job_id == job_id]
        # An array's entries have most of their texts in common.
        return [Entry._make([shared(own, own) if type(own) is str else own for own in entry]) for entry in entries]

    parts: list[list[Entry]] = []
    earliest = submitted - CLOCK_SLACK if submitted else math.inf
    index = JobIndex(accounting, job_id)
    for begins, entries in accounting.search_backwards(job_id, _PATTERNS, parse, index.time_if_without):
        parts.append(entries)
        earliest = min(earliest, horizon(entries))
        if 0 < begins < earliest < math.inf:
            break
    index.save()
    return [entry for entries in reversed(parts) for entry in entries]


def lines_of_jobs(block: bytes, job_ids: Collection[int]) -> list[bytes]:
    return [match[0] for match in re.finditer(_JOB_NUMBER, block) if len(match[1]) < 11 and int(match[1]) in job_ids]


def _bears_on(line: bytes, tasks: set[bytes]) -> bool:
    """Return whether a line is of one of these tasks, or has a `failed` code, which may concern the whole job.

    A task whose entry has no times joins `tasks`: only its earlier entries can show that they are another job's.
    """
    if line.startswith(b"{"):
        number = line.partition(b'"task_number":')[2].partition(b",")[0].strip() or b"0"
        has_failed, is_timeless = b'"failed":0,' not in line, b'"submission_time":0,' in line
    elif len(fields := line.split(b":", 36)) == 37:
        number, has_failed, is_timeless = fields[35], fields[11] != b"0", fields[8] == b"0"
    else:
        return False
    if is_timeless:
        tasks.add(number)
    return has_failed or number in tasks
