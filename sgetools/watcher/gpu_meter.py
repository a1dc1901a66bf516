"""Sampling how busy each job keeps its NVIDIA GPUs. nvidia-smi is asked only while a job holds one."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence

from sgetools.gridengine.task_key import TaskKey
from sgetools.home.places import NodeState, attempt_name
from sgetools.node import outbox
from sgetools.node.gpu_uuids import nvidia_smi
from sgetools.node.leases import read_leases
from sgetools.records.gpu_use import GpuUse
from sgetools.records.store import GPU_SUFFIX, RecordStore
from sgetools.settings.hook_work import DeviceSettings
from sgetools.system.privileges import ROOT
from sgetools.system.text import decode, encode
from sgetools.watcher.courier import Courier

_INTERVALS_A_SAMPLE = 6
_QUERY = "--query-gpu=index,uuid,utilization.gpu", "--format=csv,noheader,nounits"


def parse_utilization(answer: str) -> dict[str, float]:
    """Return each GPU's share of use, by its index and by its UUID. One that cannot tell, as under MIG, is left out."""
    found = re.findall(r"(?am)^(\d+), *(\S+), *(\d{1,3})\s*$", answer)
    return {name: min(1, int(percent) / 100) for index, uuid, percent in found for name in (index, uuid)}


class GpuMeter:
    def __init__(self, node: NodeState, host: str) -> None:
        self._node, self._host = node, host
        self._courier = Courier("ask nvidia-smi how busy the GPUs are", ROOT, patience=60)
        self._use: dict[TaskKey, GpuUse] = {}
        self._asked: dict[TaskKey, set[str]] = {}
        self._due = 0.0

    def work(self, kinds: Sequence[DeviceSettings], store: RecordStore, interval: float) -> None:
        """Take a sample if one is due, and post the file of each job that has let go of its GPUs."""
        held = self._held({kind.name for kind in kinds if kind.is_nvidia})
        if answer := self._courier.take_answer():
            self._add(parse_utilization(decode(answer)), held)
        for task in self._use.keys() - held.keys():
            use = self._use.pop(task)
            outbox.post(
                self._node, store, attempt_name(task, int(use.first * 1000), self._host) + GPU_SUFFIX, use.dump()
            )
        if held and time.monotonic() >= self._due and self._courier.is_free():
            self._asked, self._due = held, time.monotonic() + _INTERVALS_A_SAMPLE * interval
            self._courier.send(lambda: encode(nvidia_smi(*_QUERY) or ""))

    def _held(self, kinds: set[str]) -> dict[TaskKey, set[str]]:
        held: dict[TaskKey, set[str]] = {}
        for lease in read_leases(self._node.device_leases) if kinds else ():
            if ids := {id_ for kind, _, id_ in (item.partition("=") for item in lease.held) if kind in kinds}:
                held.setdefault(lease.task, set()).update(ids)
        return held

    def _add(self, shares: dict[str, float], held: dict[TaskKey, set[str]]) -> None:
        now = time.time()
        for task in self._asked.keys() & held.keys():
            if own := [shares[id_] for id_ in self._asked[task] if id_ in shares]:
                first, _, samples, busy = self._use.get(task, (now, now, 0, 0))
                self._use[task] = GpuUse(first, now, samples + len(own), busy + sum(own))
