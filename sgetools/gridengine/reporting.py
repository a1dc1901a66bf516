"""What qmaster notes about a job besides accounting: the reporting file's job log, and its own `messages`."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from sgetools.gridengine.journal import Journal, matching_lines
from sgetools.gridengine.messages import recent_messages
from sgetools.gridengine.values import epoch_seconds

_PATTERNS = (rb":job_log:\d+:\w+:%d:", rb'"job_number": ?%d\b')
_DELETED = [re.compile(rb'job deleted["\n]')]
_TIME = re.compile(rb'(?:\{"time": ?)?(\d{9,16})')
_BLOCKS_WITHOUT_A_DATE = 64
_LOG_BYTES = 8 << 20
# Compiled on first use, since most questions need neither.
_DELETION = (
    r"(?a)(?:warning: )?(\S+) (?:has registered the|has deleted|forced the deletion of) "
    r"job(?:-array task)? (\d{1,10})(?:\.(\d{1,10}))?(?: for deletion)?$"
)
_TASK_FAILED = r"(?a)tightly integrated parallel task (\d{1,10})\.\d+ task (\S+) failed"
TASK_FAILED = "task_failed"
"""The event whose message names the parallel task that qmaster killed the job for."""


class JobEvent(NamedTuple):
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

    @property
    def is_deletion(self) -> bool:
        """By a person. The daemons' own tidying up is called `deleted` too."""
        return self.event == "deleted" and (self.message == "job deleted" or bool(re.match(_DELETION, self.message)))


def time_of(line: bytes) -> float:
    match = _TIME.match(line)
    return epoch_seconds(int(match[1])) if match else 0


def parse_job_event(line: bytes) -> JobEvent | None:
    text = line.decode("utf-8", "replace").strip()
    try:
        if text.startswith("{"):
            f = json.loads(text)
            keys = ("type", "event_time", "event", "job_number", "task_number", "user", "host", "job_name", "owner")
            kind, stamp, event, job, task, user, host, name, owner, message = (
                str(f[key]) for key in (*keys, "message")
            )
        else:
            _, kind, stamp, event, job, task, _, _, user, host, _, _, _, name, owner, *_, message = text.split(":", 19)
        when = epoch_seconds(int(stamp))
        parsed = JobEvent(when, event, int(job), max(0, int(task)), user, host, message.strip(), name, owner)
    except (ValueError, KeyError, OverflowError, RecursionError):
        return None
    return parsed if kind == "job_log" and 0 <= when < 2**33 else None


def job_events(reporting: Journal, job_id: int, since: float) -> list[JobEvent]:
    """Oldest first, back to the job's submission. With `since=0` only the end of the file is searched."""
    events: list[JobEvent] = []
    for count, (block_time, lines) in enumerate(reporting.search_backwards(job_id, _PATTERNS), 1):
        for event in filter(None, map(parse_job_event, lines)):
            if event.job_id == job_id and event.time >= since:
                events.append(event)
                if event.message == "new job":
                    return events[::-1]
        if 0 < block_time < since or (not since and count >= _BLOCKS_WITHOUT_A_DATE):
            break
    return events[::-1]


def deletions_since(reporting: Journal, since: float) -> Iterator[JobEvent]:
    for span in reporting.spans_since(since):
        for block in reporting.blocks(span):
            events = filter(None, map(parse_job_event, matching_lines(block, _DELETED)))
            yield from (event for event in events if event.is_deletion)


def logged_events(qmaster_spool: str, job_id: int) -> Iterator[JobEvent]:
    """qmaster logs `qdel -f` and a parallel task's failure at any level, and a plain `qdel` only at `log_info`."""
    for message in recent_messages(f"{qmaster_spool}/messages", f" {job_id}", _LOG_BYTES):
        if (match := re.match(_DELETION, message.text)) and int(match[2]) == job_id:
            yield JobEvent(message.time, "deleted", job_id, int(match[3] or 0), match[1], "", message.text)
        elif (match := re.match(_TASK_FAILED, message.text)) and int(match[1]) == job_id:
            yield JobEvent(message.time, TASK_FAILED, job_id, 0, "", "", match[2])
