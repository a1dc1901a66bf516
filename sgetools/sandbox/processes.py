"""The sandbox's processes as seen from outside."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from sgetools.sandbox.errors import SandboxError

_GRACE_SECONDS = 5


class Process(NamedTuple):
    pid: int
    name: str
    state: str
    parent: int


def look_up(pid: int) -> Process | None:
    try:
        head, _, tail = Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")
    except OSError:
        return None
    state, parent = tail.split()[:2]
    return Process(pid, head.partition("(")[2], state, int(parent))


def beside(holder: int) -> list[Process]:
    """The other live processes on the host that `holder` stands for."""
    host = _namespaces_of(holder)
    if host is None:
        raise SandboxError("The sandbox's namespaces are gone. Start a new sandbox.")
    return [process for process in _everything() if process.pid != holder and _namespaces_of(process.pid) == host]


def with_descendants(pids: set[int], among: list[Process]) -> set[int]:
    children = {process.pid for process in among if process.parent in pids} - pids
    return with_descendants(pids | children, among) if children else pids


def send(pid: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)


def wait_until(condition: Callable[[], object], what: str, timeout: float = 90) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise SandboxError(f"Waited {timeout:g} s in vain for {what}.")
        time.sleep(0.02)


def run(command: list[str], input: str, timeout: float | None) -> subprocess.CompletedProcess[str] | None:
    """Run an nsenter command line. None means that it was killed for taking too long."""
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True, umask=0o022
    ) as nsenter:
        try:
            outputs = nsenter.communicate(input.encode("utf-8", "surrogateescape"), timeout)
        except subprocess.TimeoutExpired:
            return None
        finally:
            if nsenter.poll() is None:
                # nsenter is left to reap the program: an orphan would go to the system's process 1, which may not.
                everything = list(_everything())
                for pid in with_descendants({nsenter.pid}, everything) - {nsenter.pid}:
                    send(pid, signal.SIGKILL)
                nsenter.send_signal(signal.SIGCONT)
    stdout, stderr = (output.decode("utf-8", "surrogateescape") for output in outputs)
    return subprocess.CompletedProcess(command, nsenter.returncode, stdout, stderr)


def _child_of(parent: int) -> int | None:
    return next((process.pid for process in _everything() if process.parent == parent), None)


def _everything() -> Iterator[Process]:
    for name in os.listdir("/proc"):
        if name.isdigit() and (process := look_up(int(name))):
            yield process


def _namespaces_of(pid: int) -> tuple[str, str] | None:
    try:
        return os.readlink(f"/proc/{pid}/ns/pid"), os.readlink(f"/proc/{pid}/ns/uts")
    except OSError:  # it has exited, or is not ours to look at
        return None


class Spawned:
    """A program that runs in the background inside the sandbox. `pid` is its process id outside."""

    def __init__(self, command: list[str], log: Path | None) -> None:
        with open(log or os.devnull, "ab") as output:
            self._nsenter = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True, umask=0o022
            )
        # A program that is over before it is seen keeps this pid, which is just as dead.
        self.pid = self._nsenter.pid
        wait_until(self._has_started, "the program to start")

    def poll(self) -> int | None:
        """The exit status, negative after a signal, or None while the program runs."""
        # nsenter stops itself when its child stops, and does not notice when the child goes on or dies.
        nsenter, program = look_up(self._nsenter.pid), look_up(self.pid)
        if nsenter and program and nsenter.state == "T" and program.state != "T":
            self._nsenter.send_signal(signal.SIGCONT)
        return self._nsenter.poll()

    def wait(self, timeout: float | None = None) -> int:
        """The exit status. Raises subprocess.TimeoutExpired, as Popen does."""
        started = time.monotonic()
        while (status := self.poll()) is None:
            if timeout is not None and time.monotonic() - started > timeout:
                raise subprocess.TimeoutExpired(self._nsenter.args, timeout)
            time.sleep(0.01)
        return status

    def send_signal(self, number: int) -> None:
        if self.poll() is None:
            send(self.pid, number)

    def stop(self) -> int:
        """Ask the program to end, kill it if it will not, and return its exit status."""
        self.send_signal(signal.SIGTERM)
        try:
            return self.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            self.send_signal(signal.SIGKILL)
            return self.wait()

    def _has_started(self) -> bool:
        child = _child_of(self._nsenter.pid)
        if child and (process := look_up(child)):
            self.pid = child
            if process.name not in ("nsenter", "setpriv", "env"):
                return True
        return self._nsenter.poll() is not None
