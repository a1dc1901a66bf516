"""For a server: one round of requests to qmaster at most every ten seconds, whatever pages are open.

A round runs in a thread of its own, so that a page never waits long for a qmaster that hangs.
"""

from __future__ import annotations

import threading
import time
from collections import deque
from concurrent.futures import Future, wait
from typing import NamedTuple

from sgetools.gridengine.cell import Cell
from sgetools.history.qmaster import ONLY_HISTORY
from sgetools.history.sources import Sources
from sgetools.home.places import Home
from sgetools.views.columns import format_time
from sgetools.views.page.abort_history import AbortHistory, read_abort_history
from sgetools.views.page.cluster import Cluster, describe_cluster
from sgetools.views.page.remembered import RememberedQmaster

INTERVAL = 10
# A page waits for a round that is known to be this quick. For a slower one it shows the last, unless that is too old.
_QUICK, _TOO_OLD = 1.5, 120
# After these seconds without qmaster's answers, a page goes on without them and says so.
_PATIENCE = 3
# The most of the server's time that goes on scanning accounting.
_HISTORY_SHARE = 0.05


class Round(NamedTuple):
    qmaster: RememberedQmaster
    cluster: Cluster
    aborts: AbortHistory
    problems: list[str]
    ended_jobs: frozenset[int]

    def outdated(self, cause: str) -> Round:
        problem = f"{cause} The queue is shown as it was at {format_time(self.qmaster.asked_at)}."
        return self._replace(problems=[problem, *self.problems])


class _Refresh(NamedTuple):
    began: float
    answered: threading.Event
    result: Future[Round]

    def left_of(self, seconds: float) -> float:
        return max(0, self.began + seconds - time.monotonic())

    @property
    def is_overdue(self) -> bool:
        return not (self.answered.is_set() or self.left_of(_PATIENCE))


class Rounds:
    def __init__(self, cell: Cell | None, home: Home | None) -> None:
        self._cell, self._home = cell, home
        self._lock = threading.Lock()
        self._last: Round | None = None
        self._refresh: _Refresh | None = None
        self._made = self._ended = self._took = self._history_due = 0.0
        self._wanted: deque[int] = deque(maxlen=100)

    def current(self) -> Round:
        with self._lock:
            if not self._refresh or (self._refresh.result.done() and time.monotonic() - self._ended >= INTERVAL):
                self._refresh = _Refresh(time.monotonic(), threading.Event(), Future())
                threading.Thread(target=self._run, args=[self._refresh], daemon=True).start()
            refresh = self._refresh
        if self._has_a_recent_one:
            wait([refresh.result], refresh.left_of(_QUICK) if self._took < _QUICK else 0)
        elif refresh.answered.wait(refresh.left_of(_PATIENCE)):
            return refresh.result.result()
        else:
            self._go_without_qmaster()
        assert (last := self._last)
        if refresh.result.done() and (error := refresh.result.exception()):
            return last.outdated(f"The refresh failed: {error}.")
        if refresh.is_overdue and not last.qmaster.is_away:
            return last.outdated("qmaster is slow to answer.")
        return last

    def with_job(self, job_id: int) -> Round:
        """Return the round, with what a page on this job needs. It may have been submitted since."""
        if job_id not in list(self._wanted):
            self._wanted.append(job_id)
        round_ = self.current()
        if job_id not in round_.ended_jobs and not (self._refresh and self._refresh.is_overdue):
            round_.qmaster.catch_up_with(job_id, Sources(self._cell, self._home).qmaster)
        return round_

    def sources(self, round_: Round) -> Sources:
        """Return one page's sources, which read the files afresh and ask qmaster nothing."""
        sources = Sources(self._cell, self._home)
        sources.qmaster = round_.qmaster
        sources.problems.extend(round_.problems)
        return sources

    @property
    def _has_a_recent_one(self) -> bool:
        return self._last is not None and time.monotonic() - self._made < _TOO_OLD

    def _run(self, refresh: _Refresh) -> None:
        try:
            round_: Round | Exception = self._take(Sources(self._cell, self._home), refresh.answered)
        except Exception as error:
            round_ = error
        self._ended = time.monotonic()
        self._took = self._ended - refresh.began
        refresh.answered.set()
        if isinstance(round_, Exception):
            refresh.result.set_exception(round_)
        else:
            refresh.result.set_result(round_)

    def _go_without_qmaster(self) -> None:
        with self._lock:
            if not self._has_a_recent_one:
                sources = Sources(self._cell, self._home)
                sources.qmaster.is_away = True
                sources.note(f"qmaster has not answered within {_PATIENCE} s.")
                self._take(sources, threading.Event())

    def _take(self, sources: Sources, answered: threading.Event) -> Round:
        last = self._last
        qmaster = sources.qmaster = RememberedQmaster(sources, list(self._wanted), last.qmaster if last else None)
        answered.set()
        cluster, scan_began = describe_cluster(sources, qmaster.queue), time.monotonic()
        if last and scan_began < self._history_due:
            aborts = last.aborts
        else:
            aborts = read_abort_history(sources)
            self._history_due = scan_began + (time.monotonic() - scan_began) / _HISTORY_SHARE
        problems = [problem.removesuffix(ONLY_HISTORY) for problem in sources.problems]
        ended = (row["job_id"] for row in (*cluster.jobs["completed"], *cluster.jobs["older"]))
        self._last = Round(qmaster, cluster, aborts, problems, frozenset(ended).difference(qmaster.queue.listed))
        self._made = time.monotonic()
        return self._last
