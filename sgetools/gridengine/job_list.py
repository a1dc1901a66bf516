"""The jobs in the queue, from `qstat -xml`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from sgetools.gridengine import qconf
from sgetools.gridengine.cell import Cell
from sgetools.gridengine.ranges import parse_ranges
from sgetools.gridengine.xml import moment, number, parse_xml, text_in

HOLDS = {"user": "hu", "operator": "ho", "system": "hs"}
"""With the state that `qstat -s` lists each by."""
_FIELD = re.compile(
    r"<(JB_(?:job_number|name|owner|project|submission_time|nurg|nppri)|JAT_(?:prio|start_time|ntix)"
    r"|state|slots|tasks|queue_name|full_job_name|cpu_usage)>([^<]+)"
)


class ListedJob(NamedTuple):
    """One line of qstat: a running task, or all of a job's waiting tasks that share a state."""

    job_id: int
    name: str
    owner: str
    project: str
    code: str
    """qstat's own letters: `r`, `hqw`, `Eqw`."""
    queue: str
    host: str
    slots: int
    tasks: list[range]
    """Empty for a job that is no array."""
    submission_time: float
    start_time: float
    cpu: float
    priority: float
    urgency: float
    """This and the next two are the normalised factors of `priority`."""
    posix_priority: float
    tickets: float
    requests: dict[str, str]
    waits_for: list[str]
    scoped_requests: dict[str, dict[str, str]] = {}
    """`master` and `slave`, on Open Cluster Scheduler."""
    pe: str = ""
    """The one that it was granted."""
    holds: tuple[str, ...] = ()
    """Which of HOLDS it is under, where that was asked. qstat shows all of them as `h`."""
    queues: tuple[str, ...] = ()
    """This and what follows is what it asks for."""
    master_queues: tuple[str, ...] = ()
    requested_pe: str = ""
    slot_range: str = ""

    @property
    def kind(self) -> object:
        """What is the same for jobs that can run in the same places."""
        asked = *self.requests.items(), any(self.scoped_requests.values()) and repr(self.scoped_requests)
        return self.owner, self.project, self.queues, self.master_queues, self.requested_pe, self.slot_range, asked

    @property
    def state(self) -> str:
        return _state_of(self.code)

    @property
    def has_started(self) -> bool:
        return self.state in ("running", "suspended")

    def task_numbers(self) -> Iterator[int]:
        """A plain job's is 1."""
        for tasks in self.tasks or [range(1, 2)]:
            yield from tasks

    def narrowed_to(self, numbers: Iterable[int]) -> ListedJob | None:
        """Return the line with only these of its tasks, or None if it has none of them."""
        own = [number for number in numbers if any(number in tasks for tasks in self.tasks or [range(1, 2)])]
        return self._replace(tasks=[range(n, n + 1) for n in own if self.tasks]) if own else None

    def without(self, numbers: Iterable[int]) -> ListedJob | None:
        """Return the line without these tasks, or None if that leaves none."""
        left, ordered = [], sorted(numbers)
        for tasks in self.tasks or [range(1, 2)]:
            start = tasks.start
            for task in filter(tasks.__contains__, ordered):
                left.append(range(start, task, tasks.step))
                start = task + tasks.step
            left.append(range(start, tasks.stop, tasks.step))
        return self._replace(tasks=list(filter(None, left)) if self.tasks else []) if any(left) else None

    @property
    def task_count(self) -> int:
        return sum(map(len, self.tasks)) or 1


@lru_cache(maxsize=64)
def _state_of(code: str) -> str:
    if "E" in code:
        return "error"
    if "q" in code or "w" in code:
        return "held" if "h" in code else "pending"
    return "suspended" if set("sST") & set(code) else "running"


def fetch_jobs(cell: Cell, owners: Sequence[str], timeout: float) -> list[ListedJob]:
    """One request, however many jobs there are. No owners means everyone."""
    options = ("-r", "-ext", "-pri", "-urg", "-u", ",".join(owners) or "*")
    return parse_job_list(cell.run("qstat", "-xml", *options, timeout=timeout))


