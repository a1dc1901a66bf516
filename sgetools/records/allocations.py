"""The allocation file of an attempt that ran on several hosts: a line `HOST SLOTS` for each, the master host first.

Accounting has only the master host and the total.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

from sgetools.gridengine.task_key import TaskKey
from sgetools.records.store import RecordStore
from sgetools.system.files import list_if_present, read_if_present
from sgetools.system.text import decode, encode

_MAX_BYTES = 16 << 20


def dump_allocation(slots_by_host: Mapping[str, int]) -> bytes:
    return encode("".join(f"{host} {slots}\n" for host, slots in slots_by_host.items()))


def read_allocation(store: RecordStore, task: TaskKey, earliest: float, latest: float) -> dict[str, int]:
    """Return the slots by host of the task's last attempt that was dispatched between these times."""
    directory = store.job_directory(task.job_id, store.allocations)
    try:
        matches = (re.match(rf"{task.job_id}-{task.number}-(\d+)-", name) for name in list_if_present(directory))
    except OSError:
        return {}
    names = {int(match[1]): match.string for match in matches if match and earliest <= int(match[1]) / 1000 <= latest}
    text = decode(read_if_present(f"{directory}/{names[max(names)]}", _MAX_BYTES)) if names else ""
    return {host: int(slots) for host, slots in re.findall(r"(?am)^(\S+) (\d{1,9})\r?$", text)}
