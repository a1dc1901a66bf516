"""Reading the kernel log, from /dev/kmsg or from a file that syslog writes."""

from __future__ import annotations

import os
import time

from sgetools.diagnosis.kernel_log import KernelEvent, parse_kernel_log
from sgetools.system.files import read_if_present
from sgetools.system.privileges import ROOT, acting_as

_MAX_RECORDS = 200_000


def read_kernel_events(path: str) -> list[KernelEvent]:
    with acting_as(ROOT):
        data = read_if_present(path, 1 << 20) if os.path.isfile(path) else _read_ring(path)
    return list(parse_kernel_log(data.decode("utf-8", "replace"), time.time() - time.monotonic()))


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
