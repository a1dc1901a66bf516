"""The attempts on this host, from their spool directory's first file to their record."""

from __future__ import annotations

import logging
import os

from sgetools.diagnosis import outbox
from sgetools.diagnosis.attempts import read_attempt
from sgetools.diagnosis.evidence import Attempt
from sgetools.diagnosis.gather import read_evidence
from sgetools.diagnosis.record import make_record
from sgetools.diagnosis.rules import diagnose
from sgetools.files import list_if_present
from sgetools.gridengine.spool import JobSpool
from sgetools.home import NodeState
from sgetools.job_notes import read_notes
from sgetools.watcher.inotify import Notifier

log = logging.getLogger("sgetools.watch")


class Tracker:
    def __init__(self, node: NodeState, notifier: Notifier) -> None:
        self._node = node
        self._notifier = notifier
        self._active = f"{node.execd_spool}/active_jobs"
        self._running: dict[str, Attempt] = {}
        self._judged: dict[str, str] = {}

    def scan(self) -> None:
        self._notifier.watch(self._active)
        for path in {*self._running, *self._judged, *(f"{self._active}/{n}" for n in list_if_present(self._active))}:
            self.look_at(path)

    def notice(self, directory: str, name: str) -> None:
        self.look_at(f"{directory}/{name}" if directory == self._active else directory)

    def look_at(self, path: str) -> None:
        self._notifier.watch(path)
        try:
            spool = JobSpool(path)
            attempt = self._running[path] = read_attempt(spool, read_notes(spool))
        except ValueError:
            return
        except OSError:
            self._judged.pop(path, None)
            if gone := self._running.pop(path, None):
                self._judge(spool, gone)
            return
        if spool.usage() or self._judged.get(path) == attempt.name:
            del self._running[path]
            if self._judged.get(path) != attempt.name:
                self._judged[path] = attempt.name
                self._judge(spool, attempt)

    def _judge(self, spool: JobSpool, attempt: Attempt) -> None:
        evidence = read_evidence(spool, attempt)
        if (verdict := diagnose(evidence)) and verdict.reason != "unknown":
            record = make_record(evidence, verdict)
            outbox.post(self._node, attempt.name, record)
            if os.path.exists(f"/proc/{attempt.shepherd_pid}"):
                outbox.write_spool_copy(spool, record)
            log.info("%s: %s", attempt.name, verdict.message)
