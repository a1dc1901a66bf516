"""`sgetools report` as data: attempts, aborts and core time lost, by group."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from typing import Any, NamedTuple, Union

from sgetools.gridengine.accounting import known, time_of
from sgetools.gridengine.accounting_totals import Grouping, add_successes
from sgetools.gridengine.journal import Span, is_compressed
from sgetools.views.history import Reader, note_skipped
from sgetools.views.outcomes import COMPLETED, Judge, Outcome
from sgetools.views.sources import Sources

GROUPINGS = {"reason": Grouping(), "user": Grouping("owner")} | {
    key: Grouping(key) for key in ("queue", "host", "project")
}
_PIECE = 8 << 20
_MOST_WORKERS = 4

Group = Union[str, int]
Tally = dict[tuple[Group, Outcome], list[float]]
"""A count and core-seconds for each group and outcome."""


class _Work(NamedTuple):
    sources: Sources
    judge: Judge
    grouping: Grouping
    since: float
    until: float


def report(sources: Sources, by: str, since: float, until: float = math.inf) -> dict[str, Any]:
    """Each attempt of each task counts as a job, as in qacct."""
    counted, skipped = tally(sources, GROUPINGS[by], since, until, in_parallel=True)
    rows: dict[object, dict[str, Any]] = {}
    total = _row({})
    for (group, outcome), (count, core_seconds) in counted.items():
        names = {"reason": outcome.reason, "limit": outcome.limit or None} if by == "reason" else {by: group}
        for row in (total, rows.setdefault(tuple(names.values()), _row(names))):
            row["jobs"] += int(count)
            row["core_seconds"] += round(core_seconds)
            if outcome.reason != "completed":
                row["aborts"] += int(count)
                row["core_seconds_lost"] += round(core_seconds)
    ordered = sorted(rows.values(), key=lambda row: (-row["core_seconds_lost"], -row["aborts"], -row["jobs"], str(row)))
    period = {"since": since or None, "until": until if math.isfinite(until) else None}
    return {"by": by, **period, "rows": ordered, "total": total, "skipped_records": skipped}


def _row(names: dict[str, Any]) -> dict[str, Any]:
    return names | {"jobs": 0, "aborts": 0, "core_seconds": 0, "core_seconds_lost": 0}


def tally(sources: Sources, grouping: Grouping, since: float, until: float, *, in_parallel: bool) -> tuple[Tally, int]:
    """And the number of records that could not be read."""
    pieces = [piece for span in sources.accounting.spans_since(since) for piece in _pieces(span)]
    work = _Work(sources, Judge(sources, since), grouping, since, until)
    counted: Tally = {}
    skipped, done, size = 0, 0, sum(piece.end - piece.start for piece in pieces)
    for piece, (part, unread, problems) in zip(pieces, _results(work, pieces, in_parallel)):
        for key, amounts in part.items():
            _add(counted, key, *amounts)
        for problem in problems:
            sources.note(problem)
        skipped, done = skipped + unread, done + piece.end - piece.start
        sources.progress(done, size)
    note_skipped(sources, skipped)
    return counted, skipped


def _pieces(span: Span) -> list[Span]:
    if is_compressed(span.path):
        return [span]
    return [Span(span.path, start, min(start + _PIECE, span.end)) for start in range(span.start, span.end, _PIECE)]


_Result = tuple[Tally, int, list[str]]
_shared: list[_Work] = []


def _results(work: _Work, pieces: list[Span], in_parallel: bool) -> Iterator[_Result]:
    workers = min(_MOST_WORKERS, len(os.sched_getaffinity(0)), len(pieces) // 2) if in_parallel else 0
    if workers < 2:
        yield from (_count(work, piece) for piece in pieces)
        return
    import multiprocessing

    _shared[:] = [work]  # The workers inherit it.
    with multiprocessing.get_context("fork").Pool(workers) as pool:
        yield from pool.imap(_count_shared, pieces)


def _count_shared(piece: Span) -> _Result:
    return _count(_shared[0], piece)


def _count(work: _Work, piece: Span) -> _Result:
    sources, judge, grouping, since, until = work
    reader, successes, counted = Reader(), _Successes(), Tally()
    when = 0.0
    for block in sources.accounting.blocks(piece):
        for entry in reader.entries(add_successes(block, grouping, since, until, successes)):
            # A rescheduling's record can be without any time. It was written where it stands.
            when = entry.time or _time_near(block, entry.job_id) or when
            if since <= when < until and not entry.pe_task:
                group: Group = int((when - grouping.origin) // grouping.period) if grouping.period else ""
                group = getattr(entry, grouping.column) if grouping.column else group
                _add(counted, (group, judge.outcome(entry)), 1, max(0, entry.wallclock) * entry.slots)
    for key, amounts in successes.items():
        if isinstance(key, bytes):
            group = known(key.decode("utf-8-sig", "replace").strip()) if grouping.column else ""
        else:
            group = key
        _add(counted, (group, COMPLETED), *amounts)
    return counted, reader.skipped, sources.problems[:20]


_Successes = dict[Union[bytes, int], list[float]]


def _time_near(block: bytes, job_id: int) -> float:
    at = max(block.find(b":%d:" % job_id), block.find(b'"job_number":%d,' % job_id), 0)
    return max(map(time_of, block[max(0, at - 2000) : at + 3000].split(b"\n")[1:]), default=0)


def _add(counted: Tally, key: tuple[Group, Outcome], count: float, core_seconds: float) -> None:
    total = counted.setdefault(key, [0, 0])
    total[0] += count
    total[1] += core_seconds
