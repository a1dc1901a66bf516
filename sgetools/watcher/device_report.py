"""A host's devices and who holds each, for its snapshot."""

from __future__ import annotations

import pickle
import re
from collections.abc import Sequence

from sgetools.home.places import NodeState
from sgetools.node.devices import Devices
from sgetools.node.gpu_uuids import nvidia_smi
from sgetools.settings.hook_work import DeviceSettings
from sgetools.system.privileges import ROOT
from sgetools.watcher.courier import Courier

_Details = tuple[dict[str, int], dict[str, list[str]]]
"""Memory and NVLink peers, by index."""


class DeviceReport:
    def __init__(self, node: NodeState, host: str) -> None:
        self._node, self._host = node, host
        self._courier = Courier("ask nvidia-smi", ROOT, patience=120)
        self._nvidia: _Details | None = None

    def describe(self, kinds: Sequence[DeviceSettings]) -> list[dict[str, object]]:
        devices = Devices(self._node, kinds, self._host)
        holders = devices.holders() if kinds else {}
        described: list[dict[str, object]] = []
        for kind in kinds:
            known = {device.id: device for device in devices.of_kind(kind.name)}
            memory, peers = self._nvidia_details() if kind.discover == "nvidia" and known else ({}, {})
            # The engine may have assigned ids that the settings do not list.
            for id_ in dict.fromkeys([*known, *(id_ for name, id_ in holders if name == kind.name)]):
                device, holder = known.get(id_), holders.get((kind.name, id_))
                job, task = holder.task if holder else (None, None)
                described.append(
                    {
                        "name": kind.name,
                        "id": id_,
                        "job_id": job,
                        "task_number": task,
                        "owner": holder and holder.owner,
                        "socket": device and device.socket,
                        "memory": memory.get(id_, device and device.memory),
                        "peers": peers.get(id_),
                    }
                )
        return described

    def _nvidia_details(self) -> _Details:
        """Only nvidia-smi knows them. It is slow and can hang, so a child asks it, once."""
        if self._nvidia is None and (answer := self._courier.take_answer()):
            self._nvidia = pickle.loads(answer)
        elif self._nvidia is None and not self._courier.trouble:
            self._courier.send(lambda: pickle.dumps(_ask_nvidia_smi()))
        return self._nvidia or ({}, {})


def _ask_nvidia_smi() -> _Details:
    sizes = nvidia_smi("--query-gpu=index,memory.total", "--format=csv,noheader,nounits") or ""
    memory = {index: int(mebibytes) << 20 for index, mebibytes in re.findall(r"(?m)^(\d+), *(\d+)\s*$", sizes)}
    return memory, parse_nvlink_peers(nvidia_smi("topo", "-m") or "")


def parse_nvlink_peers(matrix: str) -> dict[str, list[str]]:
    rows = re.findall(r"(?m)^GPU(\d+)\s+(.*)$", matrix)
    return {
        index: [rows[at][0] for at, link in enumerate(links.split()[: len(rows)]) if link.startswith("NV")]
        for index, links in rows
    }
