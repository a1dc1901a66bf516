"""The kernel log's lines on a job's processes: the OOM killer's victims, and faults at the stack pointer."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

OOM_KILL, STACK_FAULT, _OTHER_FAULT = "oom_kill", "stack_fault", "other_fault"

# Compiled on first use, since most logs have none of these lines.
# Seconds since boot: microseconds in /dev/kmsg, and in brackets in dmesg and syslog.
_LINE = r"(?a)(?:\d+,\d+,(\d{1,18}),[^;]*;|[^\[]*\[ *(\d{1,12}\.\d+)\] )(.*)"
_CHOSEN = r"(?a)oom-kill:.*?(?:,oom_memcg=([^,]*))?,task_memcg=([^,]*),task=.*,pid=(\d+),uid=(\d+)$"
_KILLED = r"(?a)(?:(?:Memory cgroup o|O)ut of memory[^:]*: )?Killed process (\d+)[ ,].*total-vm:"
_UID = r"(?a)\bUID[: ](\d+)"
_SEGFAULT = r"(?a).{0,16}\[(\d+)\]: segfault at ([0-9a-f]{1,16}) ip \w+ sp ([0-9a-f]{1,16}) "
_CLOCK = r"(?am)^\d+,\d+,(\d{1,18}),[^;]*;sgetools: the time is (\d{1,12}\.\d+)$"
_STACK_REACH = 1 << 16


class KernelEvent(NamedTuple):
    time: float
    kind: str
    pid: int
    uid: int | None
    cgroup: str
    text: str
    full_cgroup: str = ""
    """The one that reached its limit. Empty if the host itself ran out."""


class Suspect(NamedTuple):
    """What is known of the processes of a job that has ended."""

    start: float
    end: float
    pids: Collection[int]
    cgroup: str
    """A name that is in the cgroup path of this job alone, if it has a cgroup."""
    uid: int | None


class Match(NamedTuple):
    text: str = ""
    certain: bool = False
    full_cgroup: str = ""


def parse_kernel_log(text: str, booted: float) -> Iterator[KernelEvent]:
    chosen: dict[int, tuple[int, str, str]] = {}
    for line in text.split("\n"):
        if not ("Killed process" in line or "oom-kill:" in line or "segfault" in line):
            continue
        if not (stamped := re.match(_LINE, line[:2000])):
            continue
        when, message = booted + (float(stamped[2]) if stamped[2] else int(stamped[1]) / 1e6), stamped[3]
        if match := re.match(_CHOSEN, message):
            chosen[int(match[3])] = int(match[4]), match[2], match[1] or ""
        elif match := re.match(_KILLED, message):
            named = re.findall(_UID, message)
            uid, cgroup, full = chosen.get(int(match[1]), (int(named[-1]) if named else None, "", ""))
            yield KernelEvent(when, OOM_KILL, int(match[1]), uid, cgroup, message, full)
        elif match := re.match(_SEGFAULT, message):
            is_at_the_stack = abs(int(match[2], 16) - int(match[3], 16)) <= _STACK_REACH
            yield KernelEvent(when, STACK_FAULT if is_at_the_stack else _OTHER_FAULT, int(match[1]), None, "", message)


def clock_line(now: float) -> str:
    """Return a line for the kernel log that ties its clock to ours. NTP steers only ours, so they drift apart."""
    return f"sgetools: the time is {now:.3f}"


def boot_time_in(text: str, since: float) -> float | None:
    """Return when the log's clock stood at 0, if a `clock_line` has been written since then."""
    stamp, now = [("0", "0"), *re.findall(_CLOCK, text)][-1]
    return float(now) - int(stamp) / 1e6 if float(now) >= since else None


def match_event(events: Collection[KernelEvent], kind: str, job: Suspect) -> Match:
    """Return the line of this kind that is about the job.

    It is certain by process or cgroup. A process too short-lived to be known counts if it died as the job did, and
    none died nearer to that moment.
    """
    alike = (event for event in events if (event.kind == OOM_KILL) == (kind == OOM_KILL))
    during = [event for event in alike if job.start - 1 <= event.time <= job.end + 2]
    during.sort(key=lambda event: abs(event.time - job.end))
    for event in during:
        if event.pid in job.pids or (job.cgroup and job.cgroup in event.cgroup.split("/")):
            return Match(event.text, True, event.full_cgroup) if event.kind == kind else Match()
    for event in during:
        if event.time >= job.end - 2 and event.uid in (None, job.uid) and not (job.cgroup and event.cgroup):
            return Match(event.text, False, event.full_cgroup) if event.kind == kind else Match()
    return Match()
