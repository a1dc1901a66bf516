"""How each of very many accounting records ended, quickly, and in agreement with `why`."""

from __future__ import annotations

from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

from sgetools.diagnosis.accounted import limits_of, record_from
from sgetools.diagnosis.lookup import read_records
from sgetools.diagnosis.record import Record, read_gist
from sgetools.files import list_if_present
from sgetools.gridengine.accounting import Entry
from sgetools.gridengine.limits import TIME_LIMITS
from sgetools.gridengine.reporting import JobEvent, deletions_since
from sgetools.views.attempts import reconcile
from sgetools.views.sources import Sources

# What qmaster knows can still change these.
_OPEN = ("deleted", "unknown")
_MOST_REMEMBERED = 20_000
# No rule blames a limit on CPU time of which the job used less than this share.
_NEAR = 0.5


class Outcome(NamedTuple):
    reason: str
    limit: str = ""
    label: str = ""


COMPLETED = Outcome("completed", "", "completed")


def label_of(answer: Record) -> str:
    """The reason, with the one detail that sets it apart: `limit_exceeded h_rt`, `exit_status 1`."""
    reason = answer["reason"]
    detail = answer.get({"signal": "signal", "exit_status": "exit_status", "pending": "state"}.get(reason, "limit"))
    return f"{reason} {detail}" if detail and detail != reason else str(reason)


def outcome_of(answer: Record) -> Outcome:
    return Outcome(answer["reason"], answer.get("limit", ""), label_of(answer))


@lru_cache(maxsize=1024)
def _outcome_of_gist(gist: tuple[tuple[bytes, bytes], ...]) -> Outcome:
    return outcome_of({"reason": "unknown"} | {key.decode(): value.decode() for key, value in gist})


class Judge:
    def __init__(self, sources: Sources, since: float) -> None:
        self._store, self._problems = sources.store, sources.problems
        self.deletions = list(deletions_since(sources.reporting, since))
        self._deletions_of: dict[tuple[int, int], list[JobEvent]] = defaultdict(list)
        for event in self.deletions:
            self._deletions_of[event.job_id, event.task_id].append(event)
        self._alike: dict[object, Outcome] = {}
        self._jobs_in = lru_cache(maxsize=64)(self._list_bucket)
        self._names_of = lru_cache(maxsize=256)(self._list_job)

    def outcome(self, entry: Entry) -> Outcome:
        if not (entry.failed or entry.exit_status or entry.was_forced):
            return COMPLETED
        directory, names = self._record_files(entry)
        # The usual case, in a quarter of the time: one record, of this very attempt, with a verdict that stands.
        if len(names) == 1 and (gist := read_gist(f"{directory}/{names[0]}", int(entry.end_time))):
            outcome = _outcome_of_gist(gist)
            if outcome.reason not in _OPEN:
                return outcome
        records = read_records(directory, names, self._problems) if names else []
        events = self._deletions_of.get((entry.job_id, entry.task_id), [])
        if records or events:
            attempts = reconcile([entry], records, events)[entry.task_id or 1]
            return outcome_of(next(attempt.answer for attempt in attempts if attempt.entry))
        return self._from_accounting(entry)

    def _from_accounting(self, entry: Entry) -> Outcome:
        """Records that differ only in amounts which are far from any limit end alike."""
        key: list[object] = [entry.failed, entry.exit_status, entry.deleted_by[:8], entry.reservation > 0]
        key += [entry.was_forced, entry.end_time > 0]
        if entry.exit_status > 128:
            ran = round(entry.end_time - entry.start_time) if entry.start_time else entry.wallclock
            for name, limit in limits_of(entry.category, entry.slots).items():
                memory = entry.max_rss if name.endswith("rss") else entry.max_vmem
                used = ran if name.endswith("_rt") else entry.cpu if name in TIME_LIMITS else memory
                is_near = used >= (1 if name.endswith("_rt") else _NEAR) * limit.total - 2
                key.append((name, limit.total, used) if is_near and name in TIME_LIMITS else (name, used > limit.total))
        if (outcome := self._alike.get(frozen := tuple(key))) is None:
            if len(self._alike) > _MOST_REMEMBERED:
                self._alike.clear()
            outcome = self._alike[frozen] = outcome_of(record_from(entry))
        return outcome

    def _record_files(self, entry: Entry) -> tuple[str, list[str]]:
        """Their directory and their names."""
        if not self._store or str(entry.job_id) not in self._jobs_in(entry.job_id // 1000):
            return "", []
        directory = self._store.job_directory(entry.job_id)
        if not entry.task_id:
            return directory, list_if_present(directory)
        return directory, self._names_of(entry.job_id).get(str(entry.task_id), [])

    def _list_bucket(self, bucket: int) -> frozenset[str]:
        assert self._store
        return frozenset(list_if_present(f"{self._store.jobs}/{bucket}"))

    def _list_job(self, job_id: int) -> dict[str, list[str]]:
        assert self._store
        by_task: dict[str, list[str]] = {}
        for name in list_if_present(self._store.job_directory(job_id)):
            by_task.setdefault(name.partition("-")[2].partition("-")[0], []).append(name)
        return by_task
