"""Removing old records. Every watcher may try; a stamp in the store leaves the work to one of them a day."""

from __future__ import annotations

import contextlib
import os
import time

from sgetools.records.store import RecordStore
from sgetools.system.files import read_if_present

_DAY = 86400


def prune_if_due(store: RecordStore, keep_days: float, submission_days: float) -> None:
    """Remove the records and the kept submissions that are older than these days. 0 is for ever."""
    stamp, setting = f"{store.directory}/pruned", f"{keep_days:g} {submission_days:g}".encode()
    if read_if_present(stamp, 100) == setting and time.time() - os.path.getmtime(stamp) < _DAY:
        return
    store.write(stamp, setting)
    days = dict.fromkeys((store.jobs, store.allocations, store.warnings, store.hosts), keep_days)
    for directory, age in (days | {store.submissions: submission_days}).items():
        if age and os.path.isdir(directory):
            _prune(directory, time.time() - age * _DAY, depth=2)


def _prune(directory: str, cutoff: float, depth: int) -> None:
    for path in (f"{directory}/{name}" for name in os.listdir(directory)):
        with contextlib.suppress(OSError):  # Not empty, or another host was quicker.
            if depth and os.path.isdir(path) and not os.path.islink(path):
                _prune(path, cutoff, depth - 1)
                os.rmdir(path)
            elif os.lstat(path).st_mtime < cutoff:
                os.unlink(path)
