"""Running a site's program from a hook: as a given account, in a clean state, and for a limited time."""

from __future__ import annotations

import errno
import os
import select
import signal
import time
from collections.abc import Mapping, Sequence

from sgetools.privileges import ROOT, Account, acting_as

SAFE_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
PASSED_DESCRIPTOR = 3
_CANNOT_RUN = 127


def run_program(
    command: Sequence[str],
    environment: Mapping[str, str],
    account: Account,
    timeout: float | None,
    *,
    directory: str | None = "/",
    passed: int | None = None,
) -> int | None:
    """Its exit status, 128+n after a signal, or None if it ran out of time and was killed with its children.

    The descriptor `passed` becomes its PASSED_DESCRIPTOR.
    """
    if (pid := os.fork()) == 0:
        _become(command, environment, account, directory, passed, own_group=timeout is not None)
    deadline, pause = time.monotonic() + (timeout or 0), 0.0005
    while not (done := os.waitpid(pid, 0 if timeout is None else os.WNOHANG))[0]:
        if time.monotonic() > deadline:
            with acting_as(ROOT):
                os.killpg(pid, signal.SIGKILL)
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
    *,
    own_group: bool,
) -> None:
    try:
        if own_group:
            os.setsid()
        for number in (signal.SIGHUP, signal.SIGPIPE, signal.SIGXFSZ, signal.SIGXCPU):  # The entry script ignores them.
            signal.signal(number, signal.SIG_DFL)
        if passed is not None:
            os.dup2(os.dup(passed), PASSED_DESCRIPTOR)
        os.closerange(PASSED_DESCRIPTOR + (passed is not None), 1024)
        acting_as(ROOT).__enter__()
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
    finally:
        os._exit(_CANNOT_RUN)
