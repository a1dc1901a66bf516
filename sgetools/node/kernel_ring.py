"""Reading the kernel log, from /dev/kmsg or from a file that syslog writes."""

from __future__ import annotations

import os
import time

from sgetools.diagnosis.kernel_log import KernelEvent, boot_time_in, clock_line, parse_kernel_log
from sgetools.system.files import read_if_present
from sgetools.system.privileges import ROOT, acting_as
from sgetools.system.text import decode

_RING = "/dev/kmsg"
_MAX_RECORDS = 200_000
# As a share of the uptime, with a wide margin: NTP steers by 0.05% at most. A line that is older needs no exact time.
_MOST_DRIFT = 0.1
_CLOCK_HOLDS_FOR = 600


def read_kernel_events(path: str, job_began: float) -> list[KernelEvent]:
    """Return the events with their times by our clock. Only for the ring itself is the drift taken out."""
    now, uptime = time.time(), time.monotonic()
    with acting_as(ROOT):
        text = decode(read_if_present(path, 1 << 20) if os.path.isfile(path) else _read_ring(path))
        events = list(parse_kernel_log(text, now - uptime))
        if path != _RING or not events or events[-1].time < job_began - _MOST_DRIFT * uptime:
            return events
        booted = boot_time_in(text, now - _CLOCK_HOLDS_FOR) or _boot_time_by_the_ring(now)
    return list(parse_kernel_log(text, booted)) if booted else events


def _boot_time_by_the_ring(since: float) -> float | None:
    """The kernel tells its log's clock only by stamping a line."""
    try:
        with open(_RING, "r+b", buffering=0) as ring:
            ring.write(f"<7>{clock_line(time.time())}\n".encode())
    except OSError:
        return None
    return boot_time_in(decode(_read_ring(_RING)), since - 1)


def _read_ring(device: str) -> bytes:
    """Return all that /dev/kmsg holds, or nothing where it is closed to us. It gives one record a read."""
    try:
        descriptor = os.open(device, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return b""
    records = []
    for _ in range(_MAX_RECORDS):
        try:
            records.append(os.read(descriptor, 8192))
        except BrokenPipeError:  # Overwritten while we read.
            continue
        except OSError:
            break
        if not records[-1]:
            break
    os.close(descriptor)
    return b"".join(records)
