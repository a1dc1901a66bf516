"""The serving loop: the protocol, put on the pipes that Grid Engine gave this process."""

from __future__ import annotations

import contextlib
import fcntl
import os
import select
import sys
import termios
import time
from collections.abc import Iterator
from typing import Protocol

from sgetools.jsv.outcomes import NeedsEnvironment
from sgetools.jsv.protocol import PADDING_LINE, REJECT, Answer, Command, Conversation, State, Submission, Unsendable

# Once a plugin has read a variable, the environment is asked for with every job for this long.
_KEEP_ASKING = 600
_F_GETPIPE_SZ = 1032  # fcntl names it from Python 3.10 on.


class Verifier(Protocol):
    @property
    def wants_environment(self) -> bool: ...

    @property
    def answers_ahead(self) -> bool: ...

    def verify(self, submission: Submission) -> Answer:
        """Raises nothing but NeedsEnvironment."""


def take_pipes(stray_output: str = os.devnull) -> tuple[int, int]:
    """Move the conversation off descriptors 0 to 2, where a print or a warning would corrupt it."""
    pipes = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    try:
        sink = os.open(stray_output, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    except OSError:
        sink = os.open(os.devnull, os.O_WRONLY)
    os.dup2(sink, 1)
    os.dup2(sink, 2)
    return pipes


class _Padding:
    """Enough lines that qmaster is still reading them, and not asleep for 10 ms, when the answer is ready.

    Each line costs it a little, and how many are enough depends on the machine and the policy. So they are adjusted.
    """

    def __init__(self, pipe: int) -> None:
        self._pipe = pipe
        # More than the pipe holds would block us while qmaster is blocked sending a large job.
        try:
            room = fcntl.fcntl(pipe, _F_GETPIPE_SZ) - 3 * select.PIPE_BUF
        except OSError:
            room = 0
        self._most = max(0, room // len(PADDING_LINE))
        self.lines = min(800, self._most)

    @contextlib.contextmanager
    def adjusted(self) -> Iterator[None]:
        """A block for working out an answer. If that even began too late, the machine is busy: more would not help."""
        began_in_time = _unread(self._pipe)
        yield
        ran_out = began_in_time and not _unread(self._pipe)
        self.lines = min(max(400, self.lines + (40 if ran_out else -10)), self._most)


def serve(verifier: Verifier, source: int, sink: int) -> None:
    """Until QUIT, or until Grid Engine closes a pipe."""
    conversation = Conversation()
    padding, environment_needed_until = _Padding(sink), 0.0

    def greet() -> None:
        wants = verifier.wants_environment or time.monotonic() < environment_needed_until
        _write(sink, conversation.greet(wants_environment=wants, padding=padding.lines * verifier.answers_ahead))

    try:
        while True:
            event = conversation.next_event()
            if event is Command.QUIT:
                return
            if isinstance(event, Submission):
                try:
                    with padding.adjusted():
                        answer = verifier.verify(event)
                    _respond(conversation, answer, source, sink)
                except NeedsEnvironment:
                    environment_needed_until = time.monotonic() + _KEEP_ASKING
                    if _respond(conversation, None, source, sink):
                        greet()
            elif event is Command.START or (conversation.state is State.IDLE and verifier.answers_ahead):
                greet()
            else:
                _receive(conversation, source, None)
    except (EOFError, BrokenPipeError):
        return


def _respond(conversation: Conversation, answer: Answer | None, source: int, sink: int) -> bool:
    """Send the answer, or with None ask for the environment, and wait until that has been read."""
    # More input means that the BEGIN was a user's, and the job goes on.
    if _receive(conversation, source, 0):
        return False
    try:
        lines = conversation.answer(answer) if answer else conversation.ask_again()
    except Unsendable as error:
        lines = conversation.answer(Answer(REJECT, f"sgetools: {error}"))
    _write(sink, lines)
    pause = 0.0001  # A job that comes before the next greeting waits 10 ms.
    while _unread(sink):
        _receive(conversation, source, pause)
        pause = min(1.1 * pause, 0.002)
    _receive(conversation, source, 0)
    conversation.answer_was_read()
    return True


def _receive(conversation: Conversation, source: int, wait: float | None) -> bool:
    """Take in all that has been written, and say whether there was any."""
    received = False
    while select.select([source], [], [], 0 if received else wait)[0]:
        data = os.read(source, 1 << 16)
        if not data:
            if received:
                break
            if wait == 0:
                return False  # What has been asked is still answered.
            raise EOFError
        conversation.receive(data)
        received = True
    return received


def _unread(pipe: int) -> int:
    return int.from_bytes(fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)), sys.byteorder)


def _write(pipe: int, lines: bytes) -> None:
    """In whole lines, and as far as they allow in pieces that the kernel writes in one go."""
    while lines:
        end = lines.rfind(b"\n", 0, select.PIPE_BUF) + 1 or lines.index(b"\n") + 1
        lines = lines[os.write(pipe, lines[:end]) :]
