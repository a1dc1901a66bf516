"""The one key for a task."""

from __future__ import annotations

from typing import NamedTuple


class TaskKey(NamedTuple):
    """A job's number and a task's. A job that is no array has task 1, as in the name of its spool directory."""

    job_id: int
    number: int

    def __str__(self) -> str:
        return f"{self.job_id}.{self.number}"

    def as_typed(self, is_array: bool) -> str:
        """Return it as qdel and `sgetools why` take it."""
        return str(self) if is_array else str(self.job_id)
