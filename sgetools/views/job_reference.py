"""How users name a job: `4711`, `4711.3`, or an output file such as `run.sh.o4711.3`."""

from __future__ import annotations

import re
from typing import NamedTuple

from sgetools.errors import SgetoolsError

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
