"""execd's own copy of a job, which no user can write: `jobs/00/0000/0123.TASK` in its spool directory.

It is in the engine's binary format:
- Numbers are big-endian, and text ends with a zero byte.
- A list or an object describes its items first, as a number and a type for each field. It does not name them.
- The job itself is not described, so each engine has a table here. The file must fit that to its last byte.

The fields get the names that `qstat -j -xml` has for them. Those that nothing here needs are left out.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from sgetools.gridengine.spool import MAX_FILE_BYTES, Allocation, JobSpool
from sgetools.gridengine.values import epoch_seconds, parse_number
from sgetools.system.files import read_if_present
from sgetools.system.text import decode

Fields = dict[str, Any]
_Description = list[tuple[str, str]]

_TYPES = {2: "double", 3: "int", 6: "int", 8: "text", 9: "list", 10: "object", 11: "nothing", 12: "text", 13: "long"}
_STANDS_ALONE = 1
"""The status of an item that brings its own description."""


class _Layout(NamedTuple):
    job: str
    """Its fields in order, as `type` or `type:name`."""
    items: dict[str, dict[int, str]]
    """The names of an item's fields by their place, for each list or object that is read."""
    queue_h_rt: int
    """The number of that field, since a job brings only some of its queue's."""
    counts_items: bool
    """If not, a flag stands before each item of a list."""


def _named(prefix: str, names: str) -> dict[int, str]:
    return {place: f"{prefix}_{name}" for place, name in enumerate(names.split()) if name != "-"}


_RESOURCES, _QUEUES = _named("CE", "name - - stringval"), _named("QR", "name")
_SHARED_ITEMS = {
    **dict.fromkeys(("JB_env_list", "JB_context"), _named("VA", "variable value")),
    **dict.fromkeys(("JB_pe_range", "JB_ja_structure"), _named("RN", "min max step")),
    **{f"JB_{name}_list": _named("PN", "path host") for name in ("shell", "stdout_path", "stderr_path", "stdin_path")},
    "JB_job_args": _named("ST", "name"),
    "JB_mail_list": _named("MR", "user host"),
    "JAT_granted_destin_identifier_list": _named("JG", "qname - qhostname slots queue"),
}
_START = (
    "int:job_number text:job_name int list list list list list list text text:project text:department text text "
    "text:script_file int text TIME:submission_time TIME TIME:deadline text:owner int:uid text:group int text:account "
    "text:cwd int:notify int:type int:reserve int:priority int:jobshare list:shell_list int list:env_list "
    "list:context list:job_args int:checkpoint_attr text:checkpoint_name object int:checkpoint_interval int:restart "
    "list:stdout_path_list list:stderr_path_list list:stdin_path_list int:merge_stderr"
)
_MAIL_AND_PE = "int:mail_options list:mail_list text:pe list:pe_range"
_END = (
    "text text list:ja_structure list list list list list list list list:ja_tasks text nothing list list int TIME TIME "
    "int list list double double double double double double int:ar int:pty int:ja_task_concurrency"
)
_SON_OF_GRID_ENGINE = _Layout(
    f"{_START} list:hard_resource_list list:soft_resource_list list:hard_queue_list list:soft_queue_list "
    f"{_MAIL_AND_PE} list:master_hard_queue_list {_END} list:binding".replace("TIME", "int"),
    {
        **_SHARED_ITEMS,
        **dict.fromkeys(("JB_hard_resource_list", "JB_soft_resource_list"), _RESOURCES),
        **dict.fromkeys(("JB_hard_queue_list", "JB_soft_queue_list", "JB_master_hard_queue_list"), _QUEUES),
        "JB_ja_tasks": {7: "JAT_granted_destin_identifier_list", 33: "JAT_wallclock_limit"},
        "JB_binding": _named(
            "BN",
            "strategy type parameter_n parameter_socket_offset parameter_core_offset parameter_striding_step_size "
            "parameter_explicit",
        ),
    },
    queue_h_rt=274,
    counts_items=True,
)
_CLUSTER_SCHEDULER = _Layout(
    f"{_START} list:request_set_list {_MAIL_AND_PE} {_END} object:binding text list list int int int".replace(
        "TIME", "long"
    ),
    {
        **_SHARED_ITEMS,
        **dict.fromkeys(("JRS_hard_resource_list", "JRS_soft_resource_list"), _RESOURCES),
        **dict.fromkeys(("JRS_hard_queue_list", "JRS_soft_queue_list"), _QUEUES),
        "JB_request_set_list": _named(
            "JRS", "scope hard_resource_list soft_resource_list hard_queue_list soft_queue_list allocation_rule"
        ),
        "JB_ja_tasks": {7: "JAT_granted_destin_identifier_list", 37: "JAT_wallclock_limit"},
        "JB_binding": _named("BN", "new_type instance amount unit filter sort start stop"),
    },
    queue_h_rt=324,
    counts_items=False,
)
_BY_HEADER = {b"\0\0\0\0\x10\x02\0\0": _SON_OF_GRID_ENGINE, b"\0\0\0\0\x10\x02\x10\0\0": _CLUSTER_SCHEDULER}
_last_parsed: tuple[bytes, Fields | None] = b"", None


