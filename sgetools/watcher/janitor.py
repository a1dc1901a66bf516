"""The watcher's care of devices and scratch: taking back what dead jobs hold, and saying who holds which device."""

from __future__ import annotations

import re
import shutil
import subprocess
from functools import lru_cache

from sgetools.home import NodeState
from sgetools.hooks.devices import Devices
from sgetools.hooks.leases import dead_among, read_leases
from sgetools.hooks.scratch import remove_scratch
from sgetools.privileges import ROOT, Account, acting_as
from sgetools.settings import Settings
from sgetools.watcher.courier import Courier


class Janitor:
    def __init__(self, node: NodeState, host: str, admin: Account) -> None:
        self._node, self._host, self._admin = node, host, admin
        self._remover = Courier("remove a dead job's scratch directory", ROOT, patience=86400)

    def sweep(self, settings: Settings) -> None:
        node = self._node
        if dead_among(read_leases(node.device_leases)):
            Devices(node, settings.devices, self._host).reclaim()
        if self._remover.is_free() and (dead := dead_among(read_leases(node.scratch_leases))):

            def remove() -> None:
                failures = []
                for lease in dead:
                    try:
                        with acting_as(self._admin):
                            remove_scratch(settings.scratch, node, lease)
                    except OSError as error:
                        failures.append(str(error))
                if failures:
                    raise OSError("; ".join(failures[:3]))

            self._remover.send(remove)

    @property
    def trouble(self) -> str:
        return self._remover.trouble

    def devices(self, settings: Settings) -> list[dict[str, object]]:
        devices = Devices(self._node, settings.devices, self._host)
        holders = devices.holders() if settings.devices else {}
        described = []
        for kind in settings.devices:
            known = {device.id: device for device in devices.of_kind(kind.name)}
            memory, peers = nvidia_details() if kind.discover == "nvidia" and known else ({}, {})
            # The engine may have assigned ids that the settings do not list.
            for id_ in dict.fromkeys([*known, *(id_ for name, id_ in holders if name == kind.name)]):
                device, holder = known.get(id_), holders.get((kind.name, id_))
                job, task = holder.job_and_task if holder else (None, None)
                description: dict[str, object] = {"name": kind.name, "id": id_, "job_id": job, "task_number": task}
                description |= {"owner": holder and holder.owner, "socket": device and device.socket}
                described.append(
                    description | {"memory": memory.get(id_, device and device.memory), "peers": peers.get(id_)}
                )
        return described


@lru_cache(maxsize=1)
def nvidia_details() -> tuple[dict[str, int], dict[str, list[str]]]:
    """Memory and NVLink peers by index. Only nvidia-smi knows them, and it is slow, so it is asked once."""
    sizes = _nvidia_smi("--query-gpu=index,memory.total", "--format=csv,noheader,nounits")
    memory = {index: int(mebibytes) << 20 for index, mebibytes in re.findall(r"(?m)^(\d+), *(\d+)\s*$", sizes)}
    return memory, parse_nvlink_peers(_nvidia_smi("topo", "-m"))


def parse_nvlink_peers(matrix: str) -> dict[str, list[str]]:
    rows = re.findall(r"(?m)^GPU(\d+)\s+(.*)$", matrix)
    return {
        index: [rows[at][0] for at, link in enumerate(links.split()[: len(rows)]) if link.startswith("NV")]
        for index, links in rows
    }


def _nvidia_smi(*arguments: str) -> str:
    try:
        command = [shutil.which("nvidia-smi") or "/usr/bin/nvidia-smi", *arguments]
        return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=20).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""
