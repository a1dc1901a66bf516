"""Asking the kernel to run this process sooner when it wakes, without giving it more of the processor."""

from __future__ import annotations

import os
import struct

_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274, "ppc64le": 355}
_SHORTEST_SLICE_NS = 100_000


def take_short_turns() -> None:
    """Linux heeds this from 6.12 on."""
    call = _SCHED_SETATTR.get(os.uname().machine)
    if call and os.sched_getscheduler(0) == os.SCHED_OTHER:
        import ctypes  # Some builds of Python lack it.

        attributes = struct.pack("IIQiIQQQ", 48, os.SCHED_OTHER, 0, os.nice(0), 0, _SHORTEST_SLICE_NS, 0, 0)
        ctypes.CDLL(None).syscall(ctypes.c_long(call), ctypes.c_long(0), attributes, ctypes.c_long(0))
