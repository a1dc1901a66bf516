"""Reading the history of all jobs in a period, for `jobs` and the page."""

from __future__ import annotations

import math
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from sgetools.gridengine.accounting import Entry, parse_entries
from sgetools.gridengine.accounting_search import horizon, lines_of_jobs
from sgetools.gridengine.journal import DISORDER, Span, is_compressed, pieces_of
from sgetools.gridengine.qmaster_log import logged_events
from sgetools.gridengine.reporting import JobEvent, deletions_since
from sgetools.history.facts import Facts
from sgetools.history.job import Job
from sgetools.history.kept import OwnRuns, linked_jobs, with_its_reruns
from sgetools.history.queue import Queue
from sgetools.history.reconcile import reconcile
from sgetools.history.sources import Sources
from sgetools.records.lookup import ReasonFile, StoreIndex, jobs_with_runs_since, read_files
from sgetools.system.text import encode

# Entries are written in about the order in which their attempts ended, but an epilog can hold one up.
_ACCOUNTING_LAG = 600
# About 20,000 records.
_LATEST_BYTES = 6 << 20
# A search ends after about 300,000 records, or when it has found so many.
_SEARCHED_BYTES, _MOST_FOUND = 96 << 20, 10_000


def read_period(sources: Sources, queue: Queue, since: float, owners: Sequence[str] = ()) -> Iterator[Job]:
    """Return the jobs that are in the queue or ended since then, and a few more, by number.

    An array is read back to its submission, so that all of its tasks count.
    """
    spans = sources.accounting.spans_since(since)
    entries = _scan(sources, spans, lambda block: _lines_of_owners(block, owners))
    began = {job: horizon(own) for job, own in entries.items() if own[-1].task_id and own[-1].time >= since}
    for job, lines in queue.listed.items():
        if lines[0].tasks or lines[0].state == "error":
            submitted = (queue.details.get(job) or lines[-1]).submission_time
            began[job] = min(began.get(job, math.inf), submitted or math.inf)
    earliest = min([since, *began.values()])
    earlier = sources.accounting.spans_between(earliest, spans) if earliest < since else []
    for job, own in _scan(sources, earlier, lambda block: lines_of_jobs(block, began)).items():
        entries[job][:0] = own
    return _jobs(sources, queue, entries, events_by_job(sources, earliest), since)


def read_spans(sources: Sources, queue: Queue, spans: Sequence[Span], since: float) -> Iterator[Job]:
    """Return the jobs in the queue, in these parts of accounting, and in the other sources since then, by number."""
    entries = _scan(sources, spans, lambda block: block.split(b"\n"))
    return _jobs(sources, queue, entries, events_by_job(sources, since), since)


def search_period(
    sources: Sources, queue: Queue, since: float, before: float, wanted: Callable[[Entry], bool]
) -> tuple[Iterator[Job], float]:
    """Return the latest jobs with a wanted entry between these times, and the time at which a limit ended the search.

    That is 0 if none did. `before` is 0 for now.
    """
    spans = sources.accounting.spans_since(since)
    if before:
        spans = sources.accounting.spans_between(since, sources.accounting.spans_since(before + 2 * DISORDER))
    pieces, found, reached, size, count = [piece for span in spans for piece in pieces_of(span)], set(), 0.0, 0, 0
    unread = len(pieces)
    while unread and not reached:
        unread -= 1
        piece = pieces[unread]
        entries = [entry for entry in read_entries(sources, [piece]) if not before or entry.time < before]
        own = [entry.job_id for entry in entries if wanted(entry)]
        found.update(own)
        count += len(own)
        size += bool(entries) * (piece.end - piece.start) * (10 if is_compressed(piece.path) else 1)
        if unread and (count >= _MOST_FOUND or size >= _SEARCHED_BYTES):
            reached = sources.accounting.time_at(piece)
    whole = _scan(sources, pieces[unread:], lambda block: lines_of_jobs(block, found))
    jobs = _jobs(sources, queue, whole, events_by_job(sources, reached or since), reached or since, found)
    return jobs, reached if reached > since else 0


