"""What qmaster's `messages` file says about single jobs.

It has `qdel -f` and failures at the stock `loglevel`, and a plain `qdel` only at `log_info`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from sgetools.gridengine.failures import LOGGED_STEPS
from sgetools.gridengine.messages import Message, recent_messages
from sgetools.gridengine.reporting import DELETED, JobEvent
from sgetools.gridengine.trace import without_arguments

TASK_FAILED = "task_failed"
"""The event whose message names the parallel task that qmaster killed the job for."""
START_FAILED = "start_failed"
"""The event whose message says why the job could not be started."""

_LOG_BYTES = 8 << 20
# Compiled on first use, since most questions need none of them.
_DELETION = (
    r"(?a)(?:warning: )?(\S+) (?:has registered the|has deleted|forced the deletion of) "
    r"job(?:-array task)? (\d{1,10})(?:\.(\d{1,10}))?(?: for deletion)?$"
)
_TASK_FAILED = r"(?a)tightly integrated parallel task (\d{1,10})\.\d+ task (\S+) failed"
_FAILED_ON_HOST = r"(?a)job (\d{1,10})\.(\d{1,10}) failed on host (\S+) +(?:general +)?(.*?) because: (.*)"


def logged_events(qmaster_spool: str, job_id: int = 0) -> Iterator[JobEvent]:
    """Return one job's events from the end of the log. With no number, all those that can change a job's reason."""
    for text in [f" {job_id}"] if job_id else [" delet", "tightly integrated"]:
        events = map(parse_logged_event, recent_messages(f"{qmaster_spool}/messages", text, _LOG_BYTES))
        yield from (event for event in events if event and job_id in (0, event.job_id))


def parse_logged_event(message: Message) -> JobEvent | None:
    if match := re.match(_DELETION, message.text):
        return JobEvent(message.time, DELETED, int(match[2]), int(match[3] or 0), match[1], "", message.text)
    if match := re.match(_TASK_FAILED, message.text):
        return JobEvent(message.time, TASK_FAILED, int(match[1]), 0, "", "", match[2])
    if (match := re.match(_FAILED_ON_HOST, message.text)) and match[4] in LOGGED_STEPS:
        cause, code = without_arguments(match[5]), LOGGED_STEPS[match[4]]
        return JobEvent(message.time, START_FAILED, int(match[1]), int(match[2]), "", match[3], cause, failed=code)
    return None
