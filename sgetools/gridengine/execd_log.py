"""What execd's log says about single jobs.

Level W lines are the engine's own. At level E execd also repeats the first line of a job's `error` file, which the
job can write, so such a line counts only together with a second line or with the job's spool directory.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sgetools.gridengine.messages import Message, recent_messages
from sgetools.gridengine.task_key import TaskKey
from sgetools.gridengine.trace import complaint_in

LIMIT, SHEPHERD_FAILED, SHEPHERD_LOST = "limit", "shepherd_failed", "shepherd_lost"
SPOOL_FAILED, CANNOT_START = "spool_failed", "cannot_start"

_JOB = r"job (?P<job>\d{1,10})(?:\.(?P<task>\d{1,10}))?"
_AMOUNT = r" *\d{1,30}(?:\.\d+)?"
# Compiled on first use, since most commands read no such line.
_PATTERNS = (
    ("W", LIMIT, rf"{_JOB} exceeded (?P<hardness>[hs])\w+ wallclock time"),
    (
        "W",
        LIMIT,
        rf'{_JOB} exceeds job (?:master )?\w+ limit "(?P<limit>\w+)" of queue "(?P<queue>[^"]*)" '
        rf"\((?P<used>{_AMOUNT}) > limit:(?P<value>{_AMOUNT})\)",
    ),
    ("E", SHEPHERD_FAILED, rf"shepherd of {_JOB} exited with exit status = (?P<value>\d{{1,3}})$"),
    ("E", SHEPHERD_LOST, rf"shepherd of {_JOB} died through signal"),
    ("E", SHEPHERD_LOST, rf"abnormal termination of shepherd for {_JOB}:"),
    ("E", CANNOT_START, r'can\'t start job "(?P<job>\d{1,10})": (?P<cause>.*)'),
)


class ExecdEvent(NamedTuple):
    time: float
    kind: str
    job_id: int
    task_number: int
    """0 where the line has none, as in Open Cluster Scheduler's limit lines."""
    limit: str
    used: float
    value: float
    """The limit, already multiplied by slots; or the `failed` code of a shepherd."""
    queue: str
    text: str

    @property
    def task(self) -> TaskKey:
        return TaskKey(self.job_id, self.task_number)


def parse_events(messages: Sequence[Message]) -> Iterator[ExecdEvent]:
    for at, message in enumerate(messages):
        event = _parse_event(message)
        if event and event.kind == SHEPHERD_FAILED:
            # A job that never started gets three lines: this one, one on its missing usage, and the cause.
            usage, cause, *_ = [*(later.text for later in messages[at + 1 : at + 3]), "", ""]
            if usage.startswith("can't open usage file") and f"job {event.task}:" in usage:
                yield event._replace(text=complaint_in(cause) or event.text)
            elif usage.startswith(f"abnormal termination of shepherd for job {event.task}:"):
                yield event._replace(kind=SPOOL_FAILED)  # It was not killed, and yet its `exit_status` is empty.
        elif event:
            yield event


def recent_events(execd_spool: str, job_id: int) -> list[ExecdEvent]:
    """A kill is logged moments before it happens, so the end of the log is enough, however long the log is."""
    return list(parse_events(list(recent_messages(f"{execd_spool}/messages", f"job {job_id}", 1 << 20, following=2))))


def _parse_event(message: Message) -> ExecdEvent | None:
    for level, kind, pattern in _PATTERNS:
        if message.level == level and (match := re.match(pattern, message.text, re.ASCII)):
            found = {name: value for name, value in match.groupdict().items() if value}
            return ExecdEvent(
                time=message.time,
                kind=kind,
                job_id=int(found["job"]),
                task_number=int(found.get("task", 0)),
                limit=f"{found['hardness']}_rt" if "hardness" in found else found.get("limit", ""),
                used=float(found.get("used", 0)),
                value=float(found.get("value", 0)),
                queue=found.get("queue", "").partition("@")[0],
                text=found.get("cause", message.text),
            )
    return None
