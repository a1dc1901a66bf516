"""Running a site's program from a hook: as a given account, in a clean state, and for a limited time."""

from __future__ import annotations

import contextlib
import errno
import os
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from sgetools.node.overhearing import Overhearing
from sgetools.system.children import abandon, fork
from sgetools.system.privileges import ROOT, Account, acting_as

SAFE_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
PASSED_DESCRIPTOR = 3


class Ended(NamedTuple):
    status: int | None
    """128+n after a signal, and None if it was killed at the timeout."""
    last_line: str = ""

    def in_words(self, timeout: float) -> str:
        how = f"took longer than {timeout:g} s" if self.status is None else f"exited with status {self.status}"
        return f"{how}: {self.last_line}" if self.last_line else how


def run_program(
    command: Sequence[str],
    environment: Mapping[str, str],
    account: Account,
    timeout: float | None,
    *,
    directory: str | None = "/",
    passed: int | None = None,
    is_overheard: bool = False,
    is_silent: bool = False,
) -> Ended:
    """Run a program. The descriptor `passed` becomes its PASSED_DESCRIPTOR. `is_overheard` needs a timeout."""
    ear = Overhearing() if is_overheard else None
    pid = fork(
        lambda: _become(command, environment, account, directory, passed, timeout is not None),
        keep=passed,
        silent=is_silent,
        outputs=ear.ends if ear else (),
    )
    if ear:
        ear.let_go()
    status = _await(pid, timeout, ear.pass_on if ear else time.sleep)
    return Ended(status, ear.finish() if ear else "")


def _await(pid: int, timeout: float | None, pause_for: Callable[[float], None]) -> int | None:
    deadline, pause = time.monotonic() + (timeout or 0), 0.0005
    while not (done := os.waitpid(pid, 0 if timeout is None else os.WNOHANG))[0]:
        if time.monotonic() > deadline:
            with acting_as(ROOT), contextlib.suppress(ProcessLookupError):  # It may have no group of its own yet.
                os.killpg(pid, signal.SIGKILL)
            abandon(pid)
            return None
        pause_for(pause)
        pause = min(1.5 * pause, 0.05)
    status = os.waitstatus_to_exitcode(done[1])
    return status if status >= 0 else 128 - status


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
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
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
