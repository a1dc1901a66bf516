"""Child processes, for work that may hang, that needs other rights, or that is not ours."""

from __future__ import annotations

import os
import select
import time
from collections.abc import Callable, Sequence

from sgetools.system.privileges import ROOT, Account, acting_as
from sgetools.system.text import decode, encode

_CRASHED = 127
_SIGKILL = 9
_MOST_DESCRIPTORS = 1024

# A killed child may stay in the kernel for as long as its file server is away, so nobody waits for it.
_abandoned: list[int] = []


def fork(
    work: Callable[[], object], *, keep: int | None = None, silent: bool = False, outputs: Sequence[int] = ()
) -> int:
    """Start `work` in a child and return its pid. The child exits with 127 if `work` raises.

    It must hold neither its parent's locks nor the pipes that others wait on. So it has only the descriptor `keep`
    and the standard ones, and with `silent` those lead to /dev/null. `outputs` become its output and error output.
    """
    if pid := os.fork():
        return pid
    status = _CRASHED
    try:
        _abandoned.clear()
        if silent:
            null = os.open(os.devnull, os.O_RDWR)
            for standard in range(3):
                os.dup2(null, standard)
        if outputs:
            os.dup2(outputs[0], 1)
            os.dup2(outputs[-1], 2)
        os.closerange(3, keep or 3)
        os.closerange((keep or 2) + 1, _MOST_DESCRIPTORS)
        work()
        status = 0
    finally:
        os._exit(status)


def abandon(pid: int) -> None:
    """Kill a child without waiting for it."""
    with acting_as(ROOT):
        os.kill(pid, _SIGKILL)
    _abandoned.append(pid)
    _reap_abandoned()


def _reap_abandoned() -> None:
    _abandoned[:] = [pid for pid in _abandoned if os.waitpid(pid, os.WNOHANG)[0] == 0]


class Errand:
    """A function run in a child process as `account`, so that a hung file system stops only the child."""

    def __init__(self, work: Callable[[], bytes | None], account: Account) -> None:
        self._pipe, child_end = os.pipe()
        self._output = b""
        self._started = time.monotonic()
        try:
            self._pid = fork(lambda: _report(work, account, child_end), keep=child_end, silent=True)
        except OSError:
            os.close(self._pipe)
            raise
        finally:
            os.close(child_end)

    @property
    def age(self) -> float:
        return time.monotonic() - self._started

    def finished(self, wait: float = 0) -> bool:
        deadline = time.monotonic() + wait
        while select.select([self._pipe], [], [], max(0, deadline - time.monotonic()))[0]:
            chunk = os.read(self._pipe, 1 << 16)
            if not chunk:
                return True
            self._output += chunk
        return False

    def result(self, wait: float = 0) -> bytes:
        """Return what the function returned. Raises OSError if it failed or is still at work, and then ends it."""
        finished = self.finished(wait)
        os.close(self._pipe)
        if not finished:
            abandon(self._pid)
            raise TimeoutError(f"no answer within {self.age:.0f} s")
        os.waitpid(self._pid, 0)
        _reap_abandoned()
        if not self._output.startswith(b"+"):
            raise OSError(decode(self._output[1:]) or "the helper process died")
        return self._output[1:]


def read_as(account: Account, read: Callable[[], bytes], wait: float) -> bytes:
    """Return what `read` does. Root has a child do it as `account`, since NFS gives root no rights."""
    return Errand(read, account).result(wait) if os.geteuid() == 0 != account.uid else read()


def _report(work: Callable[[], bytes | None], account: Account, pipe: int) -> None:
    try:
        account.become()
        output = b"+" + (work() or b"")
    except Exception as error:
        output = b"-" + encode(str(error) or repr(error))
    with open(pipe, "wb") as file:
        file.write(output)
