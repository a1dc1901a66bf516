"""One job in full, from `qstat -j -xml`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

from sgetools.gridengine.cell import Cell
from sgetools.gridengine.submitted_job import (
    ARRAY_BIT,
    BINARY_BIT,
    INTERNAL_PREFIX,
    SCOPES,
    SubmittedJob,
    submitted_job,
)
from sgetools.gridengine.xml import fields_of, items, moment, number, parse_xml

_FINISHED_BIT = 0x10000


class TaskDetails(NamedTuple):
    start_time: float = 0
    usage: dict[str, float] = {}
    """As execd last reported it: `cpu`, `vmem`, `maxvmem` and others."""
    binding: str = ""
    """The topology with the bound cores in lower case."""
    errors: tuple[str, ...] = ()
    resource_ids: dict[tuple[str, str], list[str]] = {}
    """The ids of each RSMAP, by its name and host."""
    is_finished: bool = False
    """qstat -j shows such a task until the scheduler's next run."""


class JobDetails(NamedTuple):
    job_id: int
    name: str
    owner: str
    project: str = ""
    submission_time: float = 0
    not_before: float = 0
    reservation: int = 0
    hard: dict[str, dict[str, str]] = {}
    """By scope, then by name. Only Open Cluster Scheduler has scopes other than `global`."""
    pe: str = ""
    task_range: range | None = None
    """None for a job that is no array."""
    tasks: dict[int, TaskDetails] = {}
    """Those that have been dispatched, by task number. A plain job's is 1."""
    scheduler_says: list[str] = []
    context: dict[str, str] = {}
    command: str = ""
    arguments: list[str] = []
    environment: dict[str, str] = {}
    cwd: str = ""
    stdout_path: str = ""
    stderr_path: str = ""
    is_binary: bool = False
    merges_stderr: bool = False
    has_successors: bool = False
    concurrency: int = 0
    """`-tc`"""
    group: str = ""
    other_groups: tuple[str, ...] = ()
    """Open Cluster Scheduler can be set to count these too."""


def fetch_many_details(cell: Cell, job_ids: Sequence[int], timeout: float) -> dict[int, JobDetails]:
    return parse_job_details(cell.run("qstat", "-xml", "-j", ",".join(map(str, job_ids)), timeout=timeout))


def fetch_submitted_job(cell: Cell, job_id: int) -> SubmittedJob | None:
    return parse_submitted_job(cell.run("qstat", "-xml", "-j", str(job_id)))


def parse_submitted_job(text: str) -> SubmittedJob | None:
    """Return the job without its script, or None if qstat does not know it or describes it in another way."""
    if (job := parse_xml(text).find(".//JB_job_number/..")) is None:
        return None
    times = {tag: int(moment(job.findtext(tag))) for tag in ("JB_submission_time", "JB_deadline")}
    try:
        return submitted_job(fields_of(job) | times)
    except (LookupError, ValueError, TypeError, AttributeError, RecursionError):
        return None


def parse_job_details(text: str) -> dict[int, JobDetails]:
    """By job number. A job that qstat does not know is absent."""
    root = parse_xml(text)
    said: dict[int, dict[str, None]] = {}
    for message in root.iterfind(".//MES_message/.."):
        for job in message.iterfind("MES_job_number_list//ULNG_value"):
            said.setdefault(int(number(job.text)), {})[message.findtext("MES_message", "")] = None
    jobs = (_job(job, said) for job in root.iterfind(".//JB_job_number/.."))
    return {job.job_id: job for job in jobs}


def _job(job: Element, said: dict[int, dict[str, None]]) -> JobDetails:
    job_id = int(number(job.findtext("JB_job_number")))
    environment = _variables(job.find("JB_env_list"))
    return JobDetails(
        job_id=job_id,
        name=job.findtext("JB_job_name", ""),
        owner=job.findtext("JB_owner", ""),
        project=job.findtext("JB_project", ""),
        submission_time=moment(job.findtext("JB_submission_time")),
        not_before=moment(job.findtext("JB_execution_time")),
        reservation=int(number(job.findtext("JB_ar"))),
        hard=_hard_requests(job),
        pe=" ".join([job.findtext("JB_pe", ""), *map(_slot_range, _ranges(job.find("JB_pe_range")))]).strip(),
        task_range=next(iter(_ranges(job.find("JB_ja_structure"))), None)
        if _has_bit(job, ARRAY_BIT, "JB_is_array")
        else None,
        tasks={
            int(number(task.findtext("JAT_task_number"))): _task(task) for task in job.iterfind(".//JAT_task_number/..")
        },
        scheduler_says=list(said.get(job_id, ())),
        context=_variables(job.find("JB_context")),
        command=job.findtext("JB_script_file", ""),
        arguments=[item["ST_name"] for item in items(job.find("JB_job_args"), "ST_name")],
        environment={name.replace(INTERNAL_PREFIX, "SGE_"): value for name, value in environment.items()},
        cwd=job.findtext("JB_cwd", ""),
        stdout_path=job.findtext("JB_stdout_path_list//PN_path", ""),
        stderr_path=job.findtext("JB_stderr_path_list//PN_path", ""),
        is_binary=_has_bit(job, BINARY_BIT, "JB_is_binary"),
        has_successors=any(job.find(f"JB_{kind}_successor_list/*") is not None for kind in ("jid", "ja_ad")),
        concurrency=int(number(job.findtext("JB_ja_task_concurrency"))),
        group=job.findtext("JB_group", ""),
        other_groups=tuple(item["ST_name"] for item in items(job.find("JB_grp_list"), "ST_name")),
        merges_stderr=job.findtext("JB_merge_stderr") == "true",
    )


def _has_bit(job: Element, bit: int, univas_tag: str) -> bool:
    return job.findtext(univas_tag) == "true" or bool(int(number(job.findtext("JB_type"))) & bit)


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
    ids = {
        (grant.findtext("GRU_name", ""), grant.findtext("GRU_host", "")): [
            leaf.text or "" for leaf in grant.iter("RESL_value")
        ]
        for grant in task.iterfind(".//GRU_resource_map_list/..")
    }
    is_finished = bool(int(number(task.findtext("JAT_status"))) & _FINISHED_BIT)
    return TaskDetails(moment(task.findtext("JAT_start_time")), usage, binding, errors, ids, is_finished)
