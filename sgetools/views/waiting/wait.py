"""The answer on one waiting job."""

from __future__ import annotations

from typing import NamedTuple

NEVER = "never"
WAITING_FOR = {
    "slots": "free slots",
    "resource": "a resource",
    "quota": "a quota",
    "access": "access",
    "queue": "a queue to open",
    "calendar": "a calendar",
    "reservation": "a reservation",
    "task_limit": "its own tasks",
    "job_limit": "its owner's other jobs",
    "start_time": "its start time",
    "dependency": "another job",
    "hold": "a release",
    "turn": "its turn",
    "unknown": "what cannot be told",
}
"""Each word, and what it means after "waits for"."""


class Wait(NamedTuple):
    waiting_for: str
    message: str
    advice: str = ""
    can_run: bool | None = None
    expected_start: float | None = None
    is_estimate: bool = False
    jobs_ahead: int | None = None
    suggestion: dict[str, int] = {}
    fix: str = ""
    evidence: str = ""
    is_inferred: bool = False


def reason_in_words(word: str) -> str:
    """Return what the jobs that a summary counts under this word do."""
    return "can never start" if word == NEVER else f"wait for {WAITING_FOR[word]}"
