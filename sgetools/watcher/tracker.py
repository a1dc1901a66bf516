"""The attempts on this host, from their spool directory's first file until they have ended."""

from __future__ import annotations

import contextlib
import logging
import os
from collections.abc import Iterable, Iterator

from sgetools.diagnosis.evidence import AttemptSetup
from sgetools.grants.job_notes import JobNotes, read_notes, signed_notes
from sgetools.gridengine.execd_log import CANNOT_START, ExecdEvent
from sgetools.gridengine.spool import JobSpool
from sgetools.home.places import NodeState
from sgetools.node import judged
from sgetools.node.attempt_setup import read_attempt
from sgetools.node.gather import concerns
from sgetools.system.files import list_if_present
from sgetools.system.processes import pid_exists, shepherd_is_alive
from sgetools.watcher import memory
from sgetools.watcher.directories import JobDirectories
from sgetools.watcher.follower import LogFollower
from sgetools.watcher.home_copy import HomeCopy
from sgetools.watcher.inotify import Notifier
from sgetools.watcher.jobs import TrackedJob
from sgetools.watcher.keeper import Keeper
from sgetools.watcher.recorder import Recorder

log = logging.getLogger("sgetools.watch")

# None of these is the job's to write, so it cannot keep the watcher busy.
_NEWS = frozenset(("pid", "job_pid", "addgrpid", "sgetools", "usage"))
# Scans. inotify tells of a running job's end, unless its shepherd was killed.
_THOROUGH_EVERY = 4


