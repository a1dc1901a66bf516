"""Finding a job's records in the store."""

from __future__ import annotations

from collections.abc import Iterable

from sgetools.diagnosis.record import MAX_BYTES, Record, parse_record
from sgetools.diagnosis.store import RecordStore
from sgetools.errors import SgetoolsError
from sgetools.files import list_if_present, read_tail

# A task is reported to qmaster with its next load report at the latest.
_KILL_FOLLOWS = 120


def find_records(store: RecordStore, job_id: int, task: int | None, problems: list[str]) -> list[Record]:
    """Oldest first, each with its `path`. What cannot be read is named in `problems`."""
    directory = store.job_directory(job_id)
    try:
        names = list_if_present(directory)
    except OSError as error:
        problems.append(f"cannot read {directory}: {error.strerror}")
        return []
    return read_records(
        directory, [name for name in names if not task or name.startswith(f"{job_id}-{task}-")], problems
    )


def read_records(directory: str, names: Iterable[str], problems: list[str]) -> list[Record]:
    records = []
    for path in (f"{directory}/{name}" for name in names):
        try:
            records.append(parse_record(read_tail(path, MAX_BYTES)) | {"path": path})
        except (OSError, SgetoolsError) as error:
            problems.append(f"skipped {path}: {error}")
    return sorted(records, key=lambda record: (record["end_time"], record["path"]))


def failed_task_among(records: Iterable[Record], start: float, end: float, was_killed: bool) -> Record | None:
    """The first parallel task to die during an attempt.

    qmaster kills a job at once when a task dies of a signal. So a job that was killed long after did not die of it.
    """
    earliest = max(start, end - _KILL_FOLLOWS) if was_killed else start
    tasks = (record for record in records if "pe_task_id" in record and earliest <= record["end_time"] <= end + 1)
    return min(tasks, key=lambda record: (record["reason"] == "signal", record["end_time"]), default=None)
