"""The job that a rule sees and changes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from functools import lru_cache
from typing import Generic, NamedTuple, TypeVar

from sgetools.gridengine.complexes import Complexes
from sgetools.jsv.mappings import Parameters, Resources, Variables
from sgetools.jsv.parameters import across_the_wire, parse_date
from sgetools.jsv.protocol import Answer, Submission
from sgetools.jsv.surroundings import NO_CELL, Surroundings
from sgetools.placement.queue_map import QueueMap
from sgetools.placement.request import Request

T = TypeVar("T")
_NO_COMPLEXES, _NO_QUEUES = Complexes(()), QueueMap(None, ())


class ParallelRequest(NamedTuple):
    """`-pe name min-max`. An open end is 9999999."""

    name: str
    min: int
    max: int


class Changes(NamedTuple):
    parameters: dict[str, str | None]
    environment: dict[str, str | None]
    log: list[tuple[str, str]]


class _Field(Generic[T]):
    """A typed attribute over one parameter."""

    def __init__(self, name: str, read: Callable[[str], T], write: Callable[[T], str | None]) -> None:
        self._name, self._read, self._write = name, read, write

    def __get__(self, job: Job, _: object = None) -> T:
        return self._read(job.parameters.text(self._name))

    def __set__(self, job: Job, value: T) -> None:
        job.parameters.assign(self._name, self._write(value))


@lru_cache(maxsize=256)
def _integer(text: str) -> int:
    """0 for what is absent, or is a user's imitation of the protocol."""
    return int(text) if text.isascii() and text.removeprefix("-").isdigit() and len(text) < 12 else 0


def _joined(words: Iterable[str]) -> str:
    return words if isinstance(words, str) else ",".join(map(str, words))


def _text(name: str) -> _Field[str]:
    return _Field(name, str, lambda value: value)


def _number(name: str) -> _Field[int]:
    return _Field(name, _integer, lambda value: str(value))


def _flag(name: str, default: str = "n") -> _Field[bool]:
    return _Field(name, lambda text: (text or default) == "y", lambda value: "y" if value else "n")


def _words(name: str) -> _Field[tuple[str, ...]]:
    return _Field(name, lambda text: tuple(filter(None, text.split(","))), _joined)


def _date(name: str) -> _Field[datetime | None]:
    return _Field(name, parse_date, lambda value: value.strftime("%Y%m%d%H%M.%S") if value else None)


class Job:
    """Text is empty, and a list is (), where the user gave none. Assigning that removes the option."""

    __slots__ = (
        "submission", "complexes", "parameters", "env", "hard", "soft", "master_hard", "slave_hard", "log",
        "surroundings", "queue_map", "barred",
    )  # fmt: skip

    name, project, account, cwd = _text("N"), _text("P"), _text("A"), _text("cwd")
    stdin, stdout, stderr, shell_path = _text("i"), _text("o"), _text("e"), _text("S")
    checkpoint, mail_events, validation = _text("ckpt"), _text("m"), _text("w")
    priority, job_share, task_concurrency, reservation = _number("p"), _number("js"), _number("tc"), _number("ar")
    reserve, rerun, notify, binary, merge_stderr = _flag("R"), _flag("r"), _flag("notify"), _flag("b"), _flag("j")
    uses_shell = _flag("shell", "y")
    held = _Field("h", lambda text: text == "u", lambda value: "u" if value else None)
    queues, soft_queues = _words("q_hard"), _words("q_soft")
    master_queues, slave_queues = _words("masterq"), _words("slave_q_hard")
    waits_for, tasks_wait_for, mail_to, context = _words("hold_jid"), _words("hold_jid_ad"), _words("M"), _words("ac")
    start_time, deadline = _date("a"), _date("dl")

    def __init__(
        self, submission: Submission, complexes: Complexes = _NO_COMPLEXES, surroundings: Surroundings = NO_CELL
    ) -> None:
        self.submission, self.complexes = submission, complexes
        # These three serve the rules of sgetools.toml, and are not public.
        self.surroundings, self.queue_map, self.barred = surroundings, _NO_QUEUES, 0
        self.parameters = Parameters(submission.parameters)
        self.env = Variables(submission.environment)
        self.hard, self.soft, self.master_hard, self.slave_hard = (
            Resources(self.parameters, name, complexes)
            for name in ("l_hard", "l_soft", "master_l_hard", "slave_l_hard")
        )
        self.log: list[tuple[str, str]] = []

    @property
    def user(self) -> str:
        return self.parameters.text("USER")

    @property
    def group(self) -> str:
        """The primary one."""
        return self.parameters.text("GROUP")

    @property
    def job_id(self) -> int:
        """0 in a client JSV."""
        return _integer(self.parameters.text("JOB_ID"))

    @property
    def command(self) -> str:
        name = self.parameters.text("CMDNAME")
        return "" if name == "NONE" else name

    @property
    def arguments(self) -> tuple[str, ...]:
        count = min(_integer(self.parameters.text("CMDARGS")), len(self.parameters))
        return tuple(self.parameters.text(f"CMDARG{at}") for at in range(count))

    @property
    def pe(self) -> ParallelRequest | None:
        name = self.parameters.text("pe_name")
        low, high = (max(1, _integer(self.parameters.text(key))) for key in ("pe_min", "pe_max"))
        return ParallelRequest(name, low, max(low, high)) if name else None

    @pe.setter
    def pe(self, request: ParallelRequest | None) -> None:
        self.parameters.assign("pe_name", request.name if request else None)
        if request:
            self.parameters.update(pe_min=str(request.min), pe_max=str(request.max))

    @property
    def slots(self) -> int:
        """The fewest that the job would run with."""
        text = self.parameters.text
        return max(1, _integer(text("pe_min"))) if text("pe_name") else 1

    @property
    def max_slots(self) -> int:
        text = self.parameters.text
        return max(self.slots, _integer(text("pe_max"))) if text("pe_name") else 1

    @property
    def tasks(self) -> range | None:
        """None for a job that is no array, and for `-t 1`, which a JSV cannot tell from one."""
        first, last, step = (max(1, _integer(self.parameters.text(key))) for key in ("t_min", "t_max", "t_step"))
        return range(first, last + 1, step) if "t_max" in self.parameters else None

    @property
    def is_interactive(self) -> bool:
        """qrsh, qlogin or qsh. qmaster is not told the client's name, but their jobs carry a port to call back."""
        client = self.parameters.get("CLIENT", "qmaster")
        if client != "qmaster":
            return client in ("qrsh", "qlogin", "qsh")
        # `qsub -V` from within an interactive job passes the port on, along with that job's own variables.
        return not self.command or ("QRSH_PORT" in self.env and "SGE_JOB_SPOOL_DIR" not in self.env)

    @property
    def is_bound(self) -> bool:
        strategy = self.parameters.get("binding_strategy", "no_job_binding")
        return strategy != "no_job_binding" or _integer(self.parameters.text("bamount")) > 0

    def bind(self, cores: int) -> None:
        """As `-binding linear:CORES`, or its equal in Open Cluster Scheduler 9.1."""
        if "bamount" in self.parameters:
            self.parameters.update(bamount=str(cores), btype="host", bunit="C", binstance="set")
        else:
            self.parameters.update(binding_strategy="linear_automatic", binding_type="set", binding_amount=str(cores))

    def warn(self, text: str) -> None:
        """To qmaster's log, or from a client JSV to the user's terminal."""
        self.log.append(("WARNING", text))


