"""The job's output files, which are this process's own while it does a hook's work."""

from __future__ import annotations

import contextlib
import os
import select
import stat

from sgetools.system.privileges import ROOT, acting_as
from sgetools.system.text import encode, printable


def tell(*lines: str) -> None:
    """Add lines to the job's error output, which may be full, closed, past `h_fsize` or a FIFO that nobody empties."""
    for line in lines:
        with contextlib.suppress(OSError):
            if select.select([], [2], [], 0.2)[1]:
                os.write(2, encode(f"sgetools: {printable(line)}")[: select.PIPE_BUF - 1] + b"\n")


def own_path(link: str) -> str:
    """Return the path behind one of this process's links in /proc, such as `fd/1`."""
    with acting_as(ROOT):
        return os.readlink(f"/proc/self/{link}")


def fifo_streams() -> list[int]:
    """Return those of descriptors 1 and 2 that are named FIFOs, and not the shepherd's own pipes."""
    return [fd for fd in (1, 2) if stat.S_ISFIFO(os.fstat(fd).st_mode) and own_path(f"fd/{fd}").startswith("/")]
