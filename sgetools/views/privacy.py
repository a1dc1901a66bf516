"""What a caller may see of a job that is not theirs, unless they are root or a manager.

Each list says what is allowed, so whatever is added to a view stays private until it is named here.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from sgetools.gridengine.messages import parse_message

if TYPE_CHECKING:
    from sgetools.views.why import Answer

# What `qstat -r` and accounting show to everyone, and what follows from it.
_JOB_KEYS = frozenset((
    "job_id", "task_id", "name", "owner", "project", "is_array", "is_restricted", "rerun_of", "rerun_as",
    "state", "reason", "limit", "diagnosis", "reasons", "failures", "tasks", "task_states", "percent",
    "eligible", "waiting_for", "waits_for", "can_run", "jobs_ahead", "expected_start", "start_is_estimate",
    "slots", "queue", "host", "queues", "hosts", "requests", "priority", "urgency", "tickets", "posix_priority",
    "submission_time", "start_time", "end_time", "wallclock", "cpu", "memory", "exit_status",
    "failed_attempts", "average_task_time", "longest_task_time",
))  # fmt: skip
# A record is made to be read by everyone. The engine's own error text is not: it quotes the arguments.
_ANSWER_FIELDS = ("record", "path", "state", "fix", "rerun_of", "rerun_as", "wait")
_REMEDY_FIELDS = ("advice", "suggestion", "retryable")

_JOB, _NAME = r"job(?:-array task)? \"?[\d.]+\"?", r"[\w.@-]+"
# How the daemons' lines may begin. They go on to quote what a shepherd, a job or a JSV has said.
_LOG_LINES = (
    rf"{_JOB} exceeded \w+ wallclock time - [\w ]+",
    rf'{_JOB} exceeds job [\w ]+ "\w+" of queue "{_NAME}" \([\d. ]+ > limit:[\d. ]+\) - [\w ]+',
    rf"{_JOB} failed on host {_NAME} [\w ,/-]+ because:"
    rf"(?: {_JOB} died through signal \w+ \(\d+\)| manual/auto rescheduling)?",
    rf"{_JOB} finished on host {_NAME}",
    rf"shepherd of {_JOB} (?:exited with exit status = \d+|died through signal = \d+)",
    rf"(?:rescheduling|reaping|can't start|abnormal termination of shepherd for) {_JOB}",
    rf"(?:warning: )?{_NAME} (?:has registered the|has deleted|forced the deletion of) {_JOB}(?: for deletion)?",
    rf"tightly integrated parallel task [\d.]+ task {_NAME} failed - killing job",
    rf"queue {_NAME} marked QERROR as result of job \d+'s failure(?: at host {_NAME})?",
    rf"can't open usage file \"[\w./]+\" for {_JOB}",
    rf"(?:starting up|controlled shutdown) [\w .()-]+|(?:execd on|local configuration) {_NAME} [\w -]+",
    r"(?:qmaster (?:will|soft|hard)|read job database) [\w .]+",
)
LEFT_OUT = "[for the cell's managers]"


def public_parts(parts: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in parts.items() if key in _JOB_KEYS}


def public_answer(answer: Answer) -> Answer:
    remedy = type(answer.remedy)(**{name: getattr(answer.remedy, name) for name in _REMEDY_FIELDS})
    return type(answer)(remedy=remedy, **{name: getattr(answer, name) for name in _ANSWER_FIELDS})


def public_log_line(line: str) -> str:
    """Return a line of a daemon's log as far as it is known to be the daemon's own words."""
    if not (message := parse_message(line)):
        return LEFT_OUT
    known = re.match("|".join(_LOG_LINES), message.text, re.ASCII)
    rest = message.text[known.end() if known else 0 :]
    return f"{line.removesuffix(rest).rstrip()} {LEFT_OUT}" if rest.strip() else line