def hard_lists(job: Job) -> tuple[Resources, ...]:
    """The job's own, and those of its scopes if it has any."""
    is_scoped = job.parameters.text("master_l_hard") or job.parameters.text("slave_l_hard")
    return (job.hard, job.master_hard, job.slave_hard) if is_scoped else (job.hard,)


def hard_requests(job: Job) -> dict[str, dict[str, str]]:
    """By scope, as they were typed."""
    return {"global": job.hard.texts(), "master": job.master_hard.texts(), "slave": job.slave_hard.texts()}


def debited(job: Job, name: str) -> list[float]:
    """Return the job's hard requests for a resource in any scope, or else the default that it will be debited."""
    numbers = [number for part in hard_lists(job) if (number := part.number(name)) is not None]
    return numbers or ([default] if (default := job.complexes.debited_default(name)) else [])


def bound_cores(job: Job) -> int:
    """Return how many cores the job's binding asks for, or 0."""
    names = ("bamount", "binding_amount", "binding_exp_n")
    return max(1, *(_integer(job.parameters.text(name)) for name in names)) if job.is_bound else 0


def request_of(job: Job) -> Request:
    request = Request(job.user, (job.group,), job.project, may_be_immediate=True).with_scopes(hard_requests(job))
    request = request._replace(queues=job.queues, master_queues=job.master_queues)
    return request._replace(pe=pe.name, slots=(range(pe.min, pe.max + 1),)) if (pe := job.pe) else request


def changes_of(job: Job) -> Changes:
    return Changes(dict(job.parameters.changes), dict(job.env.changes), list(job.log))


def apply_changes(job: Job, changes: Changes) -> Job:
    for name, value in changes.parameters.items():
        job.parameters.assign(name, value)
    job.env.changes.update(changes.environment)
    job.log[:] = changes.log
    return job


def copy_of(job: Job) -> Job:
    copy = apply_changes(Job(job.submission, job.complexes, job.surroundings), changes_of(job))
    copy.queue_map, copy.barred = job.queue_map, job.barred
    return copy


def acceptance(
    job: Job, parameters: Mapping[str, str | None] = {}, environment: Mapping[str, str | None] = {}
) -> Answer:
    """The job's changes, with these on top."""
    changed = {name: across_the_wire(name, value) for name, value in {**job.parameters.changes, **parameters}.items()}
    return Answer(parameters=changed, environment={**job.env.changes, **environment}, log=tuple(job.log))
