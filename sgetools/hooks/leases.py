"""What a job holds on its host, devices or a scratch directory, written down so that it outlives any crash."""

from __future__ import annotations

import contextlib
import fcntl
import os
from collections.abc import Iterator
from typing import NamedTuple

from sgetools.files import list_if_present, read_if_present, write_atomically
from sgetools.gridengine.spool import JobSpool
from sgetools.processes import boot_id, groups_in_use, shepherd_is_alive
from sgetools.text import decode, encode


class Lease(NamedTuple):
    name: str
    """Job, task, dispatch and shepherd, which only the engine can choose."""
    boot: str
    group: int
    owner: str
    held: tuple[str, ...]

    @property
    def job_and_task(self) -> tuple[int, int]:
        job, task, *_ = self.name.split(".")
        return int(job), int(task)


def lease_name(spool: JobSpool) -> str:
    return f"{spool.job_id}.{spool.task_number}.{spool.dispatched}.{spool.number('pid')}"


def shepherd_of(name: str) -> int:
    return int(name.rpartition(".")[2])


def new_lease(spool: JobSpool, owner: str, held: tuple[str, ...]) -> Lease:
    return Lease(lease_name(spool), boot_id(), int(spool.config_number("add_grp_id")), owner, held)


def write_lease(directory: str, lease: Lease) -> None:
    os.makedirs(directory, exist_ok=True)
    lines = (lease.boot, str(lease.group), lease.owner, *lease.held)
    write_atomically(f"{directory}/{lease.name}", encode("\n".join(lines)), mode=0o600)


def read_lease(directory: str, name: str) -> Lease | None:
    lines = decode(read_if_present(f"{directory}/{name}", 1 << 20)).split("\n")
    if len(lines) >= 3:
        return Lease(name, lines[0], int(lines[1]), lines[2], tuple(lines[3:]))
    # A power cut leaves an empty file, which then dates from another boot.
    return Lease(name, "", 0, "", ()) if os.path.exists(f"{directory}/{name}") else None


def read_leases(directory: str) -> list[Lease]:
    return list(filter(None, (read_lease(directory, name) for name in list_if_present(directory))))


def dead_among(leases: list[Lease]) -> list[Lease]:
    """A job is dead once its shepherd is gone and no process holds its group, or the host has rebooted."""
    boot = boot_id()
    orphaned = [lease for lease in leases if lease.boot == boot and not shepherd_is_alive(shepherd_of(lease.name))]
    in_use = groups_in_use() - {0} if orphaned else set()
    return [lease for lease in leases if lease.boot != boot or (lease in orphaned and lease.group not in in_use)]


@contextlib.contextmanager
def locked(path: str) -> Iterator[None]:
    """The kernel lifts the lock if its holder dies. Users cannot open the file, and so cannot hold it."""
    with open(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
