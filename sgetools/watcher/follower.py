"""Following execd's log across rotations, truncations and the watcher's own restarts."""

from __future__ import annotations

import glob
import os
import zlib
from typing import NamedTuple

from sgetools.gridengine.execd_log import ExecdEvent, parse_events
from sgetools.gridengine.messages import Message, parse_message, utc_offset_of
from sgetools.system.text import decode

_CHUNK = 1 << 20
_FINGERPRINT = 256


class Position(NamedTuple):
    """A file is recognised by what it says before the offset, which survives both renaming and copying."""

    offset: int = 0
    checksum: int = 0


class LogFollower:
    def __init__(self, path: str, position: Position | None) -> None:
        """With no position, history is skipped."""
        self._path = path
        self._last_messages: list[Message] = []
        self.position = position or self._end()

    def new_events(self) -> list[ExecdEvent]:
        events = self._read_on(self._path)
        if events is not None:
            return events
        rotated = (self._read_on(path) for path in sorted(glob.glob(glob.escape(self._path) + "[.-]*")))
        missed = next((events for events in rotated if events is not None), [])
        self.position = Position()
        return missed + (self._read_on(self._path) or [])

    def _end(self) -> Position:
        try:
            with open(self._path, "rb") as file:
                return _position(file.fileno(), os.fstat(file.fileno()).st_size)
        except FileNotFoundError:
            return Position()

    def _read_on(self, path: str) -> list[ExecdEvent] | None:
        """None if this is not the file that the position is in."""
        try:
            with open(path, "rb") as file:
                return self._read_events(file.fileno())
        except OSError:
            return None

    def _read_events(self, log: int) -> list[ExecdEvent] | None:
        if _position(log, self.position.offset) != self.position:
            return None
        status = os.fstat(log)
        offset = self.position.offset
        if offset == status.st_size:
            return []
        last_lines = decode(os.pread(log, 4096, max(0, status.st_size - 4096))).split("\n")
        zone = utc_offset_of(last_lines, status.st_mtime)
        events: list[ExecdEvent] = []
        while data := os.pread(log, _CHUNK, offset):
            whole_lines = data.rfind(b"\n") + 1 or (len(data) if len(data) == _CHUNK else 0)
            if not whole_lines:
                break
            lines = (line for line in decode(data[:whole_lines]).split("\n") if "|W|" in line or "|E|" in line)
            events += self._events_in(list(filter(None, (parse_message(line, zone) for line in lines))))
            offset += whole_lines
        self.position = _position(log, offset)
        return events

    def _events_in(self, messages: list[Message]) -> list[ExecdEvent]:
        """A failed start takes three lines, and a read can fall between them."""
        already_told = set(parse_events(self._last_messages))
        messages = self._last_messages + messages
        self._last_messages = messages[-2:]
        return [event for event in parse_events(messages) if event not in already_told]


def _position(log: int, offset: int) -> Position:
    length = min(offset, _FINGERPRINT)
    return Position(offset, zlib.crc32(os.pread(log, length, offset - length)))