def latest_spans(sources: Sources, since: float = 0) -> tuple[list[Span], bool]:
    """Return the end of accounting, from that time at the earliest, and whether its size has cut it short."""
    spans: list[Span] = []
    left = _LATEST_BYTES
    for path, start, size in reversed(sources.accounting.spans_since(since)):
        if left <= 0 or (is_compressed(path) and 10 * size > left):
            return spans, True
        spans.insert(0, Span(path, 0 if is_compressed(path) else max(start, size - left), size))
        left -= 10 * size if is_compressed(path) else size - start
    return spans, left < 0


def read_entries(sources: Sources, spans: Sequence[Span]) -> Iterator[Entry]:
    return (entry for own in _scan(sources, spans, lambda block: block.split(b"\n")).values() for entry in own)


def events_by_job(sources: Sources, since: float) -> dict[int, list[JobEvent]]:
    """Return the events that can change a job's reason, oldest first."""
    logged = logged_events(sources.qmaster_spool) if sources.qmaster_spool else ()
    events: dict[int, list[JobEvent]] = defaultdict(list)
    for event in sorted((*deletions_since(sources.reporting, since), *logged), key=lambda event: event.time):
        events[event.job_id].append(event)
    return dict(events)


def unaccounted_since(sources: Sources, since: float) -> float:
    """Return the time from which an attempt may have an abort-reason file and no accounting entry yet."""
    return max(since, sources.accounting.latest_time - _ACCOUNTING_LAG)


def _jobs(
    sources: Sources,
    queue: Queue,
    entries: Mapping[int, Sequence[Entry]],
    events: Mapping[int, Sequence[JobEvent]],
    since: float,
    only: Collection[int] | None = None,
) -> Iterator[Job]:
    store, is_away = StoreIndex(sources.store, sources.problems), sources.qmaster.is_away
    lately = unaccounted_since(sources, since)
    with_runs = jobs_with_runs_since(sources.store, os.getuid(), lately) if sources.store else set()
    late = store.jobs_filed_since(lately) | with_runs
    linked = linked_jobs(sources)
    known = {*entries, *queue.listed, *late, *(job for job, own in events.items() if own[-1].time >= since)}
    for job in sorted(known if only is None else only):
        files: Sequence[ReasonFile] = read_files(paths, sources.problems) if (paths := store.paths_of(job)) else ()
        if job in with_runs and not ((own := entries.get(job)) and own[-1].succeeded and not own[-1].task_id):
            files = OwnRuns(sources, job).added_to(files, entries.get(job, ()))
        listed, details = queue.listed.get(job, ()), queue.details.get(job)
        for each in reconcile(Facts(job, entries.get(job, ()), files, events.get(job, ()), listed, details, is_away)):
            yield with_its_reruns(sources, each) if str(job) in linked else each


def _scan(sources: Sources, spans: Sequence[Span], choose: Callable[[bytes], list[bytes]]) -> dict[int, list[Entry]]:
    """Return the entries of the lines that `choose` takes from each block, by job."""
    entries: dict[int, list[Entry]] = defaultdict(list)
    skipped, done, total = 0, 0, sum(span.end - span.start for span in spans)
    for span in spans:
        for block in sources.accounting.blocks(span):
            for entry in parse_entries(block, choose(block)):
                if entry:
                    entries[entry.job_id].append(entry)
                else:
                    skipped += 1
            done += len(block)
            sources.progress(min(done, total), total)
    sources.note_skipped(skipped)
    return entries


def _lines_of_owners(block: bytes, owners: Collection[str]) -> list[bytes]:
    """Return the lines that may be these owners', and those that are cut short."""
    lines = block.split(b"\n")
    if not (owners and all(map(str.isascii, owners))):
        return lines
    names = list(map(encode, owners))
    return [line for line in lines if any(name in line for name in names) or line.count(b":") < 42]
