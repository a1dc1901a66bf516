"""Removing old records. Every watcher may try; a stamp in the store leaves the work to one of them a day."""

from __future__ import annotations

import contextlib
import errno
import os
import stat
import time
from collections import Counter

from sgetools.records.store import RecordStore
from sgetools.system.files import read_if_present

_DAY = 86400


def prune_if_due(store: RecordStore, keep_days: float, submission_days: float) -> None:
    stamp, setting = f"{store.directory}/pruned", f"{keep_days:g} {submission_days:g}".encode()
    if read_if_present(stamp, 100) == setting and time.time() - os.path.getmtime(stamp) < _DAY:
        return
    store.write(stamp, setting)
    prune(store, keep_days, submission_days)


def prune(
    store: RecordStore, keep_days: float, submission_days: float, *, dry_run: bool = False
) -> dict[str, Counter[str]]:
    """Remove the records and the kept submissions that are older than these days. 0 is for ever.

    Return for each the `files`, `inodes` and `bytes` that are freed, and the files that are `kept` or have `failed`.
    """
    records = store.jobs, store.allocations, store.warnings, store.gpus, store.hosts
    counts = {"records": Counter[str](), "submissions": Counter[str]()}
    for kind, directories, days in (
        ("records", records, keep_days),
        ("submissions", [store.submissions], submission_days),
    ):
        for directory in filter(os.path.isdir, directories if days else ()):
            _prune(directory, time.time() - days * _DAY, 2, counts[kind], dry_run)
    return counts


def _prune(directory: str, cutoff: float, depth: int, counts: Counter[str], dry_run: bool) -> bool:
    """Return whether nothing is left in the directory."""
    left = 0
    for path in [f"{directory}/{name}" for name in os.listdir(directory)]:
        left += 1
        with contextlib.suppress(FileNotFoundError):  # Another host was quicker.
            status = os.lstat(path)
            is_directory = bool(depth) and stat.S_ISDIR(status.st_mode)
            try:
                if not (_prune(path, cutoff, depth - 1, counts, dry_run) if is_directory else status.st_mtime < cutoff):
                    counts["kept"] += not is_directory
                    continue
                if not dry_run:
                    (os.rmdir if is_directory else os.unlink)(path)
            except OSError as error:
                counts["failed"] += error.errno not in (errno.ENOENT, errno.ENOTEMPTY)
                continue
            counts.update(files=int(not is_directory), inodes=1, bytes=512 * status.st_blocks)
            left -= 1
    return not left
