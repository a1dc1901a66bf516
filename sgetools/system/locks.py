"""Locks between the processes of one host."""

from __future__ import annotations

import fcntl
import os
from io import FileIO


def locked(path: str) -> FileIO:
    """Hold a lock file until it is closed or its holder dies. Users cannot open it, and so cannot hold it."""
    file = FileIO(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+")
    fcntl.flock(file, fcntl.LOCK_EX)
    return file