def read_packed_job(spool: JobSpool) -> Fields | None:
    """Return None if execd has removed it, or is of a version that has no table here."""
    global _last_parsed  # A hook reads it for several ends.
    data = read_if_present(spool.packed_job_path, MAX_FILE_BYTES)
    if data != _last_parsed[0]:
        _last_parsed = data, parse_packed_job(data)
    job = _last_parsed[1]
    return job if job and job["JB_job_number"] == spool.job_id else None


def shares_of(job: Fields) -> list[Allocation]:
    """Return the job's slots in each queue instance, as its `pe_hostfile` has them. The master host's come first."""
    shares = job["JB_ja_tasks"][0]["JAT_granted_destin_identifier_list"]
    return [Allocation(share["JG_qhostname"], share["JG_slots"], share["JG_qname"]) for share in shares]


def time_allowed(job: Fields, host: str) -> tuple[float, float]:
    """Return the job's `h_rt` on a host, and the seconds that its reservation had left at dispatch. inf is none."""
    task = job["JB_ja_tasks"][0]
    shares = task["JAT_granted_destin_identifier_list"]
    # qmaster has lowered the limits of these copies of the queues to the job's requests.
    limits = [parse_number(share["JG_queue"]["QU_h_rt"]) for share in shares if share["JG_qhostname"] == host]
    per_second = job["JB_submission_time"] / epoch_seconds(job["JB_submission_time"])
    return min(limits, default=math.inf), (job["JB_ar"] and task["JAT_wallclock_limit"] / per_second) or math.inf


def parse_packed_job(data: bytes) -> Fields | None:
    for header, layout in _BY_HEADER.items():
        if data.startswith(header):
            try:
                return _Reader(data, len(header), layout).job()
            except (ValueError, LookupError, RecursionError):
                break
    return None


class _Reader:
    def __init__(self, data: bytes, position: int, layout: _Layout) -> None:
        self._data, self._at, self._layout = data, position, layout

    def job(self) -> Fields:
        fields = (word.partition(":") for word in self._layout.job.split())
        job = self._item([(kind, name and f"JB_{name}") for kind, _, name in fields], "")
        if self._at != len(self._data):
            raise ValueError("it has more fields than the table")
        return job

    def _item(self, description: _Description, parent: str) -> Fields:
        if self._number() == _STANDS_ALONE:
            own = self._description(parent)
            description = own if parent else description
        if self._layout.counts_items:  # A bit for each field, which says whether it has changed.
            self._number(-(-self._number() // 8))
        item = {name: self._value(kind, name) for kind, name in description}
        item.pop("", None)
        return item

    def _value(self, kind: str, name: str) -> object:
        if kind == "text":
            start, self._at = self._at, self._data.index(0, self._at) + 1
            return decode(self._data[start : self._at - 1])
        if kind == "list":
            return self._list(name or "-") if self._number() else []
        if kind == "object":
            return self._item(self._description(name), name or "-") if self._number() else {}
        return self._number({"int": 4, "nothing": 0}.get(kind, 8))

    def _list(self, name: str) -> list[Fields]:
        if self._layout.counts_items:
            count, _, _ = self._number(), self._value("text", ""), self._number()
            description = self._description(name)
            return [self._item(description, name) for _ in range(count)]
        self._value("text", "")
        description = self._description(name)
        return [self._item(description, name) for _ in iter(self._number, 0)]

    def _description(self, parent: str) -> _Description:
        fields = [(self._number(), _TYPES[self._number() & 0xFF]) for _ in range(self._number())]
        if parent == "JG_queue":
            return [(kind, "QU_h_rt" * (number == self._layout.queue_h_rt)) for number, kind in fields]
        names = self._layout.items.get(parent, {})
        return [(kind, names.get(place, "")) for place, (_, kind) in enumerate(fields)]

    def _number(self, size: int = 4) -> int:
        start, self._at = self._at, self._at + size
        if self._at > len(self._data):
            raise ValueError("it is cut short")
        return int.from_bytes(self._data[start : self._at], "big")
