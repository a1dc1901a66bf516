"""What a job holds on its host, devices or a scratch directory, written down so that it outlives any crash."""

from __future__ import annotations

import contextlib
import os
from typing import NamedTuple

from sgetools.gridengine.spool import JobSpool, list_unique_names, shepherd_in
from sgetools.gridengine.spool_clock import modified_ms
from sgetools.gridengine.task_key import TaskKey
from sgetools.home.places import NodeState
from sgetools.system.files import read_if_present, write_atomically
from sgetools.system.processes import boot_id, group_members, shepherd_is_alive
from sgetools.system.text import decode, encode

# A process's start is known to a clock tick, and the clock may be set while a job runs.
_CLOCK_TICK, _CLOCK_SLACK = 0.02, 2
# Shares lie apart, since a watcher of release 0.1 takes a lease with no shepherd for a dead job's.
_SHARES = "-of-shares"
SHARE_LOCK = "sgetools.lock"
"""In a job's directory on a host that is not its master. Its time tells the attempts of a rerun job apart."""


class Lease(NamedTuple):
    name: str
    """The `JobSpool.unique_name` of a job or a parallel task. A job's share of another host has 0 for its shepherd."""
    boot: str
    group: int
    """The supplementary group of the job's processes, or 0 where they have none."""
    owner: str
    held: tuple[str, ...]

    @property
    def task(self) -> TaskKey:
        job, task, *_ = self.name.split(".")
        return TaskKey(int(job), int(task))

    @property
    def dispatched(self) -> float:
        return int(self.name.split(".")[2]) / 1000


def new_lease(spool: JobSpool, owner: str, shepherd: int) -> Lease:
    """Return the lease of a job or a parallel task, with nothing held yet."""
    group = 0 if spool.has_external_login else int(spool.config_number("add_grp_id"))
    return Lease(spool.name_under(shepherd), boot_id(), group, owner, ())


def share_lease(job: JobSpool, owner: str) -> Lease:
    """Return the lease of a job on a host that is not its master, with nothing held yet."""
    began = modified_ms(f"{job.path}/{SHARE_LOCK}", job.execd_spool)
    return Lease(f"{job.task}.{began}.0", boot_id(), 0, owner, ())


def share_lasts(node: NodeState, share: Lease) -> bool:
    job = JobSpool(f"{node.execd_spool}/active_jobs/{share.task}")
    try:
        return share_lease(job, share.owner).name == share.name and job.is_held_by_execd
    except FileNotFoundError:
        return False


def has_holder(node: NodeState, lease: Lease) -> bool:
    """Return whether the engine still runs the job or the task."""
    return shepherd_is_alive(pid) if (pid := shepherd_in(lease.name)) else share_lasts(node, lease)


def lease_path(directory: str, name: str) -> str:
    return f"{directory if shepherd_in(name) else directory + _SHARES}/{name}"


def lease_names(directory: str) -> list[str]:
    return list_unique_names(directory) + list_unique_names(directory + _SHARES)


def write_lease(directory: str, lease: Lease) -> None:
    os.makedirs(os.path.dirname(path := lease_path(directory, lease.name)), exist_ok=True)
    lines = (lease.boot, str(lease.group), lease.owner, *lease.held)
    write_atomically(path, encode("\n".join(lines)), mode=0o600)


def read_lease(directory: str, name: str) -> Lease | None:
    lines = decode(read_if_present(path := lease_path(directory, name), 1 << 20)).split("\n")
    if len(lines) >= 3 and lines[1].isascii() and lines[1].isdigit():
        return Lease(name, lines[0], int(lines[1]), lines[2], tuple(lines[3:]))
    # A power cut leaves an empty file, which then dates from another boot.
    return Lease(name, "", 0, "", ()) if os.path.exists(path) else None


def read_leases(directory: str, prefix: str = "") -> list[Lease]:
    names = (name for name in lease_names(directory) if name.startswith(prefix))
    return list(filter(None, (read_lease(directory, name) for name in names)))


def dead_among(node: NodeState, leases: list[Lease]) -> list[Lease]:
    """Return the leases of dead jobs: the host has rebooted, or the shepherd and all the job's processes are gone."""
    boot = boot_id()
    orphaned = [lease for lease in leases if lease.boot == boot and not has_holder(node, lease)]
    return [lease for lease in leases if lease.boot != boot] + without_processes(node, orphaned)


def without_processes(node: NodeState, leases: list[Lease]) -> list[Lease]:
    """Return the leases whose jobs have no process left.

    execd gives a group out again once it is done with a job. So a process with the group counts only if it began
    after the job's dispatch, and before that of the next job to have the group.
    """
    members = group_members({lease.group for lease in leases} - {0})
    reuses = _groups_given_out(node) if members else []

    def has_process(lease: Lease) -> bool:
        later = (when for group, when in reuses if group == lease.group and when > lease.dispatched)
        end = min(later, default=float("inf")) - _CLOCK_TICK
        return any(lease.dispatched - _CLOCK_SLACK <= began < end for began in members.get(lease.group, ()))

    return [lease for lease in leases if not has_process(lease)]


def _groups_given_out(node: NodeState) -> list[tuple[int, float]]:
    """Return the group and the dispatch time of each job and parallel task that execd has a directory for."""
    import glob

    given = []
    for path in glob.glob(f"{glob.escape(node.execd_spool)}/active_jobs/*/**/addgrpid", recursive=True):
        with contextlib.suppress(OSError, ValueError):
            spool = JobSpool(os.path.dirname(path))
            given.append((spool.number("addgrpid"), spool.dispatched / 1000))
    return given
