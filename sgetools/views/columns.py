"""How the values of rows read for a person. The terminal and the browser show the same words."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sgetools.gridengine.values import format_bytes, format_duration, format_plain, whole
from sgetools.system.text import printable
from sgetools.views.rows import Row


def format_time(stamp: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(stamp))


def format_size(number: float) -> str:
    """Return bytes for reading only: not every engine takes `T` in a request."""
    for letter, unit in (("P", 1 << 50), ("T", 1 << 40)):
        if unit <= number < math.inf:
            return f"{whole(round(number / unit, 1))}{letter}"
    return format_bytes(number)


def format_counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {state}" for state, count in counts.items())


def format_numbers(numbers: Sequence[int], most: int = 20) -> str:
    return ", ".join(map(str, numbers[:most])) + f" and {len(numbers) - most} more" * (len(numbers) > most)


def format_typed(amount: float, type_name: str | None) -> str:
    """Return an amount as its resource's type in `qconf -sc` has it: a size, a duration or a number."""
    return {"MEMORY": format_size, "TIME": format_duration}.get(type_name or "", format_plain)(amount)


def format_usage(bar: dict[str, Any]) -> str:
    show = format_size if bar["unit"] == "bytes" else format_duration
    where = f" on {bar['host']}" if bar["host"] else ""
    if not bar["available"]:
        return show(bar["used"]) + where
    share = bar["used"] / bar["available"]
    return f"{show(bar['used'])} of {show(bar['available'])} ({bar['request']}){where}, {share:.0%}"


def format_consumables(consumables: list[dict[str, Any]]) -> str:
    amounts = (
        (item["name"], *(format_typed(item[key], item["type"]) for key in ("used", "capacity"))) for item in consumables
    )
    return ", ".join(f"{name} {used}/{capacity}" for name, used, capacity in amounts)


def format_event(line: dict[str, Any]) -> str:
    """Return what a line of a job's activity is about: `started task 3, attempt 2`."""
    which = (f"{name} {line[key]}" for name, key in (("task", "task_id"), ("attempt", "attempt")) if line[key])
    return f"{line['event']} {', '.join(which)}".strip()


class Column(NamedTuple):
    title: str
    show: Callable[[Any], str] = str
    is_number: bool = False

    def text(self, value: object) -> str:
        return "" if value is None else printable(self.show(value))


def _number(title: str, show: Callable[[Any], str] = str) -> Column:
    return Column(title, show, is_number=True)


_COMMON = {
    "job_id": _number("Job"),
    "name": Column("Name"),
    "state": Column("State"),
    "percent": _number("Done", lambda percent: f"{int(percent)}%"),
    "reason": Column("Reason"),
    "limit": Column("Limit"),
    "diagnosis": Column("Diagnosis"),
    "exit_status": _number("Exit"),
    "queue": Column("Queue"),
    "host": Column("Host"),
    "start_time": Column("Started", format_time),
    "end_time": Column("Ended", format_time),
    "wallclock": _number("Time", format_duration),
    "cpu": _number("CPU", format_duration),
    "memory": _number("Memory", format_size),
}
JOB_COLUMNS = _COMMON | {
    "owner": Column("User"),
    "project": Column("Project"),
    "slots": _number("Slots"),
    "tasks": _number("Tasks"),
    "task_states": Column("Task states", format_counts),
    "requests": Column("Requests", lambda requests: ",".join(f"{name}={text}" for name, text in requests.items())),
    "submission_time": Column("Submitted", format_time),
    "failed_attempts": _number("Failed attempts"),
    "average_task_time": _number("Average task", format_duration),
    "longest_task_time": _number("Longest task", format_duration),
    "priority": _number("Priority", "{:.4f}".format),
    "urgency": _number("Urgency", "{:.2f}".format),
    "tickets": _number("Tickets", "{:.2f}".format),
    "posix_priority": _number("POSIX", "{:.2f}".format),
    "eligible": Column("Eligible", lambda eligible: "yes" if eligible else "no"),
    "waiting_for": Column("Waits for"),
    "can_run": Column("Can run", lambda can_run: "yes" if can_run else "never"),
}
TASK_COLUMNS = {"task_id": _number("Task"), "attempts": _number("Attempts"), "message": Column("Message")} | _COMMON
USUAL_TASK_COLUMNS = (
    "task_id", "state", "percent", "host", "start_time", "wallclock", "memory", "exit_status", "attempts", "diagnosis",
)  # fmt: skip


def cell_text(row: Row, key: str, columns: dict[str, Column]) -> str:
    """Return the text of one cell of a table. A plain job's one task is not worth counting."""
    return "" if key == "task_states" and not row["is_array"] else columns[key].text(row[key])
