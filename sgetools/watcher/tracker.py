"""The attempts on this host, from their spool directory's first file to their record."""

from __future__ import annotations

import contextlib
import logging
import os
import time
from collections.abc import Iterable

from sgetools.diagnosis import judged, outbox
from sgetools.diagnosis.attempts import read_attempt
from sgetools.diagnosis.evidence import Attempt, Evidence
from sgetools.diagnosis.gather import concerns, look_further, read_evidence
from sgetools.diagnosis.record import make_record
from sgetools.diagnosis.rules import diagnose
from sgetools.files import list_if_present
from sgetools.gridengine.execd_log import LIMIT, ExecdEvent
from sgetools.gridengine.spool import JobSpool
from sgetools.home import Home, NodeState
from sgetools.job_notes import JobNotes, read_notes, signed_notes
from sgetools.processes import pid_exists, shepherd_is_alive
from sgetools.settings import Settings
from sgetools.watcher import memory
from sgetools.watcher.follower import LogFollower
from sgetools.watcher.inotify import Notifier
from sgetools.watcher.jobs import TrackedJob

log = logging.getLogger("sgetools.watch")

# None of these is the job's to write, so it cannot keep the watcher busy.
_NEWS = frozenset(("pid", "job_pid", "sgetools", "usage"))
# A task that was killed with its job, or merely exited non-zero, has ended nobody's job.
_OF_NO_ACCOUNT_IN_A_TASK = ("deleted", "exit_status", "unknown")


