"""File times in execd's spool directory, by this host's clock. On NFS they are stamped by the server's.

`sgetools/clock` there has a line `SINCE AHEAD` for each change in the seconds that the server is ahead. A line holds
only for files that are stamped after it, so a file's time never changes, and can name an attempt.
"""

from __future__ import annotations

import contextlib
import os
import re
import time

from sgetools.system.files import read_if_present, write_atomically

# The rules allow for less than this anyway. A new line needs as long to reach every reader.
_NOTICEABLE = 2
_MOST_LINES = 1000


def modified_ms(path: str, execd_spool: str) -> int:
    stamp = os.stat(path).st_mtime_ns // 1_000_000
    return stamp - 1000 * next((ahead for since, ahead in reversed(_changes(execd_spool)) if 1000 * since <= stamp), 0)


def measure_the_clock(execd_spool: str) -> None:
    """The watcher and the load sensor both do this now and then. On a full disk the last measure stands."""
    with contextlib.suppress(OSError), open(probe := f"{execd_spool}/sgetools/clock-probe", "a"):
        before = time.time()
        os.utime(probe)  # With no times given, the server sets its own.
        after, stamp = time.time(), os.path.getmtime(probe)
        changes, ahead = _changes(execd_spool), round(stamp - after)
        if after - before < 0.5 and abs(ahead - (changes[-1][1] if changes else 0)) >= _NOTICEABLE:
            kept = [*changes, (int(stamp) + _NOTICEABLE, ahead)][-_MOST_LINES:]
            write_atomically(f"{execd_spool}/sgetools/clock", b"".join(b"%d %d\n" % change for change in kept))


def _changes(execd_spool: str) -> list[tuple[int, int]]:
    data = read_if_present(f"{execd_spool}/sgetools/clock", 1 << 16)
    return [(int(since), int(ahead)) for since, ahead in re.findall(rb"(?m)^(\d+) (-?\d+)$", data)] if data else []
