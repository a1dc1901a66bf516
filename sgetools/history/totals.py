"""A report's sums by group, and the joining of parallel tasks with their jobs that they need."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from operator import add
from typing import Any, NamedTuple

from sgetools.errors import SgetoolsError
from sgetools.gridengine.accounting import Entry
from sgetools.gridengine.accounting_totals import Row
from sgetools.gridengine.values import epoch_seconds
from sgetools.history.query import Group, Kind
from sgetools.history.use import Part, is_part_of, together
from sgetools.history.use_totals import Batch, UseTotals

MOST_GROUPS = 100_000
GpuShare = Callable[[Row], "float | None"]
"""Gives the share of an attempt's sampled time in which its GPUs were busy."""
TaskParts = dict[tuple[int, int], list[Part]]
"""Parallel tasks, by their job's number and its task's."""


class Parallel(NamedTuple):
    """An attempt that may have parallel tasks elsewhere in accounting."""

    kind: Kind
    row: Row
    example: bytes | Entry


def row_of(entry: Entry) -> Row:
    use = entry.wallclock, entry.cpu, entry.max_vmem, entry.max_rss
    return *use, entry.job_id, entry.task_id, entry.start_time, entry.end_time


class Totals:
    def __init__(self, *, with_spreads: bool) -> None:
        self._with_spreads = with_spreads
        self.counted: dict[Group, list[float]] = {}
        """Each group's attempts, aborts, core-seconds and core-seconds lost."""
        self.use: dict[Group, UseTotals] = {}
        """In place of that, where use is asked for."""

    def add(self, batches: Iterable[tuple[Kind, list[Any], bytes | Entry]], gpu_share: GpuShare | None) -> None:
        """Each batch has an example, and Rows if its kind has a reservation, or else wallclocks."""
        by_group: dict[Group, list[Batch]] = defaultdict(list)
        examples: dict[Group, tuple[float, bytes | Entry]] = {}
        for (group, outcome, slots, _, reserved), rows, example in batches:
            if group is None or not rows:
                continue
            if reserved:
                by_group[group].append((reserved, outcome, rows))
                if example and (group not in examples or rows[0][7] > examples[group][0]):
                    examples[group] = rows[0][7], example
            else:
                seconds, is_abort = slots * sum(rows), outcome.reason != "completed"
                self._count(group, (len(rows), len(rows) * is_abort, seconds, seconds * is_abort))
        for group, own in by_group.items():
            (use := self.use.get(group) or self.use.setdefault(group, UseTotals())).add(own)
            if self._with_spreads:
                use.add_needs(own)
                use.example = max(use.example, examples.get(group, use.example), key=lambda example: example[0])
            for gpus, row in ((each[0].gpus, row) for each in own if each[0].gpus for row in each[2]):
                if gpu_share and row[0] > 0 and (share := gpu_share(row)) is not None:
                    use.add_to("gpu", (held := gpus * row[0], held * share, held * (1 - share), 1))

    def merge(self, other: Totals) -> None:
        for group, amounts in other.counted.items():
            self._count(group, amounts)
        for group, use in other.use.items():
            if group in self.use:
                self.use[group].merge(use)
            else:
                self.use[group] = use
        if len(self.counted) + len(self.use) > MOST_GROUPS:
            raise SgetoolsError(
                f"that makes more than {MOST_GROUPS} groups. Use fewer keys, a filter or a shorter time."
            )

    def _count(self, group: Group, amounts: Sequence[float]) -> None:
        self.counted[group] = list(map(add, self.counted.get(group, (0, 0, 0, 0)), amounts))


class Joiner:
    """Adds each parallel attempt with its tasks. A task's entry may come long before its job's, or just after."""

    def __init__(self, totals: Totals, gpu_share: GpuShare | None, read_from: float) -> None:
        self._totals, self._gpu_share, self._read_from = totals, gpu_share, read_from
        self._tasks: TaskParts = defaultdict(list)
        self.attempts: list[Parallel] = []
        self.older: list[Parallel] = []
        """Those that began before what has been read."""
        self.has_met_a_task = False

    def add_tasks(self, tasks: TaskParts) -> None:
        for key, parts in tasks.items():
            self._tasks[key] += parts
            self.has_met_a_task = True

    def join(self, attempts: Iterable[Parallel], *, is_final: bool = False) -> None:
        batches: dict[Kind, tuple[list[Row], bytes | Entry]] = {}
        for attempt in attempts:
            kind, row, example = attempt
            own: Part = epoch_seconds(row[6]), row[7], row[1], row[2], row[3]
            if 0 < own[0] < self._read_from and not is_final:
                self.older.append(attempt)
                continue
            if (key := (row[4], row[5])) in self._tasks:
                tasks = self._tasks.pop(key)
                if others := [task for task in tasks if task[0] > own[1]]:
                    self._tasks[key] = others
                row = (*together(row[0], [own, *(task for task in tasks if is_part_of(task, own))]), *row[4:])
            batches.setdefault(kind, ([], example))[0].append(row)
        self._totals.add(((kind, *batch) for kind, batch in batches.items()), self._gpu_share)