def fetch_requests(cell: Cell, timeout: float) -> list[ListedJob]:
    """Everyone's jobs without their use and priority factors, which cost qstat half as much again."""
    for_projects = ["-ext"] * bool(qconf.names(cell, "-sprjl"))
    return parse_job_list(cell.run("qstat", "-xml", "-r", *for_projects, "-u", "*", timeout=timeout))


def fetch_in_state(cell: Cell, state: str, owners: Sequence[str], timeout: float) -> list[ListedJob]:
    """As `qstat -s` names states. `z` is the few jobs that qmaster still remembers after they have left the queue."""
    return parse_job_list(cell.run("qstat", "-xml", "-r", "-s", state, "-u", ",".join(owners) or "*", timeout=timeout))


def fetch_allocations(cell: Cell, owner: str, timeout: float) -> list[ListedJob]:
    """A line for each queue instance of each running task, with the slots that it has there."""
    return parse_job_list(cell.run("qstat", "-xml", "-f", "-ne", "-s", "rs", "-u", owner, timeout=timeout))


def parse_job_list(text: str) -> list[ListedJob]:
    """A whole tree of 10,000 jobs takes longer to build than qstat takes to print it, so the jobs are read apart."""
    opening, *pieces = text.split("<job_list ")
    jobs = [piece.partition("</job_list>") for piece in pieces]
    root = parse_xml("<job_list/>".join([opening, *(after for _, _, after in jobs)]))
    # With -f the jobs are listed under their queue instances.
    queues = {job: queue.findtext("name", "") for queue in root.iter("Queue-List") for job in queue.iter("job_list")}
    return [_listed(own, queues.get(job, "")) for job, (own, _, _) in zip(root.iter("job_list"), jobs)]


def _listed(job: str, listed_under: str) -> ListedJob:
    own, _, requested = job.partition("</full_job_name>")
    text = dict(_FIELD.findall(own)).get
    queue, _, host = (text("queue_name") or listed_under).partition("@")
    return ListedJob(
        int(job_id) if (job_id := text("JB_job_number", "")[:18]).isdecimal() else 0,
        text_in(text("full_job_name") or text("JB_name", "")),
        text_in(text("JB_owner", "")),
        text_in(text("JB_project", "")),
        text("state", ""),
        queue,
        host,
        int(number(text("slots"))),
        parse_ranges(tasks) if (tasks := text("tasks")) else [],
        moment(text("JB_submission_time")),
        moment(text("JAT_start_time")),
        number(text("cpu_usage")),
        number(text("JAT_prio")),
        number(text("JB_nurg")),
        number(text("JB_nppri")),
        number(text("JAT_ntix")),
        *_requested(requested),
    )


@lru_cache(maxsize=1024)
def _requested(text: str) -> tuple[Any, ...]:
    """Return the fields from `requests` on. Jobs that ask for the same share them."""
    job = parse_xml(f"<job>{text}</job>")
    master_queues = _texts(job, "master_hard_req_queue")
    return (
        _requests(job, "hard_request"),
        [child.text or "" for child in job if child.tag in ("predecessor_jobs", "ad_predecessor_jobs")],
        {scope: _requests(job, f"{scope}_hard_request") for scope in ("master", "slave")},
        next((granted.get("name", "") for granted in job.iterfind("granted_pe")), ""),
        (),
        # Beside -masterq, Open Cluster Scheduler shows -q as the slaves'.
        _texts(job, "hard_req_queue") or _texts(job, "slave_hard_req_queue") * bool(master_queues),
        master_queues,
        next((each.get("name", "") for each in job.iterfind("requested_pe")), ""),
        job.findtext("requested_pe", ""),
    )


def _requests(job: Element, tag: str) -> dict[str, str]:
    return {request.get("name", ""): request.text or "" for request in job.findall(tag)}


def _texts(job: Element, tag: str) -> tuple[str, ...]:
    return tuple(each.text or "" for each in job.findall(tag))
