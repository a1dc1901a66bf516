"""Reading the ends of a job's output files. Call this in a child that has the owner's rights: the paths are theirs."""

from __future__ import annotations

import os
from typing import NamedTuple

from sgetools.system.files import read_range
from sgetools.system.text import decode

OUTPUT_WAIT = 2
"""Seconds, since the file server may hang."""
_TAIL_BYTES = 2 << 20


class OutputFile(NamedTuple):
    path: str = ""
    start: int = 0
    """Where the text begins in the file."""
    text: str = ""


def read_output(path: str, name: str, offset: int) -> OutputFile:
    """Return the end of what was written after `offset`, to the file at `path` or to `name` in that directory."""
    path = os.path.join(path, name) if os.path.isdir(path) else path
    try:
        size = os.path.getsize(path)
        # A file that is shorter than `offset` was truncated since, so all of it is new.
        start = max(size - _TAIL_BYTES, offset if offset <= size else 0)
        return OutputFile(path, start, decode(read_range(path, start, _TAIL_BYTES)))
    except (OSError, ValueError):
        return OutputFile()
