"""Adding up the attempts of a period, for `report`: millions of them.

Accounting is cut into pieces. Workers count them, and the cache keeps what was made of those that can no longer change.
The parent settles what needs more than one piece.
"""

from __future__ import annotations

import contextlib
import os
from collections import defaultdict
from collections.abc import Generator, Iterator

from sgetools.gridengine import journal
from sgetools.gridengine.accounting import Entry, parse_entries
from sgetools.gridengine.accounting_search import lines_of_jobs
from sgetools.gridengine.journal import Span, pieces_of
from sgetools.history.counting import Counted, Counter
from sgetools.history.query import Query
from sgetools.history.sources import Sources
from sgetools.history.totals import Joiner, Totals
from sgetools.history.use import part_of
from sgetools.records.lookup import Stamps, are_unchanged
from sgetools.system.cache import Cache, fingerprint

_MOST_WORKERS = 4
# Until then, an attempt's entry and its file may still be on their way to each other.
_SETTLED_AFTER = 3600


def tally(sources: Sources, query: Query, *, in_parallel: bool) -> tuple[Totals, int]:
    """Return the sums, and the number of lines that could not be read."""
    spans = sources.accounting.spans_since(query.since)
    pieces, counter = [piece for span in spans for piece in pieces_of(span)], Counter(sources, query)
    totals = counter.new_totals()
    joiner = Joiner(totals, counter.gpu_share, sources.accounting.time_at(spans[0]) if spans and query.since else 0)
    waiting: dict[int, list[Entry]] = defaultdict(list)
    skipped, done, size = 0, 0, sum(piece.end - piece.start for piece in pieces)
    for piece, counted in zip(pieces, _counted(counter, query, pieces, in_parallel)):
        totals.merge(counted.totals)
        joiner.add_tasks(counted.tasks)
        joiner.join(joiner.attempts)
        joiner.attempts = counted.parallel
        for entry in counted.unsettled:
            waiting[entry.job_id].append(entry)
        # A job that a whole piece does not mention is settled, so that memory does not grow with the period.
        for job in waiting.keys() - {entry.job_id for entry in counted.unsettled} - counter.late:
            if not waiting[job][-1].pe_task:  # A parallel task's entry waits for its job's own.
                joiner.attempts += counter.count_job(totals, job, waiting.pop(job))
        for problem in counted.problems:
            sources.note(problem)
        skipped, done = skipped + counted.skipped, done + piece.end - piece.start
        sources.progress(done, size)
    for job in {*waiting, *counter.late}:
        joiner.attempts += counter.count_job(totals, job, waiting[job])
    joiner.join(joiner.attempts)
    _join_older(sources, joiner, spans)
    sources.note_skipped(skipped)
    return totals, skipped


def _join_older(sources: Sources, joiner: Joiner, read: list[Span]) -> None:
    """A job that ended in the period may have had tasks that ended before it. Many sites account no tasks at all."""
    jobs, accounting = {attempt.row[4] for attempt in joiner.older}, sources.accounting
    starts = [attempt.row[7] - attempt.row[0] for attempt in joiner.older]
    for span in accounting.spans_between(min(starts), read) if starts and joiner.has_met_a_task else ():
        for block in accounting.blocks(span):
            for entry in parse_entries(block, lines_of_jobs(block, jobs)):
                if entry and entry.pe_task:
                    joiner.add_tasks({(entry.job_id, entry.task_id): [part_of(entry)]})
    joiner.join(joiner.older, is_final=True)


def _counted(counter: Counter, query: Query, pieces: list[Span], in_parallel: bool) -> Iterator[Counted]:
    cache = Cache()
    keys = {piece: _key_of(piece, query, counter) for piece in pieces}
    settled = min(query.until, counter.unaccounted_since - _SETTLED_AFTER)

    def holds(earliest: float, latest: float, stamps: Stamps) -> bool:
        return query.since <= earliest and latest < settled and are_unchanged(stamps)

    cached = {piece for piece, key in keys.items() if key and (head := cache.get((key, "head"))) and holds(*head)}
    fresh = _count_afresh(counter, [piece for piece in pieces if piece not in cached], in_parallel)
    with contextlib.closing(fresh):
        for piece in pieces:
            if piece in cached and (counted := cache.get(keys[piece])) and are_unchanged(counted.stamps):
                yield counted
                continue
            counted = counter.count_piece(piece) if piece in cached else next(fresh)
            head = counted.earliest, counted.latest, counted.stamps
            if keys[piece] and not counted.problems and holds(*head):
                cache.put(keys[piece], counted)
                cache.put((keys[piece], "head"), head)
            if piece is pieces[-1]:
                cache.trim()
            yield counted


def _key_of(piece: Span, query: Query, counter: Counter) -> object:
    """Return None for a piece that is too small to be worth keeping."""
    with contextlib.suppress(OSError):
        if piece.end - piece.start >= journal.PIECE // 16:
            return "report", fingerprint(*piece), query.identity, counter.store_directory
    return None


_inherited: list[Counter] = []


def _count_afresh(counter: Counter, pieces: list[Span], in_parallel: bool) -> Generator[Counted, None, None]:
    workers = min(_MOST_WORKERS, len(os.sched_getaffinity(0)), len(pieces) // 2) if in_parallel else 0
    if workers < 2:
        yield from map(counter.count_piece, pieces)
        return
    import multiprocessing

    _inherited[:] = [counter]
    with multiprocessing.get_context("fork").Pool(workers) as pool:
        yield from pool.imap(_count_inherited, pieces)


def _count_inherited(piece: Span) -> Counted:
    return _inherited[0].count_piece(piece)
