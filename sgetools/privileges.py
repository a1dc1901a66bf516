"""Doing a piece of work with fewer rights than root's, or where it cannot hang its caller."""

from __future__ import annotations

import os
import pwd
import select
import time
from collections.abc import Callable
from typing import NamedTuple

from sgetools.text import decode, encode

_SIGKILL = 9  # Importing `signal` would cost every hook a millisecond.


class Account(NamedTuple):
    uid: int
    gid: int
    groups: tuple[int, ...] = ()

    @classmethod
    def named(cls, user: str) -> Account:
        entry = pwd.getpwnam(user)
        return cls(entry.pw_uid, entry.pw_gid, tuple(os.getgrouplist(user, entry.pw_gid)))

    @classmethod
    def owning(cls, path: str) -> Account:
        status = os.stat(path)
        return cls(status.st_uid, status.st_gid)

    def become(self) -> None:
        """For good. A process that is not root stays who it is, with no more rights than it had."""
        if os.getuid() == 0 and self.uid != 0:
            os.seteuid(0)
            os.setgroups(self.groups)
            os.setgid(self.gid)
            os.setuid(self.uid)


ROOT = Account(0, 0)


class acting_as:
    """Within the block, root has this account's file rights, since NFS gives root none. Blocks may nest."""

    def __init__(self, account: Account) -> None:
        self._account = account

    def __enter__(self) -> None:
        self._before = Account(os.geteuid(), os.getegid())
        self._switch(self._account)

    def __exit__(self, *_: object) -> None:
        self._switch(self._before)

    @staticmethod
    def _switch(account: Account) -> None:
        if os.getuid() == 0:
            os.seteuid(0)
            os.setegid(account.gid)
            os.seteuid(account.uid)


class Errand:
    """A function run in a child process as `account`, so that a hung file system stops only the child."""

    def __init__(self, work: Callable[[], bytes | None], account: Account) -> None:
        self._pipe, child_end = os.pipe()
        self._output = b""
        self._started = time.monotonic()
        self._pid = os.fork()
        if self._pid == 0:
            _run_in_child(work, account, child_end)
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
        """What the function returned. Raises OSError if it failed or is still at work, and then ends it."""
        finished = self.finished(wait)
        os.close(self._pipe)
        if not finished:
            with acting_as(ROOT):
                os.kill(self._pid, _SIGKILL)
            _abandoned.append(self._pid)
            raise TimeoutError(f"no answer within {self.age:.0f} s")
        os.waitpid(self._pid, 0)
        _abandoned[:] = [pid for pid in _abandoned if os.waitpid(pid, os.WNOHANG)[0] == 0]
        if not self._output.startswith(b"+"):
            raise OSError(decode(self._output[1:]) or "the helper process died")
        return self._output[1:]


# A killed child may stay in the kernel for as long as its file server is away, so nobody waits for it.
_abandoned: list[int] = []


def _run_in_child(work: Callable[[], bytes | None], account: Account, pipe: int) -> None:
    try:
        # It must hold neither its parent's locks nor the pipes that others wait on.
        pipe = os.dup2(pipe, 3)
        os.closerange(4, 1024)
        null = os.open(os.devnull, os.O_RDWR)
        for standard in range(3):
            os.dup2(null, standard)
        try:
            account.become()
            output = b"+" + (work() or b"")
        except Exception as error:
            output = b"-" + encode(str(error) or repr(error))
        with open(pipe, "wb") as file:
            file.write(output)
    finally:
        os._exit(0)
