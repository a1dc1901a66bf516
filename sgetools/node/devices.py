"""Handing out a host's devices. Every change happens under one lock, and a job gets all that it needs or nothing."""

from __future__ import annotations

import contextlib
import os
import pwd
import time
from collections.abc import Callable, Mapping, Sequence

from sgetools.gridengine.spool import JobSpool, shepherd_in
from sgetools.home.places import NodeState
from sgetools.node.discovery import Device, inventory
from sgetools.node.leases import (
    Lease,
    dead_among,
    has_holder,
    lease_path,
    read_lease,
    read_leases,
    without_processes,
    write_lease,
)
from sgetools.node.refusal import Refusal
from sgetools.node.suspects import DEVICE, Suspect
from sgetools.settings.hook_work import DeviceSettings
from sgetools.system.files import remove_if_present
from sgetools.system.locks import locked
from sgetools.system.privileges import ROOT, acting_as

# The last job's processes may still be letting go of a device. A parallel task cannot go back to the queue instead.
_SHORTAGE_WAIT, _SHORTAGE_WAIT_OF_A_TASK = 2, 10


class Devices:
    def __init__(self, node: NodeState, kinds: Sequence[DeviceSettings], host: str) -> None:
        self._node, self._host = node, host
        self._kinds = {kind.name: kind for kind in kinds}
        self._inventories: dict[str, list[Device]] = {}

    def of_kind(self, name: str) -> list[Device]:
        if name not in self._inventories:
            kind, uuids = self._kinds[name], None
            if kind.discover == "nvidia":
                from sgetools.node.gpu_uuids import read_uuids

                uuids = read_uuids(self._node)
            self._inventories[name] = inventory(kind, self._host, uuids=uuids)
        return self._inventories[name]

    def usable(self, name: str) -> list[Device]:
        """Return the devices whose files are there. A driver may make those of a discovered one at its first use."""
        kind, devices = self._kinds[name], self.of_kind(name)
        if kind.discover and not kind.enforce:
            return devices
        with acting_as(ROOT):
            return [device for device in devices if all(map(os.path.exists, device.files))]

    def assign(
        self,
        lease: Lease,
        granted: Mapping[str, float],
        by_engine: Mapping[str, list[str]],
        ended_among: Callable[[list[Lease]], list[Lease]] = lambda shares: [],
    ) -> dict[str, str]:
        """Give devices to the lease's job, and return its variables. `by_engine` has the ids that the engine chose.

        execd can keep a job's share of this host for a whole load report after qmaster has given that out again. So on
        a shortage, `ended_among` is asked about the shares in which no task runs.
        """
        counts = {name: _count(name, granted.get(name, 0)) for name in self._kinds}
        chosen: dict[str, list[str]] = {}
        if any(counts.values()) or any(kind.enforce for kind in self._kinds.values()):
            os.makedirs(self._node.device_leases, exist_ok=True)
            deadline = time.monotonic() + (_SHORTAGE_WAIT if shepherd_in(lease.name) else _SHORTAGE_WAIT_OF_A_TASK)
            asked: set[Lease] = set()
            while True:
                try:
                    chosen = self._take(lease, counts, by_engine)
                    break
                except Refusal:
                    if time.monotonic() > deadline:
                        raise
                    time.sleep(0.1)
                    if idle := [share for share in self._idle_shares() if share not in asked]:
                        asked.update(idle)
                        self.reclaim(ended_among(idle))
        return {name: value for kind in self._kinds.values() for name, value in self._variables(kind, chosen).items()}

    def let_in(self, task: Lease, job: str) -> None:
        """Have a parallel task hold what its job holds, so that nothing is taken back while a process of it lives."""
        with locked(self._node.device_lock):
            self._drop_the_dead()
            if not (lease := read_lease(self._node.device_leases, job)):
                raise Refusal("its job has ended", requeue=False)
            write_lease(self._node.device_leases, task._replace(held=lease.held))
            self._set_permissions(strict=False)

    def release(self, spool: JobSpool) -> None:
        """Take back a job's devices. If processes of it live on, they are reclaimed when those have ended."""
        leases = read_leases(self._node.device_leases, f"{spool.task}.")
        own = [lease for lease in leases if lease.name == spool.unique_name]
        if over := without_processes(self._node, own) + dead_among(self._node, [*set(leases) - set(own)]):
            self.reclaim(over)

    def reclaim(self, dead: list[Lease]) -> None:
        with locked(self._node.device_lock):
            self._drop(dead)

    def holders(self) -> dict[tuple[str, str], Lease]:
        """Return the lease on each device that is held, by kind and id. A job and its tasks have no common group."""
        holders: dict[tuple[str, str], Lease] = {}
        for lease in read_leases(self._node.device_leases):
            for name, _, id_ in (item.partition("=") for item in lease.held):
                holders[name, id_] = lease._replace(group=0) if (name, id_) in holders else lease
        return holders

    def left_behind(self, name: str) -> set[str]:
        """Return the ids that processes still hold although their job has ended."""
        with locked(self._node.device_lock):
            self._drop_the_dead()
            leases = read_leases(self._node.device_leases)
        in_use = {item for lease in leases if has_holder(self._node, lease) for item in lease.held}
        stuck = {item for lease in leases for item in lease.held} - in_use
        return {id_ for kind, _, id_ in (item.partition("=") for item in stuck) if kind == name}

    def _idle_shares(self) -> list[Lease]:
        leases = read_leases(self._node.device_leases)
        busy = {lease.task for lease in leases if shepherd_in(lease.name)}
        return [lease for lease in leases if lease.task not in busy]

    def _take(
        self, lease: Lease, counts: Mapping[str, int], by_engine: Mapping[str, list[str]]
    ) -> dict[str, list[str]]:
        with locked(self._node.device_lock):
            self._drop_the_dead()
            holders = self.holders()
            chosen = {name: by_engine.get(name) or self._choose(name, n, holders) for name, n in counts.items() if n}
            if chosen:
                held = tuple(f"{name}={id_}" for name, ids in chosen.items() for id_ in ids)
                write_lease(self._node.device_leases, lease._replace(held=held))
            self._set_permissions(strict=bool(chosen))
        return chosen

    def _choose(self, name: str, count: int, holders: Mapping[tuple[str, str], Lease]) -> list[str]:
        free = [device for device in self.usable(name) if (name, device.id) not in holders]
        if len(free) < count:
            words = f"it needs {count} {name}, and {self._host} has {len(free)} of {len(self.usable(name))} free"
            if missing := len(self.of_kind(name)) - len(self.usable(name)):
                words += f", and lacks the files of {missing}"
            raise Refusal(words, requeue=True, suspect=Suspect(DEVICE, name, {"count": str(count)}))
        return [device.id for device in choose(free, count)]

    def _drop_the_dead(self) -> None:
        self._drop(dead_among(self._node, read_leases(self._node.device_leases)))

    def _drop(self, leases: list[Lease]) -> None:
        for lease in leases:
            remove_if_present(lease_path(self._node.device_leases, lease.name))
        if leases:
            self._set_permissions(strict=False)

    def _set_permissions(self, *, strict: bool) -> None:
        """Open each enforced device to its holder, and close the others."""
        enforced = [kind.name for kind in self._kinds.values() if kind.enforce]
        holders = self.holders() if enforced else {}
        with acting_as(ROOT):
            for name, device in [(kind, each) for kind in enforced for each in self.of_kind(kind)]:
                holder = holders.get((name, device.id))
                for path in device.files:
                    with contextlib.suppress(*() if strict and holder else (OSError, KeyError)):
                        _give(path, holder)

    def _variables(self, kind: DeviceSettings, chosen: Mapping[str, list[str]]) -> dict[str, str]:
        ids = chosen.get(kind.name, [])
        # A library numbers only the devices that it can use.
        if ids and (kind.enforce or any(device.has_lost_a_neighbour for device in self.of_kind(kind.name))):
            uuids = {device.id: device.uuid for device in self.of_kind(kind.name)}
            ids = [uuids.get(id_) or id_ for id_ in ids]
        variables = dict.fromkeys(kind.variables, ",".join(ids) or kind.none)
        return variables | ({"CUDA_DEVICE_ORDER": "PCI_BUS_ID"} if "CUDA_VISIBLE_DEVICES" in variables else {})


