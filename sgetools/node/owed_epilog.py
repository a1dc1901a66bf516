"""A note from the prolog that a job is owed the epilog's work. Whoever takes it away does that work.

That is the epilog, or the watcher where none ran: under `install --no-epilog`, or because it could not start.
"""

from __future__ import annotations

import marshal
import os
from typing import NamedTuple

from sgetools.gridengine.spool import JobSpool
from sgetools.gridengine.task_key import TaskKey
from sgetools.home.places import NodeState
from sgetools.system.files import read_if_present, remove_if_present, write_atomically


class OwedEpilog(NamedTuple):
    job_id: int
    task_number: int
    dispatched: int
    shepherd: int
    owner: str
    expects_epilog: bool
    """Whether the shepherd was set to start ours."""
    outputs: tuple[str, str]
    """The job's output and error files."""
    variables: dict[str, str]
    """For the site's hooks."""

    @property
    def task(self) -> TaskKey:
        return TaskKey(self.job_id, self.task_number)


def write_owed(node: NodeState, spool: JobSpool, owed: OwedEpilog) -> None:
    os.makedirs(node.owed_epilogs, exist_ok=True)
    write_atomically(f"{node.owed_epilogs}/{spool.unique_name}", marshal.dumps(tuple(owed)), mode=0o600)


def take_owed(node: NodeState, spool: JobSpool) -> None:
    remove_if_present(f"{node.owed_epilogs}/{spool.unique_name}")


def read_owed(path: str) -> OwedEpilog | None:
    """Return None for a file that is gone or damaged."""
    try:
        return OwedEpilog(*marshal.loads(read_if_present(path, 1 << 20)))
    except (EOFError, ValueError, TypeError):
        return None
