"""Counting the attempts of a period by outcome, for `report`: millions of them, with the outcomes of `reconcile`.

Workers each go through a piece of accounting. They add up plain successes without parsing them, and settle at once an
abort that depends on nothing but its own entry and file. They hand every other entry to the parent, which reconciles
it with the rest of its job.
"""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Union

from sgetools.diagnosis.accounted import likeness, outcome_from, spent_cpu_limit
from sgetools.diagnosis.verdict import COMPLETED, Outcome
from sgetools.gridengine.accounting import Entry, known, parse_entries
from sgetools.gridengine.accounting_totals import Grouping, add_successes
from sgetools.gridengine.journal import Span, is_compressed
from sgetools.history.attempt import Attempt
from sgetools.history.circumstances import blamed_tasks, could_end_its_job
from sgetools.history.facts import Facts
from sgetools.history.period import events_by_job, unaccounted_since
from sgetools.history.reconcile import reconcile
from sgetools.history.sources import Sources
from sgetools.records.abort_reason import read_gist
from sgetools.records.lookup import StoreIndex, read_files

_PIECE = 8 << 20
_MOST_WORKERS = 4
_MOST_REMEMBERED = 20_000

Group = Union[str, int]
Tally = dict[tuple[Group, Outcome], list[float]]
"""A count and core-seconds for each group and outcome."""


class _Part(NamedTuple):
    """What a worker makes of one piece."""

    counted: Tally
    unsettled: list[Entry]
    skipped: int
    problems: list[str]


def tally(sources: Sources, grouping: Grouping, since: float, until: float, *, in_parallel: bool) -> tuple[Tally, int]:
    """Return the counts, and the number of lines that could not be read."""
    pieces = [piece for span in sources.accounting.spans_since(since) for piece in _pieces(span)]
    counter = _Counter(sources, grouping, since, until)
    counted: Tally = {}
    waiting: dict[int, list[Entry]] = defaultdict(list)
    skipped, done, size = 0, 0, sum(piece.end - piece.start for piece in pieces)
    for piece, part in zip(pieces, _parts(counter, pieces, in_parallel)):
        for key, amounts in part.counted.items():
            _add(counted, key, *amounts)
        for entry in part.unsettled:
            waiting[entry.job_id].append(entry)
        # A job that a whole piece does not mention is settled, so that memory does not grow with the period.
        for job in waiting.keys() - {entry.job_id for entry in part.unsettled} - counter.late:
            if not waiting[job][-1].pe_task:  # A parallel task's entry waits for its job's own.
                counter.count_job(counted, job, waiting.pop(job))
        for problem in part.problems:
            sources.note(problem)
        skipped, done = skipped + part.skipped, done + piece.end - piece.start
        sources.progress(done, size)
    for job in {*waiting, *counter.late}:
        counter.count_job(counted, job, waiting[job])
    sources.note_skipped(skipped)
    return counted, skipped


