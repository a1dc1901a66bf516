"""Choosing and discovering devices, and removing trees, with no cell."""

import functools
import os

import pytest
from support import CAPTURES

from sgetools.home.places import NodeState
from sgetools.hooks.engine_ids import ids_in_environment
from sgetools.node.devices import Devices, choose
from sgetools.node.discovery import Device, inventory
from sgetools.node.gpu_uuids import refresh_uuids
from sgetools.node.leases import Lease
from sgetools.node.refusal import Refusal
from sgetools.node.removal import empty_tree
from sgetools.settings.hook_work import parse_devices
from sgetools.settings.tables import Table
from sgetools.watcher.device_report import parse_nvlink_peers


def kind(**values):
    return parse_devices(Table({"devices": {"gpu": {"variables": "V"} | values}}))[0]


def lay_out(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return str(root)


@pytest.mark.parametrize(
    "free, count, chosen", [("0123", 2, "01"), ("123", 2, "23"), ("123", 1, "1"), ("023", 3, "023")]
)
def test_one_socket_is_preferred(free, count, chosen):
    assert "".join(device.id for device in choose([Device(id_, int(id_) // 2) for id_ in free], count)) == chosen


def test_ids_per_host():
    settings = kind(ids=[0, 1], hosts={"big*": ["a", "b", "c"], "cpu1": []})
    assert [len(inventory(settings, host)) for host in ("n1", "big3.example.org", "cpu1.example.org")] == [2, 3, 0]


def test_nvidia_is_numbered_by_bus_and_not_by_minor(tmp_path):
    information = (
        "Model: \t\t Tesla\nGPU UUID: \t GPU-{}\nBus Location: \t x\nDevice Minor: \t {}\nGPU Excluded:\t {}\n"
    )
    gpus = {"0000:af:00.0": ("b", 0, "No"), "0000:3b:00.0": ("a", 1, "No"), "0000:5e:00.0": ("x", 2, "Yes")}
    files = {f"proc/driver/nvidia/gpus/{bus}/information": information.format(*facts) for bus, facts in gpus.items()}
    files |= {"sys/bus/pci/devices/0000:af:00.0/numa_node": "1\n", "sys/bus/pci/devices/0000:3b:00.0/numa_node": "-1\n"}
    found = inventory(kind(discover="nvidia"), "n1", lay_out(tmp_path, files))
    assert [device[:4] for device in found] == [
        ("0", None, ("/dev/nvidia1",), "GPU-a"),
        ("1", 1, ("/dev/nvidia0",), "GPU-b"),
    ]


@pytest.mark.parametrize("lost", ["[N/A]", "[Unknown Error]", "[GPU is lost]", "GPU-00000000-0000", None])
def test_a_gpu_without_a_uuid_is_no_device_and_the_others_go_by_theirs(tmp_path, monkeypatch, lost):
    gpus = {"0000:3b:00.0": "GPU-aa", "0000:5e:00.0": "GPU-bb", "0000:af:00.0": "GPU-????"}
    files = {
        f"proc/driver/nvidia/gpus/{bus}/information": f"GPU UUID: {uuid}\nDevice Minor: {minor}\n"
        for minor, (bus, uuid) in enumerate(gpus.items())
    }
    answer = f"00000000:3B:00.0, {lost}\n" * bool(lost) + "00000000:5E:00.0, GPU-bb\n00000000:AF:00.0, GPU-cc\n"
    root = lay_out(tmp_path, files | {"nvidia-smi": f"#!/bin/sh\necho '{answer}'; exit 15"})
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setattr("sgetools.node.programs.SAFE_PATH", root)
    monkeypatch.setattr("sgetools.node.devices.inventory", functools.partial(inventory, root=root))
    node, settings = NodeState(root), kind(discover="nvidia", variables=["V"])
    os.mkdir(node.path)
    assert [device.id for device in Devices(node, [settings], "n1").of_kind("gpu")] == ["0", "1"]  # By /proc alone.
    refresh_uuids(node)
    devices = Devices(node, [settings], "n1")
    assert [device.id for device in devices.of_kind("gpu")] == ["1", "2"]
    assert devices.assign(Lease("1.1.1.1", "", 0, "", ()), {"gpu": 2}, {}) == {"V": "GPU-bb,GPU-cc"}


def test_amd_is_numbered_by_topology_node(tmp_path):
    nodes = "sys/class/kfd/kfd/topology/nodes"
    files = {
        f"{nodes}/0/properties": "simd_count 0\n",
        f"{nodes}/10/properties": "simd_count 4\ndrm_render_minor 129\n",
    }
    files[f"{nodes}/2/properties"] = "simd_count 4\ndrm_render_minor 128\nunique_id 255\n"
    files[f"{nodes}/2/mem_banks/0/properties"] = "heap_type 1\nsize_in_bytes 1024\n"
    first, second = inventory(kind(discover="amd"), "n1", lay_out(tmp_path, files))
    assert (first.uuid, first.memory, second.files) == ("GPU-00000000000000ff", 1024, ("/dev/dri/renderD129",))


def test_nvlink_peers():
    matrix = "\t\x1b[4mGPU0\tGPU1\tGPU2\tNIC0\x1b[0m\n"
    matrix += "GPU0\t X \tNV12\tSYS\tPIX\nGPU1\tNV12\t X \tSYS\tSYS\nGPU2\tSYS\tSYS\t X \n"
    assert parse_nvlink_peers(matrix) == {"0": ["1"], "1": ["0"], "2": []}


def test_the_engines_own_ids_are_told_from_amounts():
    lines = (CAPTURES / "ocs-9.1.4/jobs/granted.1.1/environment").read_bytes().splitlines(keepends=True)
    assert ids_in_environment(["card", "gpu", "other"], lines) == {"card": ["c0"]}
    with pytest.raises(Refusal):
        ids_in_environment(["card"], [*lines, b"SGE_HGR_card=c1\n"])


def test_a_tree_deeper_than_any_path_is_emptied(tmp_path):
    top = os.open(tmp_path, os.O_RDONLY)
    current = os.dup(top)
    for _ in range(3000):
        os.mkdir("deep", dir_fd=current)
        os.symlink("/", "link", dir_fd=current)
        parent, current = current, os.open("deep", os.O_RDONLY, dir_fd=current)
        os.fchmod(parent, 0o500 if parent != top and os.fstat(parent).st_ino != os.fstat(top).st_ino else 0o700)
        os.close(parent)
    os.close(current)
    empty_tree(top)
    assert not os.listdir(tmp_path)
