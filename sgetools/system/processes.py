"""Whether jobs and processes are alive, from /proc. Read as root, since `hidepid` would hide it from others."""

from __future__ import annotations

import os
import signal
import time

from sgetools.system.privileges import ROOT, acting_as


def pid_exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True


def shepherd_is_alive(pid: int) -> bool:
    with acting_as(ROOT):
        status = _status(pid)
    return b"shepherd" in status.partition(b"\n")[0] and not _has_ended(status)


def groups_of(pid: int | str) -> list[int]:
    """Return a process's supplementary groups, or none once it has ended."""
    status = _status(pid)
    return [] if _has_ended(status) else list(map(int, status.partition(b"\nGroups:")[2].partition(b"\n")[0].split()))


def group_members(groups: set[int]) -> dict[int, list[float]]:
    """Return, for each of these groups that is in use, when each of its processes began."""
    members: dict[int, list[float]] = {}
    booted = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
    with acting_as(ROOT):
        for pid in filter(str.isdigit, os.listdir("/proc") if groups else ()):
            for group in groups.intersection(groups_of(pid)):
                if fields := _read(pid, "stat").rpartition(b")")[2].split():
                    members.setdefault(group, []).append(booted + int(fields[19]) / os.sysconf("SC_CLK_TCK"))
    return members


def ancestors() -> list[int]:
    """Return this process's parent, the parent of that, and so on, as far as /proc shows them."""
    found = [os.getppid()]
    while parent := int(_status(found[-1]).partition(b"\nPPid:")[2].partition(b"\n")[0] or 0):
        found.append(parent)
    return found


def signal_is_pending(pid: int, number: int) -> bool:
    mask = _status(pid).partition(b"\nShdPnd:")[2].partition(b"\n")[0]
    return bool(int(mask or b"0", 16) >> (number - 1) & 1)


def set_time_limit(seconds: float) -> float:
    """Have SIGALRM end this process after that long, or with 0 never. Return the time that it had left."""
    return signal.setitimer(signal.ITIMER_REAL, seconds)[0]


def boot_id() -> str:
    with open("/proc/sys/kernel/random/boot_id") as file:
        return file.read().strip()


def _has_ended(status: bytes) -> bool:
    """Return whether a process has ended. One whose first thread has left only looks like a zombie."""
    return b"\nState:\tZ" in status and b"\nThreads:\t1\n" in status


def _status(pid: int | str) -> bytes:
    return _read(pid, "status")


def _read(pid: int | str, name: str) -> bytes:
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return file.read()
    except (FileNotFoundError, ProcessLookupError):
        return b""
