"""The JSV protocol as a state machine with no I/O.

Rules of the engine that shape it:

1. qmaster escapes nothing, so a newline in a user's argument or path arrives as further lines, and they can read
   like any command. Within a job, START and QUIT are therefore text.
2. The real BEGIN comes after `PARAM N`, and nothing follows it until the JSV has answered.
3. A forged BEGIN can still look real for an instant. But qmaster reads an answer only once it has written the whole
   job. So whatever arrives before the answer has been read belongs to the job just answered, and is dropped.
   The next job cannot arrive before then, because STARTED is not sent before then. One job gets one answer.
4. qmaster takes a partial line for a whole one, stalls on a blank one, overflows on one of 10000 bytes and may
   crash on `ENV ADD` without a value. Open Cluster Scheduler uses a rejection's text as a printf format.

    IDLE --greet()--> RECEIVING --answer()--> ANSWERED --answer_was_read()--> IDLE
"""

from __future__ import annotations

import enum
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from sgetools.errors import SgetoolsError
from sgetools.system.text import decode, encode, printable

MAX_LINE_BYTES = 8000
MAX_JOB_BYTES = 16 << 20
_MAX_MESSAGE = 1500
_TAIL = 64
_LEVELS = ("INFO", "WARNING", "ERROR")
PADDING_LINE = b"ENV DEL SGETOOLS_SIGNED\n"

ACCEPT, REJECT, REJECT_WAIT = "ACCEPT", "REJECT", "REJECT_WAIT"


class Unsendable(SgetoolsError, ValueError):
    """A name or value that the protocol cannot carry."""


class State(enum.Enum):
    IDLE = enum.auto()
    RECEIVING = enum.auto()
    ANSWERED = enum.auto()


class Command(enum.Enum):
    START = enum.auto()
    QUIT = enum.auto()


class Submission(NamedTuple):
    parameters: dict[str, str]
    environment: dict[str, str] | None = None
    """None unless it was asked for."""
    defect: str = ""
    """Why the parameters cannot be trusted, if they cannot."""


class Answer(NamedTuple):
    state: str = ACCEPT
    message: str = ""
    parameters: Mapping[str, str | None] = {}
    """None deletes, here and in `environment`."""
    environment: Mapping[str, str | None] = {}
    log: tuple[tuple[str, str], ...] = ()
    """Levels and texts for qmaster's log, or the user's terminal in a client JSV."""


class Conversation:
    def __init__(self) -> None:
        self.state = State.IDLE
        self._buffer = bytearray()
        self._wants_environment = False
        self._oversized = False

    def receive(self, data: bytes) -> None:
        self._buffer += data
        if len(self._buffer) > (MAX_JOB_BYTES if self.state is State.RECEIVING else _TAIL):
            self._oversized = self.state is State.RECEIVING
            del self._buffer[:-_TAIL]

    def next_event(self) -> Command | Submission | None:
        if self.state is State.IDLE:
            last = self._last_line()
            if last in (b"START", b"QUIT"):
                self._buffer.clear()
                return Command[last.decode()]
        elif self.state is State.RECEIVING:
            if self._buffer == b"QUIT\n":  # Greeted ahead, and no job came.
                return Command.QUIT
            if self._last_line() == b"BEGIN":
                return self._submission()
        return None

    def greet(self, *, wants_environment: bool, padding: int = 0) -> bytes:
        """Answers START, or comes ahead of it. `padding` lines that change nothing follow it."""
        assert self.state is State.IDLE
        if self._last_line() != b"QUIT":
            self._buffer.clear()
        self.state, self._wants_environment, self._oversized = State.RECEIVING, wants_environment, False
        return b"SEND ENV\n" * wants_environment + b"STARTED\n" + PADDING_LINE * padding

    def answer(self, answer: Answer) -> bytes:
        assert self.state is State.RECEIVING
        lines = encode_answer(answer)
        self.state = State.ANSWERED
        self._buffer.clear()
        return lines

    def ask_again(self) -> bytes:
        """In place of an answer. Once it has been read, a new STARTED makes qmaster send the job again."""
        assert self.state is State.RECEIVING
        self.state = State.ANSWERED
        self._buffer.clear()
        return b"SEND ENV\n"

    def answer_was_read(self) -> None:
        """Call it once qmaster has emptied the pipe and everything that it wrote before has been received."""
        assert self.state is State.ANSWERED
        self.state = State.IDLE
        # The job itself ended with BEGIN, so a last line of START or QUIT came after it.
        last = self._last_line()
        self._buffer[:] = last + b"\n" if last in (b"START", b"QUIT") else b""

    def _last_line(self) -> bytes:
        tail = bytes(self._buffer[-_TAIL:])
        return tail[:-1].rpartition(b"\n")[2] if tail.endswith(b"\n") else b""

    def _submission(self) -> Submission | None:
        if self._oversized:
            return Submission({}, defect="the job's arguments and environment are larger than the limit of 16 MiB")
        # A client JSV serves one job, whose name may not be set yet.
        if b"\nPARAM N " not in self._buffer and b"\nPARAM CONTEXT client\n" not in self._buffer[:_TAIL]:
            return None
        return _parse(decode(bytes(self._buffer)).split("\n")[:-2], self._wants_environment)


