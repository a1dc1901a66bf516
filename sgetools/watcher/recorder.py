"""The watcher's part in recording an abort: from the spool directory if it is still there, else from execd's log."""

from __future__ import annotations

import logging
import os
import time
from collections.abc import Collection, Iterable

from sgetools.diagnosis import judged, outbox
from sgetools.diagnosis.evidence import Attempt, Evidence
from sgetools.diagnosis.gather import concerns, look_further, read_evidence
from sgetools.diagnosis.record import Record, dump_record, make_record
from sgetools.diagnosis.rules import diagnose
from sgetools.files import list_if_present
from sgetools.gridengine.execd_log import LIMIT, ExecdEvent
from sgetools.gridengine.spool import JobSpool
from sgetools.home import NodeState
from sgetools.watcher.home_copy import HomeCopy
from sgetools.watcher.jobs import TrackedJob

log = logging.getLogger("sgetools.watch")

# A task that was killed with its job, or merely exited non-zero, has ended nobody's job.
_OF_NO_ACCOUNT_IN_A_TASK = ("deleted", "exit_status", "unknown")


class Recorder:
    def __init__(self, home: HomeCopy, node: NodeState, host: str) -> None:
        self._home, self._node, self._host = home, node, host

    def from_the_spool(
        self, spool: JobSpool, job: TrackedJob, more_events: Iterable[ExecdEvent], shepherd_is_alive: bool
    ) -> None:
        """Marks the job as judged, unless execd is already removing the evidence."""
        evidence = read_evidence(spool, job.attempt, [*job.events, *more_events])._replace(peaks=job.peaks)
        gave_up = bool(spool.read("exit_status"))
        if not evidence.usage and _is_being_removed(spool):
            return
        evidence = evidence._replace(shepherd_lost=not shepherd_is_alive and not gave_up)
        record = outbox.read_spool_copy(spool)
        if not record:
            evidence = look_further(evidence, self._home.home, self._node, self._home.settings)
            verdict = diagnose(evidence)
            if verdict and not (spool.pe_task and verdict.reason in _OF_NO_ACCOUNT_IN_A_TASK):
                record = make_record(evidence, verdict)
                # execd removes the directory once the shepherd is gone, and a new file would make that fail.
                record = outbox.settle(spool, record) if shepherd_is_alive else record
        self._conclude(job.attempt, record)
        job.is_judged = True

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