class _Counter:
    def __init__(self, sources: Sources, grouping: Grouping, since: float, until: float) -> None:
        self._sources, self._grouping, self._since, self._until = sources, grouping, since, until
        self._store = StoreIndex(sources.store, sources.problems)
        self._events = events_by_job(sources, since)
        self._unaccounted_since = unaccounted_since(sources, since)
        self.late = self._store.jobs_filed_since(self._unaccounted_since)
        """The jobs that may have a file and no entry for it yet."""
        self._alike: dict[object, Outcome] = {}

    def count_piece(self, piece: Span) -> _Part:
        counted, unsettled, skipped = Tally(), [], 0
        successes: dict[bytes | int, list[float]] = {}
        accounting = self._sources.accounting
        latest = accounting.time_at(piece._replace(start=max(0, piece.start - 4096)))
        for block in accounting.blocks(piece):
            others = add_successes(block, self._grouping, self._since, self._until, successes, self._store.filed_jobs)
            for entry in parse_entries(block, others):
                if not entry:
                    skipped += 1
                    continue
                if not (entry.end_time or entry.written_about):  # A lost host's tasks can fill a block with such.
                    entry = entry._replace(written_about=latest)
                latest = entry.end_time or latest
                if entry.pe_task:
                    blamed = blamed_tasks(self._events.get(entry.job_id, ())) if entry.failed else ()
                    if could_end_its_job(entry, blamed) or spent_cpu_limit(entry):
                        unsettled.append(entry)
                elif outcome := self._outcome_by_itself(entry):
                    self._count(counted, entry, outcome)
                else:
                    unsettled.append(entry)
        for key, amounts in successes.items():
            name = known(key.decode("utf-8-sig", "replace").strip()) if isinstance(key, bytes) else key
            _add(counted, (name if self._grouping.column or self._grouping.period else "", COMPLETED), *amounts)
        return _Part(counted, unsettled, skipped, self._sources.problems[:20])

    def count_job(self, counted: Tally, job_id: int, entries: Sequence[Entry]) -> None:
        is_late = job_id in self.late
        tasks = {0} if is_late else {entry.task_id for entry in entries}
        paths = {path for task in tasks for path in self._store.paths_of(job_id, task)}
        for attempt in self._attempts(job_id, entries, paths):
            if attempt.is_accounted or (is_late and attempt.path and attempt.entry.time >= self._unaccounted_since):
                self._count(counted, attempt.entry, attempt.outcome)

    def _outcome_by_itself(self, entry: Entry) -> Outcome | None:
        """Return an entry's outcome, unless that may depend on more than the entry and its own file."""
        paths = self._store.paths_of(job := entry.job_id, entry.task_id)
        if not paths and entry.succeeded:
            return COMPLETED
        if entry.pe or job in self._events or job in self.late or (entry.task_id and entry.is_bare_sigkill):
            return None
        if not paths:
            return outcome_from(entry)
        if len(paths) > 1 or not (gist := read_gist(paths[0], int(entry.start_time), int(entry.end_time))):
            return None
        # Accounting's amounts matter only where the host could not tell.
        is_open = b"=deleted" in gist or b"=unknown" in gist
        key = gist, likeness(entry) if is_open else (entry.failed, entry.exit_status, entry.deleted_by[:8])
        if key not in self._alike:
            attempts = list(self._attempts(job, [entry], paths))
            if len(attempts) > 1:  # The file is another host's.
                return None
            if len(self._alike) > _MOST_REMEMBERED:
                self._alike.clear()
            self._alike[key] = attempts[0].outcome
        return self._alike[key]

    def _attempts(self, job_id: int, entries: Sequence[Entry], paths: Iterable[str]) -> Iterator[Attempt]:
        facts = Facts(job_id, entries, read_files(paths, self._sources.problems), self._events.get(job_id, ()))
        return (attempt for job in reconcile(facts) for attempts in job.ended.values() for attempt in attempts)

    def _count(self, counted: Tally, entry: Entry, outcome: Outcome) -> None:
        grouping, when = self._grouping, entry.time or entry.written_about
        if self._since <= when < self._until:
            group: Group = int((when - grouping.origin) // grouping.period) if grouping.period else ""
            group = getattr(entry, grouping.column) if grouping.column else group
            _add(counted, (group, outcome), 1, max(0, entry.wallclock) * entry.slots)


def _add(counted: Tally, key: tuple[Group, Outcome], count: float, core_seconds: float) -> None:
    total = counted.setdefault(key, [0, 0])
    total[0] += count
    total[1] += core_seconds


def _pieces(span: Span) -> list[Span]:
    if is_compressed(span.path):
        return [span]
    return [Span(span.path, start, min(start + _PIECE, span.end)) for start in range(span.start, span.end, _PIECE)]


_inherited: list[_Counter] = []


def _parts(counter: _Counter, pieces: list[Span], in_parallel: bool) -> Iterator[_Part]:
    workers = min(_MOST_WORKERS, len(os.sched_getaffinity(0)), len(pieces) // 2) if in_parallel else 0
    if workers < 2:
        yield from map(counter.count_piece, pieces)
        return
    import multiprocessing

    _inherited[:] = [counter]
    with multiprocessing.get_context("fork").Pool(workers) as pool:
        yield from pool.imap(_count_inherited, pieces)


def _count_inherited(piece: Span) -> _Part:
    return _inherited[0].count_piece(piece)
