"""Keeping a job whose output goes to a FIFO from hanging in the hooks.

The shepherd opens a job's output anew for the prolog, the job and the epilog, and each time waits for a reader. But a
reader such as `cat` leaves at the first close. So the prolog's end is held open until the job has its own, and a
reader that takes nothing is supplied for the epilog.
"""

from __future__ import annotations

import contextlib
import os
import stat
import time
from collections.abc import Callable, Iterable

from sgetools.gridengine.spool import JobSpool
from sgetools.system.children import fork
from sgetools.system.privileges import ROOT
from sgetools.system.processes import shepherd_is_alive

_POLL = 0.1


def bridge_output(spool: JobSpool, streams: list[int]) -> None:
    """Leave a process behind that sees the job through. `streams` are this process's descriptors of its FIFOs."""
    fork(lambda: _bridge(spool, streams))


def _bridge(spool: JobSpool, streams: list[int]) -> None:
    shepherd = spool.number("pid")

    def wait_for(condition: Callable[[], object]) -> None:
        while shepherd_is_alive(shepherd) and not condition():
            time.sleep(_POLL)

    os.setsid()
    ROOT.become()
    os.chdir("/")
    # These name the very FIFOs that the shepherd opened as the owner, and count as neither reader nor writer.
    handles = [f"/proc/self/fd/{os.open(f'/proc/self/fd/{stream}', os.O_PATH)}" for stream in streams]
    # Until it runs the job's command, the job's process is a copy of the shepherd.
    wait_for(lambda: (job := spool.number("job_pid")) and not shepherd_is_alive(job))
    os.closerange(0, 3)
    wait_for(spool.usage)
    stand_in_as_reader(handles, shepherd)


def stand_in_as_reader(paths: Iterable[str], shepherd: int) -> None:
    """Hold those of the paths that are FIFOs open for reading, until the shepherd has ended."""
    readers = []
    for path in paths:
        with contextlib.suppress(OSError):
            if stat.S_ISFIFO(os.stat(path).st_mode):
                readers.append(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY))
    while readers and shepherd_is_alive(shepherd):
        time.sleep(_POLL)
