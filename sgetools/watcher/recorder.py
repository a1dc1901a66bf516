"""The watcher's part in recording an abort: from the spool directory if it is still there, else from execd's log."""

from __future__ import annotations

import contextlib
import logging
import os
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import partial

import sgetools.node.aborts  # noqa: F401 (loaded once here, and not by every child)
from sgetools.diagnosis.evidence import AttemptSetup, Evidence
from sgetools.diagnosis.rules import diagnose
from sgetools.diagnosis.verdict import INFERRED
from sgetools.gridengine.execd_log import LIMIT, ExecdEvent
from sgetools.gridengine.spool import JobSpool
from sgetools.home.places import NodeState
from sgetools.node import judged
from sgetools.node.conclude import conclude
from sgetools.node.gather import concerns, read_evidence
from sgetools.node.keeping import keep_run
from sgetools.system.children import Errand
from sgetools.system.files import list_if_present
from sgetools.system.privileges import ROOT, Account, acting_as
from sgetools.system.text import decode, encode, printable
from sgetools.watcher.home_copy import HomeCopy
from sgetools.watcher.jobs import TrackedJob

log = logging.getLogger("sgetools.watch")

_MOST_AT_ONCE = 16
_PATIENCE = 30


@dataclass
class _Abort:
    """An attempt whose spool directory has been read, and which a child is to conclude."""

    spool: JobSpool
    job: TrackedJob
    evidence: Evidence
    errand: Errand | None = None


class Recorder:
    """Concludes attempts without waiting, since execd can remove another's directory 0.2 s after its end."""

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
        verdict = diagnose(evidence)
        if self._home.settings.keeps_submissions and not spool.pe_task:
            keep_run(spool, self._node, succeeded=not verdict, peaks=job.peaks)
        if verdict or not (spool.pe_task or spool.has_our_epilog):  # Else the epilog looks for a dead step.
            self._aborts.append(_Abort(spool, job, evidence))
        else:
            self._conclude(spool, None)
        job.is_judged = True

    def work(self) -> None:
        """Collect the children that are done, and start others for the aborts that wait."""
        for abort in self._aborts[:_MOST_AT_ONCE]:
            with contextlib.suppress(OSError):  # The host is out of memory or of processes.
                abort.errand = abort.errand or Errand(partial(self._conclude_as_admin, abort), ROOT)
            if (errand := abort.errand) and not errand.finished() and errand.age < _PATIENCE:
                continue
            self._aborts.remove(abort)
            try:
                _log(decode(errand.result()) if errand else self._conclude(abort.spool, abort.evidence))
            except Exception as error:  # One job's trouble must not cost the others their records.
                log.warning("%s: %r", abort.spool.path, error)

    def from_its_events(self, job: TrackedJob) -> None:
        """Conclude a job whose directory went before it was judged, unless the epilog has seen to it."""
        attempt = job.attempt
        if attempt.pe_task or judged.is_marked(self._node, attempt.task, attempt.dispatched):
            return
        last = max((event.time for event in job.events), default=0)
        evidence = Evidence(attempt, now=last, events=tuple(job.events), peaks=job.peaks)
        if (verdict := diagnose(evidence)) and (verdict.reason, verdict.confidence) != ("unknown", INFERRED):
            _log(self._conclude(None, evidence))

    def from_unclaimed_events(self, events: Collection[ExecdEvent], tracked: Collection[TrackedJob]) -> None:
        """Conclude the jobs that came and went unseen."""
        execd_spool, marks = self._node.execd_spool, judged.read_marks(self._node) if events else {}
        for event in events:
            own_marks = marks.setdefault(event.task, {})
            if _is_covered(event, own_marks) or any(concerns(event, job.attempt) for job in tracked):
                continue
            if event.kind == LIMIT and os.path.exists(f"{execd_spool}/active_jobs/{event.task}"):
                continue  # Another host's job, with slots here and no task in them.
            attempt = AttemptSetup(*event.task, int(event.time * 1000), self._host)
            own_marks[attempt.dispatched] = event.time
            attempt = attempt._replace(queue=event.queue, is_array=event.task_number > 1)
            self.from_its_events(TrackedJob(attempt, events=[event]))

    def _conclude_as_admin(self, abort: _Abort) -> bytes:
        with acting_as(Account.owning(self._node.execd_spool)):
            return encode(self._conclude(abort.spool, abort.evidence))

    def _conclude(self, spool: JobSpool | None, evidence: Evidence | None) -> str:
        """Conclude an attempt, and return the line for the watcher's log."""
        record = conclude(spool, evidence, self._home.home, self._node, self._home.settings)
        return f"{evidence.attempt.name}: {record.verdict.message}" if evidence and record else ""


def _log(line: str) -> None:
    if line:
        log.info("%s", printable(line))


def _is_being_removed(spool: JobSpool) -> bool:
    """execd removes the files one by one, and those that it has already taken are no evidence."""
    before = set(list_if_present(spool.path))
    time.sleep(0.02)
    return not {"config", "environment", "trace", "pid"} <= before <= set(list_if_present(spool.path))


def _is_covered(event: ExecdEvent, marks: dict[int, float]) -> bool:
    """A limit can be logged long after the judgement, during a slow epilog. Any other line that late is a rerun's."""
    earlier = [when for dispatched, when in marks.items() if dispatched // 1000 <= event.time]
    return bool(earlier) and (event.kind == LIMIT or max(earlier) > event.time - 3)
