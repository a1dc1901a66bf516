"""The `env` that starts the hooks as root.

Some engines pass a job's LD_AUDIT and the like to it, and the dynamic loader obeys them before `env -i` clears
anything. There it must be linked statically.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import struct
import subprocess
import tempfile
from typing import NamedTuple

from sgetools.admin import locations
from sgetools.errors import SgetoolsError
from sgetools.gridengine.cell import Cell
from sgetools.gridengine.hosts import fetch_hosts

USUAL = "/usr/bin/env"
_MULTI_CALL_PROGRAMS = ("busybox", "busybox.static", "toybox")
_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_PT_INTERP = 3
_NAME_ONE = "give --env-program a static env that is at the same path on every host"


class Launcher(NamedTuple):
    path: str
    copy_of: str = ""
    """The program that `install` copies there."""


def choose_launcher(cell: Cell, named: str | None, previous: str, scripts: str) -> Launcher:
    """Return a launcher that is safe on this engine. Raises SgetoolsError if there is none."""
    path = named or previous
    if not cell.engine.capabilities.passes_loader_variables or is_static(path):
        _check(path, path)
        return Launcher(path)
    danger = f"{cell.engine} passes a job's LD_AUDIT to hooks that run as root"
    if named:
        raise SgetoolsError(f"{danger}, and {named} is not linked statically.")
    found = filter(None, (shutil.which(name, path=_SYSTEM_PATH) for name in _MULTI_CALL_PROGRAMS))
    source = next(
        (each for each in found if is_static(each) and not locations.writable_by_users(each, [os.getuid()])), None
    )
    if not source:
        raise SgetoolsError(
            f"{danger}, so they need a statically linked env. Install a static BusyBox on this host "
            f"(`apt install busybox-static`, or `dnf install busybox` from EPEL) and run this again, or {_NAME_ONE}."
        )
    if hosts := hosts_of_another_kind(cell):
        raise SgetoolsError(f"{danger}, and a copy of {source} would not run on {hosts[0]}: {_NAME_ONE}.")
    with tempfile.TemporaryDirectory() as directory:
        os.symlink(source, f"{directory}/env")
        _check(f"{directory}/env", source)
    return Launcher(f"{scripts}/env", source)


def hosts_of_another_kind(cell: Cell) -> list[str]:
    """Return the execution hosts whose processor differs from this host's."""
    return [host.name for host in fetch_hosts(cell, 60) if host.arch.rpartition("-")[2] not in ("", cell.processor)]


def is_static(path: str) -> bool:
    """Return whether it is a 64-bit ELF program that names no loader."""
    try:
        with open(path, "rb") as file:
            head = file.read(1 << 16)
        table, size, count = struct.unpack_from("=32xQ14xHH", head)
        kinds = [struct.unpack_from("=I", head, table + at * size)[0] for at in range(count)]
    except (OSError, OverflowError, struct.error):
        return False
    return head.startswith(b"\x7fELF\x02") and _PT_INTERP not in kinds


def _check(path: str, shown: str) -> None:
    """One that cannot start a hook would put every queue in error."""
    command = [path, "-i", "/bin/sh", "-c", 'echo "started$SGETOOLS_LEAK"']
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        done = subprocess.run(command, input=b"", capture_output=True, env={"SGETOOLS_LEAK": "1"}, timeout=10)
        if (done.returncode, done.stdout) == (0, b"started\n"):
            return
    raise SgetoolsError(f"{shown} does not work as `env -i`. For BusyBox, give a link to it that is named env.")