class Tracker:
    def __init__(self, home: HomeCopy, node: NodeState, notifier: Notifier, host: str) -> None:
        self.recorder, self.keeper = Recorder(home, node, host), Keeper(home, node)
        self._home, self._node, self._notifier = home, node, notifier
        self._active = f"{node.execd_spool}/active_jobs"
        self._directories = JobDirectories(self._active, judged.watcher_silence(node))
        position, self.jobs = memory.load(node)
        self._follower = LogFollower(f"{node.execd_spool}/messages", position)
        self._unclaimed: list[ExecdEvent] = []
        self._paths_seen: set[str] = set()
        self._scans = 0
        self._saved: object = None
        self.trouble = ""

    @property
    def running(self) -> list[TrackedJob]:
        return [job for job in self.jobs.values() if not job.is_judged]

    @property
    def unrecorded(self) -> dict[str, TrackedJob]:
        """The jobs that run, and those whose records are still to come, by spool directory."""
        return self.recorder.unrecorded | {path: job for path, job in self.jobs.items() if not job.is_judged}

    def save(self) -> None:
        """The file's time is the heartbeat, so one that would stay as it is gets only that."""
        position, jobs = self._follower.position, self.unrecorded
        state = position, [(path, job.attempt, job.peaks, *job.events) for path, job in jobs.items()]
        try:
            if state == self._saved and os.path.exists(self._node.watcher_memory):
                os.utime(self._node.watcher_memory)
            else:
                memory.save(self._node, position, jobs)
            self._saved, self.trouble = state, ""
        except OSError as error:  # It costs only what a restart would have needed.
            self.trouble = f"cannot save {self._node.watcher_memory}: {error.strerror}"

    def scan(self) -> None:
        """Catches what inotify does not report: a dead shepherd, and all that happened while no watcher ran."""
        self._notifier.watch(self._node.execd_spool)
        self._notifier.watch(self._active)
        self._read_log()
        self._put_kept_directories_aside()
        paths = self._directories.current(self.jobs)
        for path in list(paths):
            if path not in self.jobs or self.jobs[path].attempt.slots != 1:
                paths.update(f"{path}/{name}" for name in list_if_present(path) if _is_parallel_task(name))
        self._scans += 1
        is_thorough = self._notifier.was_refused or self._scans % _THOROUGH_EVERY == 0
        came_or_went = (paths ^ self.jobs.keys()) | (paths - self._paths_seen)
        self._look_at_each(sorted(came_or_went.union(self._changed_unnoticed(is_thorough))))
        self._paths_seen = paths
        self.recorder.from_unclaimed_events(self._unclaimed, [*self.jobs.values(), *self.recorder.unrecorded.values()])
        self._unclaimed.clear()

    def notice(self, changes: Iterable[tuple[str, str]]) -> None:
        paths = set()
        for directory, name in changes:
            if directory == self._node.execd_spool:
                paths |= self._read_log()
            elif directory == self._active or _is_parallel_task(name):
                paths.add(f"{directory}/{name}")
            elif name in _NEWS:
                paths.add(directory)
        self._look_at_each(sorted(paths))

    def _put_kept_directories_aside(self) -> None:
        """Under KEEP_ACTIVE, execd leaves the directories of jobs that have ended."""
        places: dict[str, list[str]] = {}
        for path in (path for path, job in self.jobs.items() if job.is_judged):
            places.setdefault(JobSpool(path).job_path, []).append(path)
        for job_path, paths in places.items():
            is_over = job_path in paths or job_path not in self.jobs
            if is_over and self._directories.put_aside_if_kept(job_path):
                for path in {job_path, *paths}:
                    self.jobs.pop(path, None)
                    self._notifier.forget(path)

    def _changed_unnoticed(self, is_thorough: bool) -> Iterator[str]:
        """Return the tracked jobs that may have changed without a word from inotify."""
        for path, job in self.jobs.items():
            if job.is_judged:
                if not JobSpool(path).holds(job.attempt.dispatched):
                    yield path
            elif not job.attempt.job_pid or (
                is_thorough and (not pid_exists(job.attempt.shepherd_pid) or os.path.exists(f"{path}/usage"))
            ):
                yield path

    def _read_log(self) -> set[str]:
        """The paths of the jobs that execd has just written about."""
        touched: set[str] = set()
        for event in self._follower.new_events():
            if event.kind == CANNOT_START:
                event = event._replace(task_number=self._task_without_a_shepherd(event.job_id))
            concerned = {path: job for path, job in self.jobs.items() if concerns(event, job.attempt)}
            for job in concerned.values():
                job.add_event(event)
            touched |= concerned.keys()
            if not concerned and event.task_number and not event.limit.startswith("s_"):
                self._unclaimed.append(event)
        return touched

    def _task_without_a_shepherd(self, job_id: int) -> int:
        """Return the task that execd has just failed to start, since its line names only the job. 0 if it is gone."""
        named = {event.task for event in self._unclaimed}
        for name in list_if_present(self._active):
            with contextlib.suppress(ValueError):
                spool = JobSpool(f"{self._active}/{name}")
                if spool.job_id == job_id and spool.task not in named and not spool.number("pid"):
                    return spool.task_number
        return 0

    def _look_at_each(self, paths: Iterable[str]) -> None:
        for path in paths:
            try:
                self._look_at(path)
            except Exception as error:  # One job's trouble must not cost the others their records.
                log.warning("%s: %r", path, error)

    def _look_at(self, path: str) -> None:
        try:
            spool = JobSpool(path)
        except ValueError:
            return
        self._notifier.watch(path)
        attempt = self._read_attempt(spool)
        job = self.jobs.get(path)
        if job and (not attempt or attempt.name != job.attempt.name):
            if not job.is_judged:
                self._read_log()
                self.recorder.from_its_events(job)
            del self.jobs[path]
        if attempt:
            self._follow(spool, attempt)

    def _follow(self, spool: JobSpool, attempt: AttemptSetup) -> None:
        if spool.path not in self.jobs:
            self.keeper.at_start(spool, attempt)
        # execd may have written about it before its directory was seen.
        early = [event for event in self._unclaimed if concerns(event, attempt)]
        job = self.jobs.setdefault(spool.path, TrackedJob(attempt, events=early))
        if job.is_judged:
            return
        job.attempt = attempt
        # In this order: a shepherd that ends properly has written `usage` by then.
        is_alive = shepherd_is_alive(attempt.shepherd_pid)
        if spool.usage() or not is_alive:
            self._read_log()
            self.recorder.from_the_spool(spool, job, self._unclaimed, is_alive)

    def _read_attempt(self, spool: JobSpool) -> AttemptSetup | None:
        """None until the shepherd runs, since `config` is not complete before, and once execd is removing it."""
        try:
            attempt = read_attempt(spool, self._notes(spool)) if spool.number("pid") else None
        except FileNotFoundError:
            return None
        return attempt if attempt and attempt.shepherd_pid and spool.config_values.keys() - {""} else None

    def _notes(self, spool: JobSpool) -> JobNotes | None:
        """The prolog's, or in a queue without one, what the JSV signed."""
        with contextlib.suppress(OSError):
            key = self._home.key
            return read_notes(spool) or (signed_notes(spool, key, spool.environment_lines()) if key else None)
        return None


def _is_parallel_task(name: str) -> bool:
    """`1.node2`."""
    return name[0].isdigit() and "." in name
