"""The watcher's part in keeping submissions: at a job's start, and once a second on to the store."""

from __future__ import annotations

import time
from functools import partial

from sgetools.diagnosis.evidence import AttemptSetup
from sgetools.gridengine.spool import JobSpool
from sgetools.home.places import NodeState
from sgetools.node import private_outbox
from sgetools.node.keeping import keep_submission
from sgetools.records.store import RecordStore
from sgetools.system.privileges import ROOT
from sgetools.watcher.courier import Courier
from sgetools.watcher.home_copy import HomeCopy

_ARRAYS_REMEMBERED, _MOST_AT_ONCE = 1000, 1000
_RETRY_AFTER = 10


class Keeper:
    def __init__(self, home: HomeCopy, node: NodeState) -> None:
        self._home, self._node = home, node
        self._arrays: set[tuple[int, float]] = set()
        self._courier = Courier("keep submissions", ROOT, patience=60)
        self._last_sent = 0.0

    @property
    def trouble(self) -> str:
        return self._courier.trouble and f"cannot keep submissions: {self._courier.trouble}"

    def at_start(self, spool: JobSpool, attempt: AttemptSetup) -> None:
        job = attempt.job_id, attempt.submission_time
        if self._home.settings.keeps_submissions and not attempt.pe_task and job not in self._arrays:
            keep_submission(spool, self._node)
            if attempt.is_array:
                self._arrays = {job, *(self._arrays if len(self._arrays) < _ARRAYS_REMEMBERED else ())}

    def deliver(self) -> None:
        is_due = self._courier.is_free() and not (self.trouble and time.monotonic() - self._last_sent < _RETRY_AFTER)
        if is_due and (self.trouble or private_outbox.waiting(self._node)):
            self._last_sent, store = time.monotonic(), RecordStore(self._home.settings.records)
            self._courier.send(partial(private_outbox.deliver, self._node, store, _MOST_AT_ONCE))
