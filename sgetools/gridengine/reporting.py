"""The job log in the reporting file."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from sgetools.gridengine.accounting import known
from sgetools.gridengine.journal import Journal, matching_lines
from sgetools.gridengine.values import epoch_seconds

_PATTERNS = (rb":job_log:\d+:\w+:%d:", rb'"job_number": ?%d\b')
_DELETED = [re.compile(rb'job deleted["\r\n]')]
_TIME = re.compile(rb'(?:\{"time": ?)?(\d{9,16})')
_KEYS = (
    "type", "event_time", "event", "job_number", "task_number", "user", "host", "submission_time", "job_name", "owner",
    "message",
)  # fmt: skip
_BLOCKS_WITHOUT_A_DATE = 64
DELETED = "deleted"
"""The event of a person's qdel."""
_TIDIED_UP = "removed"


class JobEvent(NamedTuple):
    """Something that happened to a job, from the job log or from qmaster's `messages`."""

    time: float
    event: str
    job_id: int
    task_id: int
    """0 for a job that is no array, and for an event on all of an array."""
    user: str
    host: str
    message: str
    job_name: str = ""
    owner: str = ""
    submission_time: float = 0
    failed: int = 0


def time_of(line: bytes) -> float:
    match = _TIME.match(line)
    return epoch_seconds(int(match[1])) if match else 0


def parse_job_event(line: bytes) -> JobEvent | None:
    text = line.decode("utf-8", "replace").strip()
    try:
        if text.startswith("{"):
            f = {"submission_time": 0} | json.loads(text)
            kind, stamp, event, job, task, user, host, submitted, name, owner, message = (str(f[key]) for key in _KEYS)
        else:
            fields = text.split(":", 19)
            _, kind, stamp, event, job, task, _, _, user, host, _, _, submitted, name, owner, *_, message = fields
        when, since, message = epoch_seconds(int(stamp)), epoch_seconds(int(submitted)), message.strip()
        # The daemons' own tidying up is logged as `deleted` too.
        event = _TIDIED_UP if event == DELETED and message != "job deleted" else event
        parsed = JobEvent(when, event, int(job), max(0, int(task)), user, host, message, name, known(owner), since)
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
        return None
    return parsed if kind == "job_log" and 0 <= when < 2**33 and 0 <= since < 2**33 else None


def job_events(reporting: Journal, job_id: int, since: float, task: int = 0) -> list[JobEvent]:
    """Return a job's events, or a task's, oldest first. With `since=0` only the end of the file is searched."""
    of_task = re.compile(rb':%d:(?:-1|0|%d):|"task_number": ?(?:-1|0|%d)\b' % (job_id, task, task))

    def parse(_: bytes, lines: list[bytes]) -> Iterator[JobEvent]:
        return filter(None, map(parse_job_event, filter(of_task.search, lines) if task else lines))

    events: list[JobEvent] = []
    for count, (begins, found) in enumerate(reporting.search_backwards(job_id, _PATTERNS, parse), 1):
        for event in reversed(found):
            if event.job_id == job_id and event.time >= since:
                events.append(event)
                if event.message == "new job":
                    return events[::-1]
        if 0 < begins < since or (not since and count >= _BLOCKS_WITHOUT_A_DATE):
            break
    return events[::-1]


def deletions_since(reporting: Journal, since: float) -> Iterator[JobEvent]:
    for span in reporting.spans_since(since):
        for block in reporting.blocks(span):
            events = filter(None, map(parse_job_event, matching_lines(block, _DELETED)))
            yield from (event for event in events if event.event == DELETED)
