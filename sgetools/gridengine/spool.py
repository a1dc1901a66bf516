"""One job's directory under execd's `active_jobs`.

What may be believed:
- The directory's name, `pe_hostfile`, `usage`, `pid`, `job_pid` and `addgrpid` are the engine's alone.
- `config` and `environment` are the engine's, but a newline in a user's text adds lines to them.
- `trace`, `error` and `exit_status` belong to the job's owner.
"""

from __future__ import annotations

import math
import os
import re
from functools import cached_property
from typing import NamedTuple

from sgetools.gridengine.limits import LIMITS
from sgetools.gridengine.spool_clock import modified_ms
from sgetools.gridengine.task_key import TaskKey
from sgetools.gridengine.values import BadValue, epoch_seconds, parse_number
from sgetools.system.files import read_if_present
from sgetools.system.text import decode, encode

MAX_FILE_BYTES = 16 << 20
SHEPHERD = "sge_shepherd"
_SMALL = 1 << 16
# The shepherd reads `environment` with fgets into 10000 bytes, and takes what is left of a line as the next one.
_SHEPHERD_LINE = 9999
_LOGIN_DAEMONS = {"QRSH": "rsh", "QRLOGIN": "rlogin", "QLOGIN": "qlogin"}
_UNIQUE_NAME = r"(?a)\d+\.\d+\.\d+\.(?:0|[1-9]\d{0,7})"


class Usage(NamedTuple):
    """How the job's first process ended. Times are epoch seconds."""

    exit_status: int
    signal: int
    start_time: float
    end_time: float
    cpu: float
    max_rss: int


class Allocation(NamedTuple):
    host: str
    slots: int
    queue: str


