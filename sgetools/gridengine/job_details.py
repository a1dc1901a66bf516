"""One job in full, from `qstat -j -xml`."""

from __future__ import annotations

from typing import NamedTuple
from xml.etree.ElementTree import Element

from sgetools.gridengine.cell import Cell
from sgetools.gridengine.xml import items, moment, number, parse_xml

SCOPES = ("global", "master", "slave")
_ARRAY_BIT = 0x80
_INTERNAL = "__SGE_PREFIX__"


class TaskDetails(NamedTuple):
    start_time: float = 0
    usage: dict[str, float] = {}
    """As execd last reported it: `cpu`, `vmem`, `maxvmem` and others."""
    binding: str = ""
    """The topology with the bound cores in lower case."""
    errors: tuple[str, ...] = ()


class JobDetails(NamedTuple):
    job_id: int
    name: str
    owner: str
    project: str
    submission_time: float
    not_before: float
    reservation: int
    hard: dict[str, dict[str, str]]
    """By scope, then by name. Only Open Cluster Scheduler has scopes other than `global`."""
    pe: str
    task_range: range | None
    """None for a job that is no array."""
    tasks: dict[int, TaskDetails]
    """Those that have been dispatched, by task number. A plain job's is 1."""
    scheduler_says: list[str]
    context: dict[str, str]
    command: str
    arguments: list[str]
    environment: dict[str, str]
    cwd: str
    stdout_path: str
    stderr_path: str
    merges_stderr: bool


def fetch_job_details(cell: Cell, job_id: int, timeout: float) -> JobDetails | None:
    return parse_job_details(cell.run("qstat", "-xml", "-j", str(job_id), timeout=timeout))


def parse_job_details(text: str) -> JobDetails | None:
    """None if qstat does not know the job."""
    root = parse_xml(text)
    job = next((element for element in root.iter() if element.find("JB_job_number") is not None), None)
    if job is None:
        return None
    environment = _variables(job.find("JB_env_list"))
    return JobDetails(
        job_id=int(number(job.findtext("JB_job_number"))),
        name=job.findtext("JB_job_name", ""),
        owner=job.findtext("JB_owner", ""),
        project=job.findtext("JB_project", ""),
        submission_time=moment(job.findtext("JB_submission_time")),
        not_before=moment(job.findtext("JB_execution_time")),
        reservation=int(number(job.findtext("JB_ar"))),
        hard=_hard_requests(job),
        pe=" ".join([job.findtext("JB_pe", ""), *map(_slot_range, _ranges(job.find("JB_pe_range")))]).strip(),
        task_range=next(iter(_ranges(job.find("JB_ja_structure"))), None) if _is_array(job) else None,
        tasks={
            int(number(task.findtext("JAT_task_number"))): _task(task) for task in job.iterfind(".//JAT_task_number/..")
        },
        scheduler_says=list(dict.fromkeys(leaf.text or "" for leaf in root.iter("MES_message"))),
        context=_variables(job.find("JB_context")),
        command=job.findtext("JB_script_file", ""),
        arguments=[item["ST_name"] for item in items(job.find("JB_job_args"), "ST_name")],
        environment={name.replace(_INTERNAL, "SGE_"): value for name, value in environment.items()},
        cwd=job.findtext("JB_cwd", ""),
        stdout_path=job.findtext("JB_stdout_path_list//PN_path", ""),
        stderr_path=job.findtext("JB_stderr_path_list//PN_path", ""),
        merges_stderr=job.findtext("JB_merge_stderr") == "true",
    )


def _is_array(job: Element) -> bool:
    return job.findtext("JB_is_array") == "true" or bool(int(number(job.findtext("JB_type"))) & _ARRAY_BIT)


def _hard_requests(job: Element) -> dict[str, dict[str, str]]:
    lists = {"global": job.find("JB_hard_resource_list")}
    for request_set in job.iterfind("JB_request_set_list/*"):
        scope = SCOPES[int(number(request_set.findtext("JRS_scope"))) % len(SCOPES)]
        lists[scope] = request_set.find("JRS_hard_resource_list")
    return {
        scope: {item["CE_name"]: item["CE_stringval"] for item in items(entries, "CE_name", "CE_stringval")}
        for scope, entries in lists.items()
    }


def _variables(parent: Element | None) -> dict[str, str]:
    return {item["VA_variable"]: item["VA_value"] for item in items(parent, "VA_variable", "VA_value")}


def _ranges(parent: Element | None) -> list[range]:
    bounds = ([int(number(text)) for text in item.values()] for item in items(parent, "RN_min", "RN_max", "RN_step"))
    return [range(first, last + 1, max(step, 1)) for first, last, step in bounds]


def _slot_range(slots: range) -> str:
    return str(slots.start) if slots.start + 1 == slots.stop else f"{slots.start}-{slots.stop - 1}"


def _task(task: Element) -> TaskDetails:
    usage: dict[str, float] = {}
    binding = ""
    # The usage of a tightly integrated job's other tasks is listed beside its own.
    for usage_list in (*task.iterfind("JAT_scaled_usage_list"), *task.iter("PET_scaled_usage")):
        for item in items(usage_list, "UA_name", "UA_value"):
            name, _, topology = item["UA_name"].replace("=", "!").partition("!")
            usage[name] = usage.get(name, 0) + number(item["UA_value"])
            binding = binding or topology
    errors = tuple(leaf.text or "" for leaf in task.iter("QIM_message"))
    return TaskDetails(moment(task.findtext("JAT_start_time")), usage, binding, errors)
