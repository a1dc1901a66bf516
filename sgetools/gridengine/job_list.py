"""The jobs in the queue, from `qstat -xml`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

from sgetools.gridengine.cell import Cell
from sgetools.gridengine.ranges import parse_ranges
from sgetools.gridengine.xml import moment, number, parse_xml

HOLDS = {"user": "hu", "operator": "ho", "system": "hs"}
"""With the state that `qstat -s` lists each by."""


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
        requests = (tuple(each.items()) for each in (self.requests, *self.scoped_requests.values()))
        return self.owner, self.project, self.queues, self.master_queues, self.requested_pe, self.slot_range, *requests

    @property
    def state(self) -> str:
        if "E" in self.code:
            return "error"
        if "q" in self.code or "w" in self.code:
            return "held" if "h" in self.code else "pending"
        return "suspended" if set("sST") & set(self.code) else "running"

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

    @property
    def task_count(self) -> int:
        return sum(map(len, self.tasks)) or 1


def fetch_jobs(cell: Cell, owners: Sequence[str], timeout: float) -> list[ListedJob]:
    """One request, however many jobs there are. No owners means everyone."""
    options = ("-r", "-ext", "-pri", "-urg", "-u", ",".join(owners) or "*")
    return parse_job_list(cell.run("qstat", "-xml", *options, timeout=timeout))


def fetch_in_state(cell: Cell, state: str, owners: Sequence[str], timeout: float) -> list[ListedJob]:
    """As `qstat -s` names states. `z` is the few jobs that qmaster still remembers after they have left the queue."""
    return parse_job_list(cell.run("qstat", "-xml", "-r", "-s", state, "-u", ",".join(owners) or "*", timeout=timeout))


def fetch_allocations(cell: Cell, owner: str, timeout: float) -> list[ListedJob]:
    """A line for each queue instance of each running task, with the slots that it has there."""
    return parse_job_list(cell.run("qstat", "-xml", "-f", "-ne", "-s", "rs", "-u", owner, timeout=timeout))


def parse_job_list(text: str) -> list[ListedJob]:
    root = parse_xml(text)
    # With -f the jobs are listed under their queue instances.
    queues = {job: queue.findtext("name", "") for queue in root.iter("Queue-List") for job in queue.iter("job_list")}
    return [_listed(job, queues.get(job, "")) for job in root.iter("job_list")]


def _listed(job: Element, listed_under: str) -> ListedJob:
    text = {child.tag: child.text or "" for child in job}
    queue, _, host = (text.get("queue_name") or listed_under).partition("@")
    master_queues = _texts(job, "master_hard_req_queue")
    return ListedJob(
        job_id=int(number(text.get("JB_job_number"))),
        name=text.get("full_job_name") or text.get("JB_name", ""),
        owner=text.get("JB_owner", ""),
        project=text.get("JB_project", ""),
        code=text.get("state", ""),
        queue=queue,
        host=host,
        slots=int(number(text.get("slots"))),
        tasks=parse_ranges(text["tasks"]) if text.get("tasks") else [],
        submission_time=moment(text.get("JB_submission_time")),
        start_time=moment(text.get("JAT_start_time")),
        cpu=number(text.get("cpu_usage")),
        priority=number(text.get("JAT_prio")),
        urgency=number(text.get("JB_nurg")),
        posix_priority=number(text.get("JB_nppri")),
        tickets=number(text.get("JAT_ntix")),
        requests=_requests(job, "hard_request"),
        waits_for=[child.text or "" for child in job if child.tag in ("predecessor_jobs", "ad_predecessor_jobs")],
        scoped_requests={scope: _requests(job, f"{scope}_hard_request") for scope in ("master", "slave")},
        pe=next((granted.get("name", "") for granted in job.iterfind("granted_pe")), ""),
        # Beside -masterq, Open Cluster Scheduler shows -q as the slaves'.
        queues=_texts(job, "hard_req_queue") or _texts(job, "slave_hard_req_queue") * bool(master_queues),
        master_queues=master_queues,
        requested_pe=next((each.get("name", "") for each in job.iterfind("requested_pe")), ""),
        slot_range=text.get("requested_pe", ""),
    )


def _requests(job: Element, tag: str) -> dict[str, str]:
    return {request.get("name", ""): request.text or "" for request in job.findall(tag)}


def _texts(job: Element, tag: str) -> tuple[str, ...]:
    return tuple(each.text or "" for each in job.findall(tag))
