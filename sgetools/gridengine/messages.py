"""The `messages` files of execd and qmaster."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Iterator
from datetime import datetime, timezone
from typing import NamedTuple

from sgetools.system.files import read_if_present
from sgetools.system.text import decode, encode

ROTATED_SUFFIXES = (".0", ".1")
_LINE = re.compile(
    r"(?a)(?:(\d\d)/(\d\d)/(\d{4})|(\d{4})-(\d\d)-(\d\d)) (\d\d):(\d\d):(\d\d)(\.\d{1,9})?"
    r"\|[^|]*\|(?:\d+\|)?([^|]*)\|([A-Z])\|(.*)"
)
_QUARTER_HOUR = 900


class Message(NamedTuple):
    time: float
    host: str
    level: str
    text: str


def parse_message(line: str, utc_offset: float = 0) -> Message | None:
    match = _LINE.match(line)
    if not match:
        return None
    month, day, year = match.group(1, 2, 3) if match[1] else match.group(5, 6, 4)
    try:
        day_and_time = f"{year}-{month}-{day} {match[7]}:{match[8]}:{match[9]}"
        clock = datetime.fromisoformat(day_and_time).replace(tzinfo=timezone.utc).timestamp()
    except ValueError:
        return None
    return Message(clock + float(match[10] or 0) - utc_offset, match[11], match[12], match[13])


def utc_offset_of(lines: list[str], modified: float) -> float:
    """The daemon's time zone, which the lines do not state and a reader need not share.

    The last line was written when the file was last modified. In a copy of the file, take the reader's zone.
    """
    last = next(filter(None, map(parse_message, reversed(lines))), None)
    if last:
        offset = round((last.time - modified) / _QUARTER_HOUR) * _QUARTER_HOUR
        if abs(offset) <= 14 * 3600 and abs(last.time - modified - offset) < 120:
            return offset
    return time.localtime(modified).tm_gmtoff


def recent_messages(path: str, containing: str, limit: int, following: int = 0) -> Iterator[Message]:
    """Return the lines that hold a text, and those `following` each, oldest first.

    They come from the last `limit` bytes of a log and of what it was just rotated to.
    """
    texts = []
    for name in (path, *(path + suffix for suffix in ROTATED_SUFFIXES)):
        if limit > 0 and (data := read_if_present(name, limit)):
            limit -= len(data)
            with contextlib.suppress(FileNotFoundError):
                if encode(containing) in data:
                    texts.append((os.stat(name).st_mtime, decode(data).split("\n")))
    for modified, lines in sorted(texts):
        offset = utc_offset_of(lines[-20:], modified)
        wanted = {at + step for at, line in enumerate(lines) if containing in line for step in range(following + 1)}
        yield from filter(None, (parse_message(lines[at], offset) for at in sorted(wanted) if at < len(lines)))