class Tracker:
    def __init__(self, home: Home, node: NodeState, notifier: Notifier, settings: Settings) -> None:
        self.settings = settings
        self._home, self._node, self._notifier = home, node, notifier
        self._active = f"{node.execd_spool}/active_jobs"
        position, self.jobs = memory.load(node)
        self._follower = LogFollower(f"{node.execd_spool}/messages", position)
        self._unclaimed: list[ExecdEvent] = []
        self._paths_seen: set[str] = set()

    @property
    def running(self) -> list[TrackedJob]:
        return [job for job in self.jobs.values() if not job.is_judged]

    def save(self) -> None:
        memory.save(self._node, self._follower.position, self.jobs)

    def scan(self) -> None:
        """Catches what inotify does not report: a dead shepherd, and all that happened while no watcher ran."""
        self._notifier.watch(self._node.execd_spool)
        self._notifier.watch(self._active)
        self._read_log()
        paths = {f"{self._active}/{name}" for name in list_if_present(self._active)}
        for path in list(paths):
            if path not in self.jobs or self.jobs[path].attempt.slots != 1:
                paths.update(f"{path}/{name}" for name in list_if_present(path) if _is_parallel_task(name))
        self._look_at_each(path for path in sorted({*paths, *self.jobs}) if self._may_have_changed(path, paths))
        self._paths_seen = paths
        self._judge_from_the_log()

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

    def _may_have_changed(self, path: str, present: set[str]) -> bool:
        job = self.jobs.get(path)
        if not job or path not in present or path not in self._paths_seen:
            return True
        if job.is_judged or not job.attempt.job_pid:
            return True
        return not pid_exists(job.attempt.shepherd_pid) or os.path.exists(f"{path}/usage")

    def _read_log(self) -> set[str]:
        """The paths of the jobs that execd has just written about."""
        touched: set[str] = set()
        for event in self._follower.new_events():
            concerned = {path: job for path, job in self.jobs.items() if concerns(event, job.attempt)}
            for job in concerned.values():
                job.add_event(event)
            touched |= concerned.keys()
            if not concerned and event.task_number and not event.limit.startswith("s_"):
                self._unclaimed.append(event)
        return touched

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
            self._judge_in_absence(job)
            del self.jobs[path]
        if attempt:
            # execd may have written about it before its directory was seen.
            job = self.jobs.setdefault(
                path, TrackedJob(attempt, events=[e for e in self._unclaimed if concerns(e, attempt)])
            )
            if not job.is_judged:
                job.attempt = attempt
                # In this order: a shepherd that ends properly has written `usage` by then.
                is_alive = shepherd_is_alive(attempt.shepherd_pid)
                if spool.usage() or not is_alive:
                    self._judge(spool, job, is_alive)

    def _read_attempt(self, spool: JobSpool) -> Attempt | None:
        """None until the shepherd runs, since `config` is not complete before, and once execd is removing it."""
        try:
            attempt = read_attempt(spool, self._notes(spool)) if spool.number("pid") else None
        except FileNotFoundError:
            return None
        return attempt if attempt and attempt.shepherd_pid and spool.config_values.keys() - {""} else None

    def _notes(self, spool: JobSpool) -> JobNotes | None:
        """The prolog's, or in a queue without one, what the JSV signed."""
        with contextlib.suppress(OSError):
            return read_notes(spool) or signed_notes(spool, self._home.read_key(), spool.environment_lines())
        return None

    def _judge(self, spool: JobSpool, job: TrackedJob, shepherd_is_alive: bool) -> None:
        self._read_log()
        evidence = read_evidence(spool, job.attempt, [*job.events, *self._unclaimed])._replace(peaks=job.peaks)
        gave_up = bool(spool.read("exit_status"))
        if not evidence.usage and _is_being_removed(spool):
            return
        evidence = evidence._replace(shepherd_lost=not shepherd_is_alive and not gave_up)
        record = outbox.read_spool_copy(spool)
        if not record:
            evidence = look_further(evidence, self._home, self._node, self.settings)
            verdict = diagnose(evidence)
            if verdict and not (spool.pe_task and verdict.reason in _OF_NO_ACCOUNT_IN_A_TASK):
                record = make_record(evidence, verdict)
                # execd removes the directory once the shepherd is gone, and a new file would make that fail.
                record = outbox.settle(spool, record) if shepherd_is_alive else record
        if record:
            outbox.post(self._node, job.attempt.name, record)
            log.info("%s: %s", job.attempt.name, record["message"])
        job.is_judged = True
        judged.mark(self._node, *job.attempt[:3])

    def _judge_in_absence(self, job: TrackedJob) -> None:
        attempt = job.attempt
        if not job.is_judged and not attempt.pe_task:
            self._read_log()
            if not judged.is_marked(self._node, *attempt[:3]):
                self._record_from_events(job)

    def _judge_from_the_log(self) -> None:
        """Jobs that came and went unseen."""
        marks = judged.read_marks(self._node) if self._unclaimed else {}
        for event in self._unclaimed:
            own_marks = marks.setdefault((event.job_id, event.task_number), {})
            if _is_covered(event, own_marks) or any(concerns(event, job.attempt) for job in self.jobs.values()):
                continue
            if event.kind == LIMIT and os.path.exists(f"{self._active}/{event.job_id}.{event.task_number}"):
                continue  # Another host's job, with slots here and no task in them.
            own_marks[int(event.time * 1000)] = event.time
            host = os.path.basename(self._node.execd_spool)
            attempt = Attempt(event.job_id, event.task_number, int(event.time * 1000), host, queue=event.queue)
            self._record_from_events(TrackedJob(attempt._replace(is_array=event.task_number > 1), events=[event]))
        self._unclaimed.clear()

    def _record_from_events(self, job: TrackedJob) -> None:
        attempt = job.attempt
        last = max((event.time for event in job.events), default=0)
        evidence = Evidence(attempt, now=last, events=tuple(job.events), peaks=job.peaks)
        if (verdict := diagnose(evidence)) and verdict.reason != "unknown":
            outbox.post(self._node, attempt.name, make_record(evidence, verdict))
            judged.mark(self._node, *attempt[:3])
            log.info("%s: %s", attempt.name, verdict.message)


def _is_parallel_task(name: str) -> bool:
    """`1.node2`."""
    return name[0].isdigit() and "." in name


def _is_being_removed(spool: JobSpool) -> bool:
    """execd removes the files one by one, and those that it has already taken are no evidence."""
    before = set(list_if_present(spool.path))
    time.sleep(0.02)
    return not {"config", "environment", "trace", "pid"} <= before <= set(list_if_present(spool.path))


def _is_covered(event: ExecdEvent, marks: dict[int, float]) -> bool:
    """A limit can be logged long after the judgement, during a slow epilog. Any other line that late is a rerun's."""
    earlier = [when for dispatched, when in marks.items() if dispatched // 1000 <= event.time]
    return bool(earlier) and (event.kind == LIMIT or max(earlier) > event.time - 3)