class JobSpool:
    def __init__(self, path: str) -> None:
        """`path` is `active_jobs/JOB.TASK`, or a parallel task's directory inside that."""
        self.path = path
        parent, name = os.path.split(path)
        self.pe_task = "" if os.path.basename(parent) == "active_jobs" else name
        self.job_path = parent if self.pe_task else path
        job, _, task = os.path.basename(self.job_path).partition(".")
        self.task = TaskKey(int(job), int(task))
        self.job_id, self.task_number = self.task
        self.execd_spool = os.path.dirname(os.path.dirname(self.job_path))

    def read(self, name: str, limit: int = _SMALL) -> str:
        return decode(read_if_present(f"{self.path}/{name}", limit))

    def number(self, name: str) -> int:
        """The first number in `pid`, `job_pid`, `addgrpid` or `exit_status`; 0 while there is none."""
        first = self.read(name).partition("\n")[0].strip()
        return int(first) if first.isascii() and first.isdigit() and len(first) < 12 else 0

    @cached_property
    def config_values(self) -> dict[str, list[str]]:
        values: dict[str, list[str]] = {}
        for line in self.read("config", MAX_FILE_BYTES).split("\n"):
            key, _, value = line.partition("=")
            values.setdefault(key, []).append(value)
        return values

    def config(self, key: str) -> str:
        """Empty if the key is absent, or if a user's text gave it a second value."""
        values = set(self.config_values.get(key, ()))
        return values.pop() if len(values) == 1 else ""

    def config_number(self, key: str) -> float:
        """0 if unknown or infinite."""
        try:
            number = parse_number(self.config(key))
        except BadValue:
            return 0
        return number if math.isfinite(number) and 0 < number < 2**63 else 0

    @cached_property
    def dispatched(self) -> int:
        """When execd set this attempt up, in epoch milliseconds. It tells the attempts of a rerun job apart."""
        return modified_ms(f"{self.path}/config", self.execd_spool)

    def holds(self, dispatched: int) -> bool:
        """Return whether the directory is now that of the attempt which was dispatched then."""
        try:
            return JobSpool(self.path).dispatched == dispatched
        except OSError:
            return False

    @property
    def unique_name(self) -> str:
        """Job, task, dispatch and shepherd, which only the engine can choose."""
        return self.name_under(self.number("pid"))

    def name_under(self, shepherd: int) -> str:
        """Return the `unique_name`, for a shepherd that has yet to write its pid."""
        return f"{self.task}.{self.dispatched}.{shepherd}"

    @property
    def is_array(self) -> bool:
        return self.task_number > 1 or "0" not in self.config_values.get("ja_task_id", ("0",))

    @property
    def has_external_login(self) -> bool:
        """Whether it is a qrsh or qlogin through sshd or the like, whose session gets no supplementary group."""
        daemon = _LOGIN_DAEMONS.get(self.config("script_file"))
        return bool(daemon) and self.config(f"{daemon}_daemon").lower() != "builtin"

    @property
    def packed_job_path(self) -> str:
        digits = f"{self.job_id:010}"
        return f"{self.execd_spool}/jobs/{digits[:2]}/{digits[2:6]}/{digits[6:]}.{self.task_number}"

    @property
    def script_path(self) -> str:
        """execd's copy of the job's script, if it has one."""
        return f"{self.execd_spool}/job_scripts/{self.job_id}"

    @property
    def is_held_by_execd(self) -> bool:
        return os.path.exists(self.packed_job_path)

    def limits(self) -> dict[str, float]:
        """The finite limits in force, from request or queue, before any multiplying by slots. No run times."""
        return {name: value for name in LIMITS if (value := self.config_number(name))}

    @cached_property
    def allocations(self) -> list[Allocation]:
        """The master host's comes first. Empty in a parallel task's directory."""
        lines = (line.split() for line in self.read("pe_hostfile", MAX_FILE_BYTES).splitlines())
        return [Allocation(fields[0], int(fields[1]), fields[2]) for fields in lines if len(fields) >= 3]

    @property
    def host(self) -> str:
        """As qmaster names it. execd's spool directory goes by the machine's own short name."""
        named = self.allocations[0].host if self.allocations else self.config("host")
        return named or os.path.basename(self.execd_spool)

    @property
    def spans_hosts(self) -> bool:
        return len(self.slots_by_host) > 1

    @property
    def slots_by_host(self) -> dict[str, int]:
        """The job's slots on each of its hosts, the master host first."""
        slots: dict[str, int] = {}
        for entry in self.allocations:
            slots[entry.host] = slots.get(entry.host, 0) + entry.slots
        return slots

    @property
    def host_slots(self) -> int:
        return self.slots_by_host.get(self.host) or 1

    @property
    def merges_output(self) -> bool:
        return self.config("merge_stderr") == "1"

    def output_path(self, stream: str) -> str:
        """Return the file of `out` or `err`, or a directory that holds it. It is the user's text: open it as them."""
        path = self.config("stdout_path" if self.merges_output else f"std{stream}_path")
        return path and os.path.join(self.config("cwd") or "/nonexistent", path)

    def output_name(self, stream: str) -> str:
        """Return the name that the file of `out` or `err` has in a directory."""
        task = f".{self.task_number}" if self.is_array else ""
        return f"{self.config('job_name')}.{'o' if self.merges_output else stream[0]}{self.job_id}{task}"

    @property
    def has_our_epilog(self) -> bool:
        commands = (command.split(" ") for command in self.config_values.get("epilog", ()))
        return any(len(words) > 2 and words[1] == "-i" and words[2].endswith("/epilog") for words in commands)

    def usage(self) -> Usage | None:
        """None until the job has ended, and for a job that never started."""
        fields = dict(line.partition("=")[::2] for line in self.read("usage").split("\n")[:-1])
        try:
            return Usage(
                exit_status=int(fields["exit_status"]),
                signal=int(fields["signal"]),
                start_time=epoch_seconds(int(fields["start_time"])),
                end_time=epoch_seconds(int(fields["end_time"])),
                cpu=float(fields["ru_utime"]) + float(fields["ru_stime"]),
                max_rss=int(float(fields["ru_maxrss"])) * 1024,
            )
        except (KeyError, ValueError):
            return None

    def task_step(self) -> int:
        """Return an array's step, or 0. The environment is the only file that has it."""
        found = re.search(r"(?am)^SGE_TASK_STEPSIZE=(\d{1,9})$", self.read("environment", 1 << 20))
        return int(found[1]) if found else 0

    def environment_lines(self) -> list[bytes]:
        """Cut as the shepherd cuts them, so that no variable hides in the end of a long line."""
        with open(f"{self.path}/environment", "rb") as file:
            if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
                raise OSError("the job's environment is larger than the limit of 16 MiB")
            return list(iter(lambda: file.readline(_SHEPHERD_LINE), b""))


def list_unique_names(directory: str) -> list[str]:
    """Return the files in a directory that are named by `JobSpool.unique_name`, and no stray ones."""
    try:
        with os.scandir(directory) as entries:
            return [entry.name for entry in entries if re.fullmatch(_UNIQUE_NAME, entry.name) and entry.is_file()]
    except (FileNotFoundError, NotADirectoryError):
        return []


def shepherd_in(unique_name: str) -> int:
    return int(unique_name.rpartition(".")[2])


def split_variable(line: bytes) -> tuple[str, str]:
    """The name and the still escaped value. The shepherd skips leading `=` signs."""
    name, _, value = decode(line).removesuffix("\n").lstrip("=").partition("=")
    return name, value


def variable_line(name: str, value: str) -> bytes:
    """The engines disagree on backslashes, so no value that holds one can be passed on unchanged."""
    line = encode(f"{name}={value}\n")
    if "\n" in value or "\\" in value or "\0" in value or len(line) > _SHEPHERD_LINE:
        raise ValueError(f"the value of {name} is too long, or holds a newline or a backslash")
    return line
