"""The JSV that the site had before, in any language, kept running behind ours. To it, we are qmaster."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import subprocess
import time
from collections.abc import Iterator

from sgetools.jsv.job import Job, apply_changes, changes_of, copy_of
from sgetools.jsv.outcomes import Reject, RejectForNow
from sgetools.jsv.parameters import ALIASES, across_the_wire, is_parameter
from sgetools.jsv.plugin import HelperFailed
from sgetools.jsv.protocol import Unsendable
from sgetools.system.text import decode, encode

_MAX_ANSWER_BYTES = 4 << 20


class ChainedJsv:
    def __init__(self, path: str, timeout: float) -> None:
        self.path, self.timeout = path, timeout
        self._process: subprocess.Popen[bytes] | None = None
        self._modified = self._deadline = 0.0
        self._unread = b""
        self._is_started = False
        """Whether it has said STARTED and still waits for a job."""
        self._wants_environment = False

    def __call__(self, job: Job) -> None:
        """Changes the job, refuses it, or raises HelperFailed and changes nothing."""
        self._deadline = time.monotonic() + self.timeout
        try:
            self._start_conversation()
            environment = dict(job.env) if self._wants_environment else {}
            self._is_started = False
            self._send(_job_lines(job, environment))
            draft = copy_of(job)
            while not _obey(self._read_line(), draft):
                continue
        except (OSError, Unsendable) as error:
            self.close()
            raise HelperFailed(str(error)) from None
        apply_changes(job, changes_of(draft))

    def close(self) -> None:
        if self._process:
            process, self._process, self._is_started = self._process, None, False
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=0.5)

    def _start_conversation(self) -> None:
        # Like qmaster, start it anew when its file has changed.
        modified = os.path.getmtime(self.path)
        if self._process and (modified != self._modified or self._process.poll() is not None):
            self.close()
        if not self._process:
            command = ["/bin/sh", "-c", '"$0"', self.path]  # A script may lack a #! line.
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0, start_new_session=True)
            self._modified, self._unread = modified, b""
        if not self._is_started:
            self._wants_environment = False
            self._send(["START"])
            while (line := self._read_line()) != "STARTED":
                self._wants_environment |= line == "SEND ENV"
            self._is_started = True

    def _send(self, lines: Iterator[str] | list[str]) -> None:
        assert self._process and self._process.stdin
        pipe, data = self._process.stdin.fileno(), memoryview(encode("".join(f"{line}\n" for line in lines)))
        while data:
            self._wait([], [pipe])
            data = data[os.write(pipe, data[: select.PIPE_BUF]) :]

    def _read_line(self) -> str:
        assert self._process and self._process.stdout
        pipe = self._process.stdout.fileno()
        while b"\n" not in self._unread:
            self._wait([pipe], [])
            data = os.read(pipe, 1 << 16)
            if not data or len(self._unread) > _MAX_ANSWER_BYTES:
                raise OSError("it wrote a line without end" if data else "it exited")
            self._unread += data
        line, _, self._unread = self._unread.partition(b"\n")
        if time.monotonic() > self._deadline:
            raise TimeoutError(f"no answer within {self.timeout:g} s")
        return decode(line).strip()

    def _wait(self, readable: list[int], writable: list[int]) -> None:
        if not any(select.select(readable, writable, [], max(0, self._deadline - time.monotonic()))):
            raise TimeoutError(f"no answer within {self.timeout:g} s")


def _job_lines(job: Job, environment: dict[str, str]) -> Iterator[str]:
    received, changes = job.submission.parameters, job.parameters.changes
    twice = {alias: changes[name] for alias, name in ALIASES.items() if name in changes and alias in received}
    for name, value in {**received, **changes, **twice}.items():
        if value is not None:
            # The stock libraries reject a job for a value of two lines, or take the second for a command.
            yield f"PARAM {name} {value}".replace("\n", "\\n")
    yield from (f"ENV ADD {name} {value}" for name, value in environment.items())
    yield "BEGIN"


def _obey(line: str, job: Job) -> bool:
    """Whether that was the end of the answer."""
    command, first, rest = [*line.split(None, 2), "", "", ""][:3]
    second, text = [*rest.split(None, 1), "", ""][:2]
    if command == "RESULT":
        state, message = (second, text) if first == "STATE" else (first, rest)
        if state not in ("ACCEPT", "CORRECT"):
            raise (RejectForNow if state == "REJECT_WAIT" else Reject)(message or "rejected by the site's JSV")
        return True
    if command == "PARAM":
        _set_parameter(job, first, rest)
    elif command == "ENV" and first == "DEL":
        del job.env[second]
    elif command == "ENV":
        job.env[second] = text
    elif command == "LOG":
        job.log.append((first, rest))
    elif command:
        raise OSError(f"it wrote {line[:200]!r}")
    return False


def _set_parameter(job: Job, name: str, value: str) -> None:
    name = ALIASES.get(name, name)
    is_echo = (
        job.submission.parameters.get(name, "").replace("\n", "\\n") == value and name not in job.parameters.changes
    )
    # qmaster passes over the names that it does not know, and CMDNAME.
    if is_parameter(name) and name != "CMDNAME" and not (is_echo and name != "shell"):
        job.parameters.assign(name, across_the_wire(name, value))
