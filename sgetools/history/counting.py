"""Counting one piece of accounting for a report, with the outcomes of `reconcile`.

Plain successes are added up without being parsed, and an abort that depends on nothing but its own entry and file is
settled at once. Every other entry is left to be reconciled with the rest of its job.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress
from typing import Any, NamedTuple

from sgetools.diagnosis.accounted import likeness, outcome_from, spent_cpu_limit
from sgetools.diagnosis.verdict import COMPLETED, Outcome
from sgetools.gridengine.accounting import CLOCK_SLACK, Entry, parse_entries
from sgetools.gridengine.accounting_totals import Row, Successes
from sgetools.gridengine.journal import PIECE, Span
from sgetools.gridengine.values import epoch_seconds
from sgetools.history.attempt import Attempt
from sgetools.history.circumstances import blamed_tasks, could_end_its_job
from sgetools.history.facts import Facts
from sgetools.history.period import events_by_job, unaccounted_since
from sgetools.history.query import Kind, Query, Sorter
from sgetools.history.reconcile import reconcile
from sgetools.history.sources import Sources
from sgetools.history.totals import Parallel, TaskParts, Totals, row_of
from sgetools.history.use import part_of
from sgetools.records.abort_reason import read_gist
from sgetools.records.gpu_use import busy_share
from sgetools.records.lookup import Stamps, StoreIndex, read_files

_MOST_REMEMBERED = 20_000


class Counted(NamedTuple):
    """What is made of one piece."""

    totals: Totals
    unsettled: list[Entry]
    parallel: list[Parallel]
    tasks: TaskParts
    skipped: int
    problems: list[str]
    earliest: float
    latest: float
    stamps: Stamps
    """The directories of the record store that it rests on."""


class Counter:
    def __init__(self, sources: Sources, query: Query) -> None:
        self._sources, self._query, self._sorter = sources, query, Sorter(query)
        self.store_directory = sources.store and sources.store.directory
        self._look_at_the_store()
        self._events = events_by_job(sources, query.since)
        self.unaccounted_since = unaccounted_since(sources, query.since)
        self.late = self._store.jobs_filed_since(self.unaccounted_since)
        """The jobs that may have a file and no entry for it yet."""
        self._alike: dict[object, Outcome] = {}

    def new_totals(self) -> Totals:
        return Totals(with_spreads="name" in self._query.by)

    def gpu_share(self, row: Row) -> float | None:
        paths = self._gpus.paths_of(row[4], row[5], stamp=bool(row[5]))
        return busy_share(paths, epoch_seconds(row[6]), row[7]) if paths else None

    def count_piece(self, piece: Span) -> Counted:
        self._look_at_the_store()
        accounting, known_problems = self._sources.accounting, len(self._sources.problems)
        counted = Counted(self.new_totals(), [], [], defaultdict(list), 0, [], 0, 0, {})
        successes, batches = self._sorter.successes(), dict[Kind, list[Any]]()
        began, latest = (accounting.time_at(piece._replace(start=max(0, piece.start - by))) for by in (0, 4096))
        earliest, skipped, size = math.inf, 0, 0
        for block in accounting.blocks(piece):
            for entry in parse_entries(block, successes.add(block, self._store.filed_jobs)):
                if not entry:
                    skipped += 1
                    continue
                if not (entry.end_time or entry.written_about):  # A lost host's tasks can fill a block with such.
                    entry = entry._replace(written_about=latest)
                latest = entry.end_time or latest
                when = entry.time or entry.written_about
                earliest, successes.latest = min(earliest, when), max(successes.latest, when)
                self._take(entry, counted, batches)
            if (size := size + len(block)) > 2 * PIECE:  # A compressed file is one piece, however long.
                self._add_up(counted, successes, batches, began)
                began, size = successes.latest, 0
        self._add_up(counted, successes, batches, began)
        return counted._replace(
            skipped=skipped,
            problems=self._sources.problems[known_problems:][:20],
            earliest=min(earliest, successes.earliest),
            latest=successes.latest,
            stamps=self._store.stamps | self._gpus.stamps,
        )

    def count_job(self, totals: Totals, job_id: int, entries: Sequence[Entry]) -> list[Parallel]:
        """Add the attempts of a job's unsettled entries, and return those that may have parallel tasks."""
        is_late, parallel = job_id in self.late, []
        tasks = {0} if is_late else {entry.task_id for entry in entries}
        paths = {path for task in tasks for path in self._store.paths_of(job_id, task)}
        for attempt in self._attempts(job_id, entries, paths):
            entry = attempt.entry
            is_known = attempt.is_accounted or (is_late and attempt.path and entry.time >= self.unaccounted_since)
            if is_known and self._is_in_the_period(entry):
                kind = self._sorter.kind_of(entry, attempt.outcome)
                if kind.is_parallel:
                    parallel.append(Parallel(kind, row_of(entry), entry))
                else:
                    totals.add([(kind, [self._row(entry)], entry if attempt.is_accounted else b"")], self.gpu_share)
        return parallel

    def _look_at_the_store(self) -> None:
        store, problems = self._sources.store, self._sources.problems
        self._store = StoreIndex(store, problems)
        self._gpus = StoreIndex(store if self._query.gpus else None, problems, store.gpus if store else "")

    def _is_in_the_period(self, entry: Entry) -> bool:
        return self._query.since <= (entry.time or entry.written_about) < self._query.until

    def _row(self, entry: Entry) -> Row | float:
        return row_of(entry) if self._query.complexes else max(0, entry.wallclock)

    def _take(self, entry: Entry, counted: Counted, batches: dict[Kind, list[Any]]) -> None:
        if entry.pe_task:
            if self._query.complexes:
                counted.tasks[entry.job_id, entry.task_id].append(part_of(entry))
            blamed = blamed_tasks(self._events.get(entry.job_id, ())) if entry.failed else ()
            if could_end_its_job(entry, blamed) or spent_cpu_limit(entry):
                counted.unsettled.append(entry)
        elif not (outcome := self._outcome_by_itself(entry)):
            counted.unsettled.append(entry)
        elif self._is_in_the_period(entry):
            kind = self._sorter.kind_of(entry, outcome)
            (batches.get(kind) or batches.setdefault(kind, [entry])).append(self._row(entry))

    def _add_up(self, counted: Counted, successes: Successes, batches: dict[Kind, list[Any]], began: float) -> None:
        """A parallel attempt is added here only if it has no task here, and can have none before or after."""
        first, last, kind_of = began + CLOCK_SLACK, successes.latest - CLOCK_SLACK, self._sorter.kinds_of_successes

        def without_the_open(kind: Kind, example: bytes | Entry, rows: list[Row]) -> list[Row]:
            is_whole = [first < epoch_seconds(r[6]) and r[7] < last and r[4:6] not in counted.tasks for r in rows]
            counted.parallel.extend(Parallel(kind, row, example) for row, whole in zip(rows, is_whole) if not whole)
            return list(compress(rows, is_whole))

        every = chain(batches.items(), ((kind_of[key], batch) for key, batch in successes.batches.items()))
        whole = (
            (kind, without_the_open(kind, batch[0], batch[1:]) if kind.is_parallel else batch[1:], batch[0])
            for kind, batch in every
        )
        counted.totals.add(whole, self.gpu_share if self._gpus.filed_jobs is not None else None)
        successes.batches.clear()
        batches.clear()

    def _outcome_by_itself(self, entry: Entry) -> Outcome | None:
        """Return an entry's outcome, unless that may depend on more than the entry and its own file."""
        paths = self._store.paths_of(job := entry.job_id, entry.task_id, stamp=bool(entry.task_id) or entry.requeued)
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
