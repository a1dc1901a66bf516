"""What a job's other facts say about each of its attempts: deletions, dead parallel tasks, kills of many at once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from sgetools.diagnosis.accounted import outcome_from, record_from, spent_cpu_limit
from sgetools.diagnosis.record import Record
from sgetools.gridengine.accounting import Entry
from sgetools.gridengine.host_names import short_name
from sgetools.gridengine.qmaster_log import START_FAILED, TASK_FAILED
from sgetools.gridengine.reporting import DELETED, JobEvent
from sgetools.history.corrections import Case
from sgetools.history.facts import Facts
from sgetools.history.pairing import Pair

# No OOM killer and no stray `kill -9` reaches this many tasks on this many hosts within these seconds.
_TASKS_AT_ONCE, _HOSTS_AT_ONCE, _AT_ONCE = 5, 2, 2


class Circumstances:
    def __init__(self, facts: Facts) -> None:
        self.deletions: dict[int, list[JobEvent]] = defaultdict(list)
        """By task number, with 0 for those of the whole job."""
        self._start_failures: dict[tuple[int, str, int], list[JobEvent]] = defaultdict(list)
        for event in facts.events:
            if event.event == DELETED:
                self.deletions[event.task_id].append(event)
            elif event.event == START_FAILED:
                self._start_failures[event.task_id, short_name(event.host), event.failed].append(event)
        self._failed_tasks: dict[int, list[Record]] = defaultdict(list)
        for record in _failed_parallel_tasks(facts):
            self._failed_tasks[record.task.number].append(record)
        self._spent_tasks: dict[int, list[Entry]] = defaultdict(list)
        for entry in facts.entries:
            if entry.pe_task and spent_cpu_limit(entry):
                self._spent_tasks[entry.task.number].append(entry)
        self._mass_kills = _mass_kills(facts.entries)

    def cases(self, task: int, pairs: Sequence[Pair], queued_since: float | None) -> list[Case]:
        """Return a case for each attempt of a task. `queued_since` is its start in qstat, or inf if it waits there."""
        deletions = [*self.deletions.get(task, ()), *self.deletions.get(0, ())]
        cases: list[Case] = []
        for entry, file in reversed(pairs):  # qmaster's log is read from its end, so it may lack the first attempts.
            logged = self._start_failures.get((task, short_name(entry.host), entry.failed)) if entry else None
            began = file.record.start_time or file.end_time if file else entry.start_time if entry else 0
            case = Case(
                entry,
                file.record if file else None,
                deletions,
                self._failed_tasks.get(task, ()),
                start_failure=logged.pop() if logged else None,
                killed_with=self._mass_kills.get(int(entry.end_time), "") if entry and entry.is_bare_sigkill else "",
                goes_on=bool(cases) or (queued_since is not None and queued_since > began + 1),
                spent_tasks=self._spent_tasks.get(task, ()),
            )
            cases.append(case)
        return cases[::-1]


def could_end_its_job(entry: Entry, blamed: Iterable[str]) -> bool:
    """Return whether a parallel task's entry can be the cause of its job's end, and not merely killed with it.

    Only a limit tells, or its being among the tasks that qmaster's log blames.
    """
    has_died = entry.failed and entry.end_time
    return bool(has_died and (entry.pe_task in blamed or outcome_from(entry).reason == "limit_exceeded"))


def blamed_tasks(events: Iterable[JobEvent]) -> set[str]:
    return {event.message for event in events if event.event == TASK_FAILED}


def _failed_parallel_tasks(facts: Facts) -> Iterator[Record]:
    filed = [file.record for file in facts.files if file.record.pe_task_id]
    yield from filed
    known, blamed = {(record.task, record.pe_task_id) for record in filed}, blamed_tasks(facts.events)
    for entry in facts.entries:
        if entry.pe_task and (entry.task, entry.pe_task) not in known and could_end_its_job(entry, blamed):
            yield record_from(entry)


def _mass_kills(entries: Sequence[Entry]) -> dict[int, str]:
    """Return the seconds in which an array's tasks died of SIGKILL all together, each with those kills in words."""
    hosts_at: dict[int, list[str]] = defaultdict(list)
    for entry in entries:
        if entry.is_bare_sigkill and entry.task_id and not entry.pe_task and outcome_from(entry).reason == "signal":
            hosts_at[int(entry.end_time)].append(entry.host)
    found = {}
    for second in hosts_at:
        hosts = [host for near in range(second - _AT_ONCE, second + _AT_ONCE + 1) for host in hosts_at.get(near, ())]
        if len(hosts) >= _TASKS_AT_ONCE and len(set(hosts)) >= _HOSTS_AT_ONCE:
            found[second] = f"{len(hosts)} tasks on {len(set(hosts))} hosts died of SIGKILL within {_AT_ONCE} s of it"
    return found
