"""Finding abort-reason files and runs in the record store."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from sgetools.diagnosis.record import Record
from sgetools.errors import SgetoolsError
from sgetools.gridengine.host_names import short_name
from sgetools.records.abort_reason import MAX_BYTES, parse_record
from sgetools.records.store import RecordStore
from sgetools.system.files import list_if_present, read_tail

_BUCKETS_REMEMBERED = 256


class ReasonFile(NamedTuple):
    record: Record
    path: str = ""

    @property
    def end_time(self) -> int:
        """When the attempt ended, which every file says."""
        return self.record.end_time or 0

    @property
    def dispatched(self) -> float:
        """When the attempt reached its host, which the file's name says. Failing that, its earliest time."""
        stamp = "".join(self.path.rpartition("/")[2].split("-")[2:3])
        named = int(stamp) / 1000 if stamp.isascii() and stamp.isdigit() else 0
        return min(filter(None, (named, self.record.start_time, self.end_time)), default=0)


def find_files(store: RecordStore, job_id: int, task: int | None, problems: list[str]) -> list[ReasonFile]:
    """Return the files of a job or of one of its tasks, warnings too, oldest first. Trouble is named in `problems`."""
    directories = store.job_directory(job_id), store.job_directory(job_id, store.warnings)
    prefix = f"{job_id}-{task}-" if task else ""
    paths = [f"{each}/{name}" for each in directories for name in _names_in(each, problems) if name.startswith(prefix)]
    return read_files(paths, problems)


def read_files(paths: Iterable[str], problems: list[str]) -> list[ReasonFile]:
    """Return the files at these paths, oldest first.

    The first release could file one attempt under its host's short name and its full name. That is one file here.
    """
    files: dict[object, ReasonFile] = {}
    for path in sorted(paths):
        try:
            record = parse_record(read_tail(path, MAX_BYTES))
        except (OSError, SgetoolsError) as error:
            problems.append(f"skipped {path}: {error}")
            continue
        dispatch = path.rpartition("/")[2].split("-")[:3]
        key = *dispatch, short_name(record.host or ""), record.pe_task_id, record.start_time
        files.setdefault(key, ReasonFile(record, path))
    return sorted(files.values(), key=lambda file: file.end_time)


Stamps = dict[str, int]
"""When each of some directories was last changed, or 0 for one that is not there."""


def are_unchanged(stamps: Stamps) -> bool:
    return all(_stamp_of(directory) == stamp for directory, stamp in stamps.items())


def _stamp_of(directory: str) -> int:
    try:
        return os.stat(directory).st_mtime_ns
    except OSError:
        return 0


class FiledJobs(dict[bytes, frozenset[bytes]]):
    """The jobs that have files, as accounting spells their numbers, by all of a number but its last three digits."""

    def __init__(self, tree: str, problems: list[str], stamps: Stamps) -> None:
        self._tree, self._problems, self._stamps = tree, problems, stamps

    def __missing__(self, bucket: bytes) -> frozenset[bytes]:
        if len(self) > _BUCKETS_REMEMBERED:
            self.clear()
        directory = f"{self._tree}/{bucket.decode() or 0}"
        self._stamps.setdefault(directory, _stamp_of(directory))
        return self.setdefault(bucket, frozenset(map(os.fsencode, _names_in(directory, self._problems))))


class StoreIndex:
    """Finds the files of very many jobs, and touches the disk only for those that have any."""

    def __init__(self, store: RecordStore | None, problems: list[str], tree: str = "") -> None:
        """`tree` is that of the abort-reason files, unless another is named."""
        self._store, self._problems, self._tree = store, problems, tree or (store.jobs if store else "")
        self.stamps: Stamps = {self._tree: 0} if store and not os.path.isdir(self._tree) else {}
        """While these hold, so do its answers."""
        self.filed_jobs = FiledJobs(self._tree, problems, self.stamps) if store and not self.stamps else None
        self._paths_by_task = lru_cache(maxsize=256)(self._list_tasks)

    def paths_of(self, job_id: int, task_id: int = 0, *, stamp: bool = False) -> list[str]:
        """Return the paths of a job's files, or of those of one task of an array. `stamp` if it may get more."""
        number = b"%d" % job_id
        if self.filed_jobs is None or number not in self.filed_jobs[number[:-3]]:
            return []
        if stamp and self._store and (directory := self._store.job_directory(job_id, self._tree)) not in self.stamps:
            self.stamps[directory] = _stamp_of(directory)
        return self._paths_by_task(job_id).get(str(task_id), [])

    def jobs_filed_since(self, since: float) -> set[int]:
        """Return the jobs whose first file came since then, and their neighbours that got another."""
        buckets = _changed_since(self._store.jobs, since) if self._store else ()
        return {int(job.name) for bucket in buckets for job in _changed_since(bucket.path, since)}

    def _list_tasks(self, job_id: int) -> dict[str, list[str]]:
        """Return the paths of a job's files by task, and under 0 all of them."""
        assert self._store
        directory = self._store.job_directory(job_id, self._tree)
        paths = [f"{directory}/{name}" for name in _names_in(directory, self._problems)]
        by_task: dict[str, list[str]] = {}
        for path in paths:
            by_task.setdefault(path.rpartition("/")[2].partition("-")[2].partition("-")[0], []).append(path)
        return by_task | {"0": paths}


def jobs_with_runs_since(store: RecordStore, uid: int, since: float) -> set[int]:
    """Return a user's jobs that got a run since then, if any job near them got its first file."""
    is_theirs = re.compile(rf"\d+-{uid}-", re.ASCII).match
    buckets = _changed_since(store.submissions, since)
    return {
        int(file.name.split("-")[0]) for bucket in buckets for file in _changed_since(bucket.path, since, is_theirs)
    }


def _names_in(directory: str, problems: list[str]) -> list[str]:
    try:
        return list_if_present(directory)
    except OSError as error:
        problems.append(f"cannot read {directory}: {error.strerror}")
        return []


def _changed_since(
    directory: str, since: float, is_wanted: Callable[[str], object] = str.isdecimal
) -> Iterator[os.DirEntry[str]]:
    with contextlib.suppress(OSError), os.scandir(directory) as entries:
        for entry in entries:
            with contextlib.suppress(OSError):  # It has just been pruned.
                if is_wanted(entry.name) and entry.stat().st_mtime >= since:
                    yield entry