def choose(free: Sequence[Device], count: int) -> list[Device]:
    """Return the devices that a job gets.

    They come from the fullest socket that has enough, which leaves the emptier ones to larger jobs, or else from the
    fewest sockets.
    """
    sockets: dict[int | None, list[Device]] = {}
    for device in free:
        sockets.setdefault(device.socket, []).append(device)
    enough = [devices for devices in sockets.values() if len(devices) >= count]
    groups = [min(enough, key=len)] if enough else sorted(sockets.values(), key=len, reverse=True)
    picked = [device for devices in groups for device in devices][:count]
    return [device for device in free if device in picked]


def _count(name: str, amount: float) -> int:
    if not (0 <= amount < 1 << 20 and amount == int(amount)):
        raise Refusal(f"it was granted {amount:g} {name}, and devices come whole", requeue=False)
    return int(amount)


def _give(path: str, holder: Lease | None) -> None:
    """Open the file to the holder's group or, for a job that has none, to its owner."""
    group = holder.group if holder else 0
    user = pwd.getpwnam(holder.owner).pw_uid if holder and not group else 0
    status, mode = os.stat(path), 0o660 if group else 0o600
    if (status.st_uid, status.st_gid, status.st_mode & 0o777) != (user, group, mode):
        os.chmod(path, 0)
        os.chown(path, user, group)
        with contextlib.suppress(OSError):  # An owner may have left an ACL, which the next group's mode would revive.
            os.removexattr(path, "system.posix_acl_access")
        os.chmod(path, mode)
