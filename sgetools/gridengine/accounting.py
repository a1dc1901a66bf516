"""One line of an accounting file, in every dialect: 43 to 74 colon-separated fields, or a JSON object."""

from __future__ import annotations

import json
import math
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from sgetools.gridengine.complexes import parse_resource_list
from sgetools.gridengine.failures import AFTER_JOB, PATH_FAILURES, REQUEUEING, START_FAILURES
from sgetools.gridengine.task_key import TaskKey
from sgetools.gridengine.values import epoch_seconds

CLOCK_SLACK = 120
"""An entry is written a little after its end time, and two hosts' clocks differ."""
_CATEGORY = 39
# Only the category can hold colons. It ends where `iow`, `pe_taskid` and `maxvmem` follow.
_AFTER_CATEGORY = re.compile(r":[\d.]+:(NONE|\d+\.[^:]+):([\d.]+)(?=:|$)", re.ASCII)
_HARD_REQUESTS = re.compile(r"(?:^| )-l (\S+)")
_UNSET = dict.fromkeys(("NONE", "UNKNOWN", "(null)", "-"), "")
_LAST_TIME = 2**33
_END_TIME = rb'(?m)^(?:(?:[^:\n]*:){10}|\{.*?"end_time": ?)([1-9]\d{8,15})[:,}]'


class Entry(NamedTuple):
    """One attempt of one task, or one parallel task. Times are epoch seconds, and 0 where the engine has none."""

    job_id: int
    task_id: int
    """0 for a job that is no array."""
    pe_task: str
    name: str
    owner: str
    project: str
    queue: str
    host: str
    submission_time: float
    start_time: float
    end_time: float
    failed: int
    exit_status: int
    wallclock: float
    cpu: float
    max_rss: float
    max_vmem: float
    slots: int
    pe: str
    category: str
    reservation: int
    deleted_by: str
    written_about: float = 0
    """For an entry with no end time, the end time of its neighbour in the file."""
    written_by: float = math.inf
    """The same, if that neighbour follows it."""
    group: str = ""
    department: str = ""

    @property
    def task(self) -> TaskKey:
        return TaskKey(self.job_id, self.task_id or 1)

    @property
    def may_end_later_by(self) -> float:
        """How long after `written_by` it may have ended. A host reports a failed start at once, and an end late."""
        return CLOCK_SLACK if self.failed in START_FAILURES and not self.end_time else 0

    @property
    def succeeded(self) -> bool:
        return not (self.failed or self.exit_status or self.deleted_by or self.was_forced)

    @property
    def deleter(self) -> str:
        """The person who deleted or rescheduled it, on an engine that records that."""
        return "" if self.deleted_by.startswith(("execd@", "qmaster@")) else self.deleted_by.partition("@")[0]

    @property
    def is_bare_sigkill(self) -> bool:
        """Whether it died of SIGKILL, with no word on who sent that."""
        return self.failed == AFTER_JOB and self.exit_status == 137 and not self.deleted_by

    @property
    def time(self) -> float:
        return self.end_time or self.start_time or self.submission_time

    @property
    def requeued(self) -> bool:
        """Whether the job may have run again afterwards."""
        return self.failed in REQUEUEING

    @property
    def was_forced(self) -> bool:
        """`qdel -f`: qmaster wrote the record by itself, with no word from the host on what the job used."""
        return self.failed in (0, 37) and not (self.exit_status or self.wallclock or self.cpu or self.max_rss)

    @property
    def requests(self) -> dict[str, str]:
        return requests_in(self.category).copy()


@lru_cache(maxsize=4096)
def requests_in(category: str) -> dict[str, str]:
    return parse_resource_list(",".join(_HARD_REQUESTS.findall(f" {category} ".partition(" -soft ")[0])))


def is_comment(line: bytes) -> bool:
    return line.removeprefix(b"\xef\xbb\xbf").lstrip()[:1] in (b"", b"#")


def parse_entry(line: bytes) -> Entry | None:
    """Return a line's entry, or None for a comment and for a line that is damaged or half written."""
    text = line.decode("utf-8", "replace").removeprefix("\ufeff").strip()
    try:
        entry = _from_json(json.loads(text)) if text.startswith("{") else _from_fields(text)
        if entry.failed in PATH_FAILURES and entry.start_time and entry.max_rss:
            entry = entry._replace(failed=0)  # It ran to its end, and then no epilog could be started.
        return entry if _is_possible(entry) and not text.startswith("#") else None
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
        return None


