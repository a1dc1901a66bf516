"""A host's devices: as listed in the settings, or as the NVIDIA and AMD drivers describe them in /proc and /sys."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import NamedTuple

from sgetools.settings.hook_work import DeviceSettings
from sgetools.system.files import list_if_present


class Device(NamedTuple):
    id: str
    socket: int | None = None
    files: tuple[str, ...] = ()
    uuid: str = ""
    """Names it even where closed device files make the library count differently."""
    bus: str = ""
    memory: int | None = None
    has_lost_a_neighbour: bool = False


def inventory(
    settings: DeviceSettings, host: str, root: str = "", uuids: Mapping[str, str] | None = None
) -> list[Device]:
    """Return a host's devices of one kind. `root` is put before /proc and /sys, and `uuids` are nvidia-smi's."""
    own = _own_ids(settings, host) if settings.hosts else None
    if settings.discover:
        found = _nvidia(root, uuids) if settings.discover == "nvidia" else _amd(root)
        return [device for device in found if own is None or device.id in own]
    return [
        Device(id_, settings.sockets.get(id_), tuple(path.replace("{id}", id_) for path in settings.files))
        for id_ in (settings.ids if own is None else own)
    ]


def _own_ids(settings: DeviceSettings, host: str) -> tuple[str, ...] | None:
    from fnmatch import fnmatchcase

    from sgetools.gridengine.host_names import short_name

    names = host, short_name(host)
    for pattern, ids in settings.hosts.items():
        # A group stands for many plain names, and each pattern takes time to compile.
        if pattern in names or (set(pattern) & set("*?[") and any(fnmatchcase(name, pattern) for name in names)):
            return ids
    return None


def _nvidia(root: str, uuids: Mapping[str, str] | None) -> list[Device]:
    """Return NVIDIA's GPUs in PCI order, which is nvidia-smi's, and CUDA's under CUDA_DEVICE_ORDER=PCI_BUS_ID.

    One without a UUID does not answer, and is left out. The others keep their ids.
    """
    directory = f"{root}/proc/driver/nvidia/gpus"
    devices: list[Device] = []
    for bus in sorted(list_if_present(directory), key=str.lower):
        facts = _facts(f"{directory}/{bus}/information", ":")
        if "Device Minor" in facts and "Yes" not in (facts.get("GPU Excluded"), facts.get("Blacklisted")):
            socket = _socket(f"{root}/sys/bus/pci/devices/{bus.lower()}")
            uuid = facts.get("GPU UUID", "") if uuids is None else uuids.get(bus.lower()[-12:], "")
            files = (f"/dev/nvidia{facts['Device Minor']}",)
            devices.append(Device(str(len(devices)), socket, files, "" if "?" in uuid else uuid, bus.lower()))
    has_lost = not all(device.uuid for device in devices)
    return [device._replace(has_lost_a_neighbour=has_lost) for device in devices if device.uuid]


def _amd(root: str) -> list[Device]:
    """Return AMD's GPUs in the order of the compute topology's nodes, which is ROCm's."""
    directory = f"{root}/sys/class/kfd/kfd/topology/nodes"
    devices: list[Device] = []
    for node in sorted(filter(str.isdigit, list_if_present(directory)), key=int):
        facts = _facts(f"{directory}/{node}/properties", " ")
        if int(facts.get("simd_count", 0)):  # The others are processors.
            render, unique = f"renderD{facts['drm_render_minor']}", int(facts.get("unique_id", 0))
            memory = int(_facts(f"{directory}/{node}/mem_banks/0/properties", " ").get("size_in_bytes", 0))
            socket = _socket(f"{root}/sys/class/drm/{render}/device")
            uuid = f"GPU-{unique:016x}" if unique else ""
            devices.append(Device(str(len(devices)), socket, (f"/dev/dri/{render}",), uuid, memory=memory or None))
    return devices


def _socket(pci_device: str) -> int | None:
    node = next(iter(_facts(f"{pci_device}/numa_node", " ")), "")
    return int(node) if node.isdigit() else None


def _facts(path: str, separator: str) -> dict[str, str]:
    if not os.path.exists(path):
        return {}
    with open(path, encoding="ascii", errors="replace") as file:
        return {key.strip(): value.strip() for key, _, value in (line.partition(separator) for line in file)}
