"""A job's own word on how far it has come, kept in its job context.

A plain job has `progress=42`, `progress_message=...` and `progress_time=...`. The tasks of an array share one context,
so they take turns in a fixed number of entries: `progress.5=69:42:MESSAGE:TIME` is task 69. The context outlasts an
attempt, and the time tells whose word it is.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping
from typing import NamedTuple

from sgetools.gridengine.spool import JobSpool
from sgetools.system.text import printable

MAX_MESSAGE = 200
_ARRAY_ENTRIES = 64


class Progress(NamedTuple):
    percent: float
    message: str = ""


def context_for(progress: Progress, task_id: int | None, now: float) -> str:
    """Return the argument of `qalter -ac` that stores this progress. qalter has no way to quote a comma."""
    from urllib.parse import quote_plus

    message = quote_plus(printable(progress.message)[:MAX_MESSAGE])
    if task_id:
        return f"progress.{task_id % _ARRAY_ENTRIES}={task_id}:{progress.percent:g}:{message}:{int(now)}"
    return f"progress={progress.percent:g},progress_message={message or '+'},progress_time={int(now)}"


def read_progress(context: Mapping[str, str], task_id: int | None, since: float = 0) -> Progress | None:
    """Return the last word, unless it is known to date from before `since`."""
    from urllib.parse import unquote_plus  # Late, since the epilog needs only the trace.

    percent, message, stamp = (context.get(f"progress{part}", "") for part in ("", "_message", "_time"))
    if task_id:
        task, percent, message, stamp, *_ = f"{context.get(f'progress.{task_id % _ARRAY_ENTRIES}', '')}:::".split(":")
        percent = percent if task == str(task_id) else ""
    try:
        is_current = 0 <= float(percent) <= 100 and (not stamp or float(stamp) >= int(since))
        return Progress(float(percent), printable(unquote_plus(message)).strip()) if is_current else None
    except ValueError:
        return None


def note_in_trace(spool_directory: str, percent: float) -> None:
    """Leave the percentage on the job's host, in the one file there that the job may write. Advice on time uses it."""
    with contextlib.suppress(OSError), open(f"{spool_directory}/trace", "a") as trace:
        trace.write(f"sgetools progress {percent:g}\n")


def progress_in_trace(spool: JobSpool) -> float:
    """Return the percentage that `note_in_trace` last left, or 0."""
    found = re.findall(r"(?am)^sgetools progress (\d{1,3}(?:\.\d{1,2})?)$", spool.read("trace"))
    return min(float(found[-1]), 100) if found else 0
