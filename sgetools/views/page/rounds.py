"""For a server: one round of requests to qmaster at most every ten seconds, whatever pages are open."""

from __future__ import annotations

import threading
import time
from collections import deque
from typing import NamedTuple

from sgetools.gridengine.cell import Cell
from sgetools.history.sources import Sources
from sgetools.home.places import Home
from sgetools.views.page.abort_history import AbortHistory, read_abort_history
from sgetools.views.page.cluster import Cluster, describe_cluster
from sgetools.views.page.remembered import RememberedQmaster

INTERVAL = 10
# A page waits for a round that is known to be this quick. For a slower one it shows the last, unless that is too old.
_QUICK, _TOO_OLD = 2, 120
# The most of the server's time that goes on scanning accounting.
_HISTORY_SHARE = 0.05


class Round(NamedTuple):
    qmaster: RememberedQmaster
    cluster: Cluster
    aborts: AbortHistory
    problems: list[str]


class Rounds:
    def __init__(self, cell: Cell | None, home: Home | None) -> None:
        self._cell, self._home = cell, home
        self._lock = threading.Lock()
        self._last: Round | None = None
        self._ended = self._took = self._history_due = 0.0
        self._wanted: deque[int] = deque(maxlen=100)

    def want_details_of(self, job_id: int) -> None:
        if job_id not in list(self._wanted):
            self._wanted.append(job_id)

    def current(self) -> Round:
        age = time.monotonic() - self._ended
        if not self._last or age > _TOO_OLD or (age >= INTERVAL and self._took < _QUICK):
            self._refresh_if_due()
        elif age >= INTERVAL and not self._lock.locked():
            threading.Thread(target=self._refresh_if_due, daemon=True).start()
        assert self._last
        return self._last

    def sources(self, round_: Round) -> Sources:
        """Return one page's sources, which read the files afresh and ask qmaster nothing."""
        sources = Sources(self._cell, self._home)
        sources.qmaster = round_.qmaster
        sources.problems.extend(round_.problems)
        return sources

    def _refresh_if_due(self) -> None:
        with self._lock:
            began, last = time.monotonic(), self._last
            if last and began - self._ended < INTERVAL:
                return
            sources = Sources(self._cell, self._home)
            try:
                qmaster = sources.qmaster = RememberedQmaster(
                    sources, list(self._wanted), last.qmaster if last else None
                )
                cluster, scan_began = describe_cluster(sources, qmaster.queue), time.monotonic()
                if last and scan_began < self._history_due:
                    aborts = last.aborts
                else:
                    aborts = read_abort_history(sources)
                    self._history_due = scan_began + (time.monotonic() - scan_began) / _HISTORY_SHARE
                self._last = Round(qmaster, cluster, aborts, sources.problems)
            finally:
                self._ended = time.monotonic()
                self._took = self._ended - began
