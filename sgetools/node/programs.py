"""Running a site's program from a hook: as a given account, in a clean state, and for a limited time."""

from __future__ import annotations

import contextlib
import errno
import os
import select
import signal
import time
from collections.abc import Mapping, Sequence

from sgetools.system.children import abandon, fork
from sgetools.system.privileges import ROOT, Account, acting_as

SAFE_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
PASSED_DESCRIPTOR = 3


def run_program(
    command: Sequence[str],
    environment: Mapping[str, str],
    account: Account,
    timeout: float | None,
    *,
    directory: str | None = "/",
    passed: int | None = None,
) -> int | None:
    """Run a program, and return its exit status, 128+n after a signal, or None if it was killed at the timeout.

    The descriptor `passed` becomes its PASSED_DESCRIPTOR.
    """
    pid = fork(lambda: _become(command, environment, account, directory, passed, timeout is not None), keep=passed)
    deadline, pause = time.monotonic() + (timeout or 0), 0.0005
    while not (done := os.waitpid(pid, 0 if timeout is None else os.WNOHANG))[0]:
        if time.monotonic() > deadline:
            with acting_as(ROOT), contextlib.suppress(ProcessLookupError):  # It may have no group of its own yet.
                os.killpg(pid, signal.SIGKILL)
            abandon(pid)
            return None
        select.select([], [], [], pause)
        pause = min(1.5 * pause, 0.05)
    status = os.waitstatus_to_exitcode(done[1])
    return status if status >= 0 else 128 - status


def outcome(status: int | None, timeout: float) -> str:
    return f"took longer than {timeout:g} s" if status is None else f"exited with status {status}"


def _become(
    command: Sequence[str],
    environment: Mapping[str, str],
    account: Account,
    directory: str | None,
    passed: int | None,
    own_group: bool,
) -> None:
    try:
        if own_group:
            os.setsid()
        for number in (signal.SIGHUP, signal.SIGPIPE, signal.SIGXFSZ, signal.SIGXCPU):  # The entry script ignores them.
            signal.signal(number, signal.SIG_DFL)
        if passed is not None:
            os.set_inheritable(os.dup2(passed, PASSED_DESCRIPTOR), True)
        account.become()
        if directory:
            os.chdir(directory)
        try:
            os.execve(command[0], list(command), environment)
        except OSError as error:
            if error.errno != errno.ENOEXEC:
                raise
            os.execve("/bin/sh", ["/bin/sh", *command], environment)
    except OSError as error:
        os.write(2, os.fsencode(f"sgetools: cannot run {command[0]}: {error.strerror}\n"))
        raise
