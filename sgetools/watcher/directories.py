"""The directories in `active_jobs` that need looking at. Under KEEP_ACTIVE they are few among very many."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Container

from sgetools.gridengine.spool import JobSpool
from sgetools.gridengine.spool_clock import modified_ms
from sgetools.system.processes import shepherd_is_alive

# execd removes a directory within this time of its job's end, or keeps it.
_REMOVED_WITHIN = 5
_FIRST_START_LOOKS_BACK = 3600
# With very many directories, they are listed less often rather than take more of a core than this.
_LISTING_SHARE = 0.002


class JobDirectories:
    def __init__(self, active_jobs: str, watcher_silence: float) -> None:
        """A job that ended before the last watcher fell silent has been seen to."""
        self._path = active_jobs
        away = _FIRST_START_LOOKS_BACK if watcher_silence == float("inf") else watcher_silence
        self._history_until = time.time() - away - _REMOVED_WITHIN
        self._aside: dict[str, int] = {}
        """The inode by name, since a rerun gets a new directory of the same name."""
        self._current: set[str] = set()
        self._next_listing = 0.0

    def current(self, tracked: Container[str]) -> set[str]:
        """Return the paths of the jobs that are running or have just ended, as of the last listing."""
        if time.monotonic() >= self._next_listing:
            began = time.process_time()
            self._list(tracked)
            self._next_listing = time.monotonic() + min(60, (time.process_time() - began) / _LISTING_SHARE)
        return set(self._current)

    def put_aside_if_kept(self, path: str) -> bool:
        """For a directory whose job has been judged. Return whether execd is done with it and has kept it."""
        with contextlib.suppress(OSError):
            if _is_kept(path, time.time() - _REMOVED_WITHIN):
                self._aside[os.path.basename(path)] = os.stat(path).st_ino
                self._current.discard(path)
                return True
        return False

    def _list(self, tracked: Container[str]) -> None:
        aside, self._aside, self._current = self._aside, {}, set()
        with contextlib.suppress(FileNotFoundError), os.scandir(self._path) as entries:
            for entry in entries:
                is_aside = aside.get(entry.name) == entry.inode()
                if is_aside or (entry.path not in tracked and _is_kept(entry.path, self._history_until)):
                    self._aside[entry.name] = entry.inode()
                else:
                    self._current.add(entry.path)


def _is_kept(path: str, unchanged_since: float) -> bool:
    try:
        spool = JobSpool(path)
        is_still = modified_ms(path, spool.execd_spool) / 1000 < unchanged_since
    except ValueError:  # An earlier attempt's, renamed to JOB.TASK.N.
        return True
    except OSError:
        return False
    return is_still and not spool.is_held_by_execd and not shepherd_is_alive(spool.number("pid"))
