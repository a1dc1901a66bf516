"""The UUIDs that nvidia-smi gives for this host's GPUs. It is slow, so the answer is kept on the host."""

from __future__ import annotations

import contextlib
import os
import re
import time

from sgetools.home.places import NodeState
from sgetools.system.files import read_if_present, remove_if_present, write_atomically
from sgetools.system.processes import boot_id
from sgetools.system.text import decode, encode

TIMEOUT = 15
_GOOD_FOR = 600


def read_uuids(node: NodeState) -> dict[str, str] | None:
    """Return them by PCI address, or None if nvidia-smi has not been heard since the host started."""
    boot, _, answer = decode(read_if_present(node.gpu_uuids, 1 << 20)).partition("\n")
    return parse_uuids(answer) if boot == boot_id() else None


def parse_uuids(answer: str) -> dict[str, str]:
    """In place of a UUID it may print `[N/A]`, `[Unknown Error]` or `[GPU is lost]`, or leave the GPU out."""
    found = re.findall(r"(?mi)^[\da-f]*([\da-f]{4}:[\da-f:.]{7}), *(GPU-[\da-f-]+)\s*$", answer)
    return {bus.lower(): uuid for bus, uuid in found if uuid[4:].strip("0-")}


def are_fresh(node: NodeState) -> bool:
    return bool(read_uuids(node)) and abs(time.time() - os.path.getmtime(node.gpu_uuids)) < _GOOD_FOR


def refresh_uuids(node: NodeState) -> None:
    with contextlib.suppress(OSError):  # It hangs, and the last answer stays.
        if (answer := nvidia_smi("--query-gpu=pci.bus_id,uuid", "--format=csv,noheader")) is None:
            remove_if_present(node.gpu_uuids)
        else:
            write_atomically(node.gpu_uuids, encode(f"{boot_id()}\n{answer}"))


def nvidia_smi(*arguments: str) -> str | None:
    """Return what it prints, or None if it is not installed. Raises OSError if it does not answer in time."""
    import shutil
    import subprocess

    from sgetools.node.programs import SAFE_PATH
    from sgetools.system.children import Errand
    from sgetools.system.privileges import ROOT

    if not (program := shutil.which("nvidia-smi", path=f"{SAFE_PATH}:{os.environ.get('PATH') or SAFE_PATH}")):
        return None
    command = [program, *arguments]
    errand = Errand(lambda: subprocess.run(command, capture_output=True, timeout=TIMEOUT - 1).stdout, ROOT)
    return decode(errand.result(TIMEOUT))
