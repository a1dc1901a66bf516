"""Everything that is known about one attempt of a job, as plain values."""

from __future__ import annotations

from typing import NamedTuple

from sgetools.diagnosis.kernel_log import Match
from sgetools.diagnosis.output import Finding
from sgetools.diagnosis.record import Record
from sgetools.diagnosis.script import Script
from sgetools.gridengine.execd_log import ExecdEvent
from sgetools.gridengine.spool import Usage
from sgetools.gridengine.task_key import TaskKey
from sgetools.home.places import attempt_name


class Limit(NamedTuple):
    """A limit that was in force, such as `h_vmem`."""

    value: float
    """As requested or configured: per slot, where the limit is."""
    source: str = ""
    """`request`, `default` (of the complex) or `queue`; empty if the job's requests are unknown."""
    slots: int = 1
    """What the shepherd multiplied it by before giving it to the kernel."""

    @property
    def total(self) -> float:
        return self.value * self.slots


class AttemptSetup(NamedTuple):
    """How execd set up one run of one task. Text is empty and numbers are 0 where they are unknown."""

    job_id: int
    task_number: int
    dispatched: int
    """Epoch milliseconds."""
    host: str
    pe_task: str = ""
    is_array: bool = False
    job_name: str = ""
    owner: str = ""
    queue: str = ""
    slots: int = 0
    spans_hosts: bool = False
    submission_time: float = 0
    limits: dict[str, Limit] = {}
    reservation: int = 0
    notify: float = 0
    """Seconds between the warning and the kill, under `qsub -notify`."""
    stderr_path: str = ""
    stderr_name: str = ""
    """The file's name, if `stderr_path` turns out to be a directory."""
    stderr_offset: int = 0
    stdout_path: str = ""
    """Empty under `-j y`, where the error output has all."""
    stdout_name: str = ""
    stdout_offset: int = 0
    shepherd_pid: int = 0
    job_pid: int = 0
    group: int = 0
    cgroup: str = ""
    """The systemd scope that the engine put the job in."""

    @property
    def task(self) -> TaskKey:
        return TaskKey(self.job_id, self.task_number)

    @property
    def name(self) -> str:
        return attempt_name(self.task, self.dispatched, self.host, self.pe_task)


class Peaks(NamedTuple):
    """The most that the watcher saw the job's processes use together."""

    vmem: int = 0
    rss: int = 0
    cpu: float = 0
    largest_process: str = ""
    pids: tuple[int, ...] = ()
    series: tuple[tuple[int, int, int], ...] = ()
    """Seconds since dispatch, virtual memory and resident memory, thinned out as the job grows older."""


class OutputEvidence(NamedTuple):
    """What was concluded from the job's output files."""

    finding: Finding = Finding()
    path: str = ""
    """The file that the finding is in. Its position is a byte offset there."""
    is_fortran_silent: bool = False
    """Whether a gfortran program crashed without the report that its runtime gives of any other crash."""
    disk_is_full: bool = False


class Evidence(NamedTuple):
    """What the rules have to go on."""

    attempt: AttemptSetup
    now: float
    usage: Usage | None = None
    failed: int = 0
    """The shepherd's `failed` code."""
    complaint: str = ""
    """The shepherd's words on why the job did not start."""
    refusal: str = ""
    """The prolog's words on why it did not let the job start."""
    kill_requested: bool = False
    is_migrating: bool = False
    """Whether the shepherd stopped a checkpointing job so that it can go on elsewhere."""
    shepherd_lost: bool = False
    spool_is_full: bool = False
    events: tuple[ExecdEvent, ...] = ()
    """execd's lines on this job since the attempt began."""
    has_log: bool = True
    killed_by_engine: bool = False
    """Whether accounting says that the engine killed it at some limit."""
    peaks: Peaks = Peaks()
    output: OutputEvidence = OutputEvidence()
    script: Script | None = None
    progress: float = 0
    """The percentage that the job last reported."""
    cores: int = 1
    """Of its host."""
    ended_at: float = 0
    """When the shepherd wrote `usage`, to a fraction of a second."""
    oom_kill: Match = Match()
    """The kernel's line on killing one of the job's processes."""
    stack_fault: Match = Match()
    """The kernel's line on a segmentation fault at the stack pointer of one of them."""
    task_step: int = 0
    """The step of an array's `-t`, which accounting does not keep."""
    failed_task: Record | None = None
    """The record of a parallel task of this attempt that died."""

    @property
    def finding(self) -> Finding:
        return self.output.finding

    def died_of(self, number: int) -> bool:
        """Return whether the job died of a signal, or a child did by its exit status 128+n or by its output."""
        usage = self.usage
        return usage is not None and number in (usage.signal, usage.exit_status - 128, self.finding.signal)
