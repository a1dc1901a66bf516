"""How users name a job: `4711`, `4711.3`, or an output file such as `run.sh.o4711.3`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from sgetools.errors import SgetoolsError
from sgetools.gridengine.job_list import ListedJob
from sgetools.gridengine.ranges import parse_ranges
from sgetools.history.job import Task

_REFERENCE = re.compile(r"(?:.*\.p?[oe])?(\d{1,10})(?:\.(?:(\d{1,10})|undefined|\d+-\d+:\d+))?", re.ASCII | re.DOTALL)


class JobReference(NamedTuple):
    job_id: int
    task_id: int | None = None

    def __str__(self) -> str:
        return f"{self.job_id}.{self.task_id}" if self.task_id else str(self.job_id)


def parse_reference(text: str) -> JobReference:
    """Return the job that a text names. It may be what `qsub -terse` prints, or `$JOB_ID.$SGE_TASK_ID`."""
    match = _REFERENCE.fullmatch(text.strip()[-300:])
    if not match:
        raise SgetoolsError(
            f"{text[:80]!r} is not a job: give a number, as in 4711 or 4711.3, or an output file's name."
        )
    return JobReference(int(match[1]), int(match[2] or 0) or None)


class Selection(NamedTuple):
    """A job, or some of its tasks."""

    job_id: int
    ranges: tuple[range, ...] = ()
    text: str = ""
    """The ranges as they were typed."""

    def __str__(self) -> str:
        return f"{self.job_id}.{self.text}" if self.text else str(self.job_id)

    def has(self, task: Task) -> bool:
        return self._has_number(task.key.number)

    def among(self, lines: Iterable[ListedJob]) -> list[ListedJob]:
        """Return the job's lines of qstat with only these tasks."""
        if not self.ranges:
            return list(lines)
        narrowed = (line.narrowed_to(filter(self._has_number, line.task_numbers())) for line in lines)
        return list(filter(None, narrowed))

    def _has_number(self, number: int) -> bool:
        return not self.ranges or any(number in tasks for tasks in self.ranges)


def parse_selection(text: str) -> Selection:
    """Return what a text names. It may be any reference, or a job with ranges: `4711.3,10-20`."""
    if match := re.fullmatch(r"(?a)(\d{1,10})\.([\d,:-]+)", text.strip()):
        return Selection(int(match[1]), tuple(parse_ranges(match[2])), match[2])
    job_id, task = parse_reference(text)
    return Selection(job_id, (range(task, task + 1),), str(task)) if task else Selection(job_id)
