"""The watcher's part in recording an abort: from the spool directory if it is still there, else from execd's log."""

from __future__ import annotations

import contextlib
import logging
import os
import pickle
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import partial

from sgetools.children import Errand
from sgetools.diagnosis import judged, outbox
from sgetools.diagnosis.evidence import Attempt, Evidence
from sgetools.diagnosis.gather import concerns, look_further, read_evidence
from sgetools.diagnosis.record import Record, dump_record, make_record
from sgetools.diagnosis.rules import diagnose
from sgetools.files import list_if_present
from sgetools.gridengine.execd_log import LIMIT, ExecdEvent
from sgetools.gridengine.spool import JobSpool
from sgetools.home import NodeState
from sgetools.privileges import ROOT, Account, acting_as
from sgetools.processes import shepherd_is_alive
from sgetools.watcher.home_copy import HomeCopy
from sgetools.watcher.jobs import TrackedJob

log = logging.getLogger("sgetools.watch")

# A task that was killed with its job, or merely exited non-zero, has ended nobody's job.
_OF_NO_ACCOUNT_IN_A_TASK = ("deleted", "exit_status", "unknown")
_MOST_AT_ONCE = 16
_PATIENCE = 15


@dataclass
class _Abort:
    """An attempt whose spool directory has been read, and which waits for the evidence that is slow to get."""

    spool: JobSpool
    job: TrackedJob
    evidence: Evidence
    errand: Errand | None = None


class Recorder:
    """execd can remove a directory 0.2 s after its job's end, so nothing here waits for qmaster or a user's file."""

    def __init__(self, home: HomeCopy, node: NodeState, host: str) -> None:
        self._home, self._node, self._host = home, node, host
        self._aborts: list[_Abort] = []

    @property
    def unrecorded(self) -> dict[str, TrackedJob]:
        """The jobs that have ended and whose records are still to come, by spool directory."""
        return {abort.spool.path: abort.job for abort in self._aborts}

    def from_the_spool(
        self, spool: JobSpool, job: TrackedJob, more_events: Iterable[ExecdEvent], has_shepherd: bool
    ) -> None:
        """Mark the job as judged, unless execd is already removing the evidence."""
        evidence = read_evidence(spool, job.attempt, [*job.events, *more_events])._replace(peaks=job.peaks)
        gave_up = bool(spool.read("exit_status"))
        if not evidence.usage and _is_being_removed(spool):
            return
        evidence = evidence._replace(shepherd_lost=not has_shepherd and not gave_up)
        if (record := outbox.read_spool_copy(spool)) or not diagnose(evidence):
            self._conclude(job.attempt, record)
        else:
            self._aborts.append(_Abort(spool, job, evidence))
        job.is_judged = True

    def work(self) -> None:
        """Record the aborts whose evidence is complete, and send for that of the next ones."""
        for abort in self._aborts[:_MOST_AT_ONCE]:
            with contextlib.suppress(OSError):  # What is at hand then has to do.
                abort.errand = abort.errand or Errand(partial(self._look_further, abort.evidence), ROOT)
                if not abort.errand.finished() and abort.errand.age < _PATIENCE:
                    continue
                abort.evidence = pickle.loads(abort.errand.result())
            self._aborts.remove(abort)
            try:
                self._record(abort.spool, abort.evidence)
            except Exception as error:  # One job's trouble must not cost the others their records.
                log.warning("%s: %r", abort.spool.path, error)

    def _look_further(self, evidence: Evidence) -> bytes:
        with acting_as(Account.owning(self._node.execd_spool)):
            return pickle.dumps(look_further(evidence, self._home.home, self._node, self._home.settings))

    def _record(self, spool: JobSpool, evidence: Evidence) -> None:
        verdict, record = diagnose(evidence), None
        if verdict and not (spool.pe_task and verdict.reason in _OF_NO_ACCOUNT_IN_A_TASK):
            record = make_record(evidence, verdict)
            # execd removes the directory once the shepherd is gone, and a new file would make that fail.
            record = outbox.settle(spool, record) if shepherd_is_alive(evidence.attempt.shepherd_pid) else record
        self._conclude(evidence.attempt, record)

    def from_its_events(self, job: TrackedJob) -> None:
        """For a job whose directory went before it was judged. The epilog may have seen to it."""
        attempt = job.attempt
        if attempt.pe_task or judged.is_marked(self._node, attempt.job_id, attempt.task_number, attempt.dispatched):
            return
        last = max((event.time for event in job.events), default=0)
        evidence = Evidence(attempt, now=last, events=tuple(job.events), peaks=job.peaks)
        if (verdict := diagnose(evidence)) and verdict.reason != "unknown":
            self._conclude(attempt, make_record(evidence, verdict))

    def from_unclaimed_events(self, events: Collection[ExecdEvent], tracked: Collection[TrackedJob]) -> None:
        """For the jobs that came and went unseen."""
        execd_spool, marks = self._node.execd_spool, judged.read_marks(self._node) if events else {}
        for event in events:
            own_marks = marks.setdefault((event.job_id, event.task_number), {})
            if _is_covered(event, own_marks) or any(concerns(event, job.attempt) for job in tracked):
                continue
            if event.kind == LIMIT and os.path.exists(f"{execd_spool}/active_jobs/{event.job_id}.{event.task_number}"):
                continue  # Another host's job, with slots here and no task in them.
            attempt = Attempt(event.job_id, event.task_number, int(event.time * 1000), self._host)
            own_marks[attempt.dispatched] = event.time
            attempt = attempt._replace(queue=event.queue, is_array=event.task_number > 1)
            self.from_its_events(TrackedJob(attempt, events=[event]))

    def _conclude(self, attempt: Attempt, record: Record | None) -> None:
        if record:
            outbox.post(self._node, attempt.name, record)
            log.info("%s: %s", attempt.name, record["message"])
        content = dump_record(record) if record else b""
        judged.mark(self._node, attempt.job_id, attempt.task_number, attempt.dispatched, content)


def _is_being_removed(spool: JobSpool) -> bool:
    """execd removes the files one by one, and those that it has already taken are no evidence."""
    before = set(list_if_present(spool.path))
    time.sleep(0.02)
    return not {"config", "environment", "trace", "pid"} <= before <= set(list_if_present(spool.path))


def _is_covered(event: ExecdEvent, marks: dict[int, float]) -> bool:
    """A limit can be logged long after the judgement, during a slow epilog. Any other line that late is a rerun's."""
    earlier = [when for dispatched, when in marks.items() if dispatched // 1000 <= event.time]
    return bool(earlier) and (event.kind == LIMIT or max(earlier) > event.time - 3)
