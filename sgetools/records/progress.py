"""A job's own word on how far it has come, kept in its job context.

A plain job has `progress=42` and `progress_message=...`. The tasks of an array share one context, so they take
turns in a fixed number of entries: `progress.5=69:42:...` is task 69.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote_plus, unquote_plus

from sgetools.system.text import printable

MAX_MESSAGE = 200
_ARRAY_ENTRIES = 64


class Progress(NamedTuple):
    percent: float
    message: str = ""


def context_for(progress: Progress, task_id: int | None) -> str:
    """Return the argument of `qalter -ac` that stores this progress. qalter has no way to quote a comma."""
    message = quote_plus(printable(progress.message)[:MAX_MESSAGE])
    if task_id:
        return f"progress.{task_id % _ARRAY_ENTRIES}={task_id}:{progress.percent:g}:{message}"
    return f"progress={progress.percent:g},progress_message={message or '+'}"


def read_progress(context: Mapping[str, str], task_id: int | None) -> Progress | None:
    percent, message = context.get("progress", ""), context.get("progress_message", "")
    if task_id:
        task, percent, message = [*context.get(f"progress.{task_id % _ARRAY_ENTRIES}", "").split(":", 2), "", ""][:3]
        percent = percent if task == str(task_id) else ""
    try:
        return (
            Progress(float(percent), printable(unquote_plus(message)).strip()) if 0 <= float(percent) <= 100 else None
        )
    except ValueError:
        return None