def parse_entries(block: bytes, lines: Iterable[bytes]) -> Iterator[Entry | None]:
    """Return the entries of some lines of a block, given in their order there. None stands for a damaged line."""
    position, dated = 0, None
    for line in filter(None, lines):
        entry = parse_entry(line)
        if entry and not entry.end_time:
            if dated is None:
                dated = [(match.start(), epoch_seconds(int(match[1]))) for match in re.finditer(_END_TIME, block)]
            position = block.find(line, position) + len(line.rstrip())
            if (following := bisect_left(dated, (position,))) < len(dated):
                entry = entry._replace(written_about=dated[following][1], written_by=dated[following][1])
            elif dated:
                entry = entry._replace(written_about=dated[-1][1])
        if entry or not is_comment(line):
            yield entry


def _is_possible(entry: Entry) -> bool:
    amounts = entry.wallclock, entry.cpu, entry.max_rss, entry.max_vmem
    counts = entry.job_id, entry.task_id, entry.failed, entry.exit_status, entry.reservation
    return (
        sum(map(abs, amounts + counts)) < 2**63  # False for nan as well.
        and 0 <= entry.submission_time < _LAST_TIME
        and 0 <= entry.start_time < _LAST_TIME
        and 0 <= entry.end_time < _LAST_TIME
        and 0 <= entry.slots < 2**31
    )


def time_of(line: bytes) -> float:
    entry = parse_entry(line)
    return entry.time if entry else 0


def _from_fields(text: str) -> Entry:
    f = text.split(":", _CATEGORY)
    after = _AFTER_CATEGORY.search(f[_CATEGORY])
    if not after:
        raise ValueError("the record is cut short")
    # Since 6.2: arid, ar_submission_time. Then Univa's: job_class, qdel_info, and more.
    _, reservation, _, _, deleted_by, *_ = [*f[_CATEGORY][after.end() :].split(":", 5), "", "", "", ""]
    blank = _UNSET.get  # `known`, without the call: this is a report's inner loop.
    category = f[_CATEGORY][: after.start()]
    return Entry._make((
        int(f[5]), int(f[35]), blank(after[1], after[1]), f[4], f[3], blank(f[31], f[31]), blank(f[0], f[0]),
        blank(f[1], f[1]), epoch_seconds(int(f[8])), epoch_seconds(int(f[9])), epoch_seconds(int(f[10])), int(f[11]),
        int(f[12]), float(f[13]), float(f[36]) or float(f[14]) + float(f[15]), float(f[16]) * 1024, float(after[2]),
        int(f[34]), blank(f[33], f[33]), blank(category, category), int(reservation or 0),
        deleted_by if "@" in deleted_by else "", 0, math.inf, f[2], f[32],
    ))  # fmt: skip


def _from_json(fields: dict[str, Any]) -> Entry:
    groups = fields.get("usage", {})
    usage = groups.get("rusage", {}) | groups.get("eusage", groups.get("usage", {}))
    text = {key: known(value) for key, value in fields.items() if isinstance(value, str)}
    times = (epoch_seconds(int(fields.get(key, 0))) for key in ("submission_time", "start_time", "end_time"))
    submitted, started, ended = times
    return Entry(
        int(fields["job_number"]), int(fields.get("task_number", 0)), text.get("pe_taskid", ""),
        str(fields.get("job_name", "")), text["owner"], text.get("project", ""), text.get("qname", ""),
        text.get("hostname", ""), submitted, started, ended, int(fields["failed"]), int(fields["exit_status"]),
        float(usage.get("ru_wallclock", 0)), float(usage.get("cpu", 0)),
        max(float(usage.get("maxrss", 0)), float(usage.get("ru_maxrss", 0)) * 1024), float(usage.get("maxvmem", 0)),
        int(fields.get("slots", 1)), text.get("granted_pe", ""), text.get("category", ""), int(fields.get("arid", 0)),
        text.get("deleted_by", ""), group=text.get("group", ""), department=text.get("department", ""),
    )  # fmt: skip


def known(text: str) -> str:
    """Return the text, or nothing if it is one of the words that stand for no value."""
    return _UNSET.get(text, text)