def _parse(lines: list[str], with_environment: bool) -> Submission:
    parameters: dict[str, list[str]] = {}
    environment = {}
    defect = ""
    value_lines: list[str] = []
    for line in lines:
        if line.startswith("PARAM "):
            name, _, value = line[6:].partition(" ")
            if name not in parameters:
                value_lines = parameters[name] = [value]
                continue
            defect = f"a line in an argument or path imitates the JSV protocol ({line[:40]!r})"
        elif with_environment and line.startswith("ENV ADD ") and "N" in parameters:
            name, _, value = line[8:].partition(" ")
            environment[name] = value
            value_lines = []
            continue
        value_lines.append(line)
    joined = {name: "\n".join(value) for name, value in parameters.items()}
    return Submission(joined, environment if with_environment else None, defect)


def encode_answer(answer: Answer) -> bytes:
    """Raises Unsendable rather than produce a line that could harm qmaster."""
    lines = [f"LOG {level if level in _LEVELS else 'INFO'} {_message(text)}" for level, text in answer.log[:100]]
    if answer.state != ACCEPT:
        lines.append(f"RESULT STATE {answer.state} {_message(answer.message)}")
        return encode("\n".join(lines) + "\n")
    lines += [parameter_line(name, value) for name, value in answer.parameters.items()]
    lines += [environment_line(name, value) for name, value in answer.environment.items()]
    lines.append("RESULT STATE CORRECT" if answer.parameters or answer.environment else "RESULT STATE ACCEPT")
    return encode("\n".join(lines) + "\n")


def parameter_line(name: str, value: str | None) -> str:
    return _line("PARAM", name, value)


@lru_cache(maxsize=256)  # Most of an answer is the same for every job.
def environment_line(name: str, value: str | None) -> str:
    return _line("ENV DEL" if value is None else "ENV ADD", name, value)


def _line(command: str, name: str, value: str | None) -> str:
    if not (name.isascii() and name.isidentifier() and len(name) <= 200) or name.startswith("__JSV_TEST"):
        raise Unsendable(f"{name[:40]!r} is not a name that a JSV can set")
    if value is None:
        return f"{command} {name}"
    if not value.strip() or "\n" in value or "\0" in value:
        raise Unsendable(f"a JSV cannot set {name} to an empty value, or to one of several lines")
    line = f"{command} {name} {value}"
    try:
        length = len(encode(line))
    except UnicodeEncodeError:
        raise Unsendable(f"the value of {name} is not text") from None
    if length > MAX_LINE_BYTES:
        raise Unsendable(f"the value of {name} is longer than the {MAX_LINE_BYTES} bytes that a JSV can set")
    return line


def _message(text: str) -> str:
    one_line = " ".join(printable(text[: 4 * _MAX_MESSAGE]).replace("%", " percent ").split())
    return one_line.encode("utf-8", "replace")[:_MAX_MESSAGE].decode("utf-8", "ignore").strip() or "no reason given"
