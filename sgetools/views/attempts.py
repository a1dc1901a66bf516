"""A job's finished attempts: its hosts' records and qmaster's accounting, paired up and reconciled."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sgetools.diagnosis.accounted import corrected, record_from
from sgetools.diagnosis.record import Record
from sgetools.diagnosis.verdict import LIMIT_KEYS
from sgetools.gridengine.accounting import Entry
from sgetools.gridengine.host_names import short_name
from sgetools.gridengine.reporting import TASK_FAILED, JobEvent

# qmaster's idea of a start, in a record that it wrote by itself, is the dispatch: before the prolog.
_SLACK = 2
_VERDICT_KEYS = (*LIMIT_KEYS, "by", "signal")


class Finished(NamedTuple):
    answer: Record
    entry: Entry | None


def reconcile(
    entries: Iterable[Entry], records: Iterable[Record], events: Sequence[JobEvent]
) -> dict[int, list[Finished]]:
    """By task number, oldest first. A plain job's number is 1."""
    own_entries: dict[int, list[Entry]] = defaultdict(list)
    own_records: dict[int, list[Record]] = defaultdict(list)
    task_records: dict[int, list[Record]] = defaultdict(list)
    deletions: dict[int, list[JobEvent]] = defaultdict(list)
    blamed = {event.message for event in events if event.event == TASK_FAILED}
    for record in records:
        (task_records if "pe_task_id" in record else own_records)[record.get("task_id", 1)].append(record)
    for entry in entries:
        if not entry.pe_task:
            own_entries[entry.task_id or 1].append(entry)
        elif (
            entry.failed
            and entry.end_time
            and not any(r["pe_task_id"] == entry.pe_task for r in task_records[entry.task_id or 1])
        ):
            # Killed with the job or the cause of its end: only a limit, or qmaster's log, tells which.
            record = record_from(entry)
            if record["reason"] == "limit_exceeded" or entry.pe_task in blamed:
                task_records[entry.task_id or 1].append(record)
    for event in events:
        if event.is_deletion:
            deletions[event.task_id].append(event)
    return {
        task: [
            Finished(
                corrected(_merged(record, entry), entry, deletions[task] + deletions[0], task_records[task]), entry
            )
            for record, entry in pair_up(own_records[task], own_entries[task])
        ]
        for task in sorted({*own_entries, *own_records})
    }


def pair_up(records: Sequence[Record], entries: Sequence[Entry]) -> list[tuple[Record | None, Entry | None]]:
    """Those with the same times first. Then, in order, those of which one side has no times to go by."""
    left = list(records)
    partners: dict[int, Record] = {}
    for fits in (_same_times, _compatible):
        for at, entry in enumerate(entries):
            found = next((r for r in left if at not in partners and _same_host(r, entry) and fits(r, entry)), None)
            if found:
                partners[at] = left.pop(left.index(found))
    pairs: list[tuple[Record | None, Entry | None]] = [(partners.get(at), entry) for at, entry in enumerate(entries)]
    # A record made from a log line alone has no owner, and on a parallel job's other host it is no attempt.
    for record in (record for record in left if "owner" in record or not entries):
        later = (at for at, (_, entry) in enumerate(pairs) if entry and entry.start_time > record["end_time"])
        pairs.insert(next(later, len(pairs)), (record, None))
    return pairs


def _same_host(record: Record, entry: Entry) -> bool:
    return not entry.host or short_name(str(record.get("host", ""))) == short_name(entry.host)


def _same_times(record: Record, entry: Entry) -> bool:
    return (record.get("start_time"), record["end_time"]) == (int(entry.start_time), int(entry.end_time))


def _compatible(record: Record, entry: Entry) -> bool:
    if (
        not (entry.failed or entry.exit_status or entry.was_forced)
        or record["end_time"] < entry.submission_time - _SLACK
    ):
        return False
    if entry.was_forced or not entry.end_time:
        return True
    began: float = record.get("start_time") or record["end_time"]
    return bool(abs(began - entry.start_time) <= _SLACK) or (
        "start_time" not in record and entry.start_time <= record["end_time"] <= entry.end_time + _SLACK
    )


def _merged(record: Record | None, entry: Entry | None) -> Record:
    """The record has the last word. Accounting fills in what its host could not know."""
    accounted = record_from(entry) if entry else {}
    if not record or (record["reason"] == "unknown" and accounted):
        return accounted
    same_limit = record.get("limit") == accounted.get("limit") and "limit_value" not in record
    extra = {key: value for key, value in accounted.items() if same_limit or key not in _VERDICT_KEYS}
    if entry and entry.was_forced:
        extra = {}
    return record | {key: value for key, value in extra.items() if key not in record and key != "by"}
