"""Reading from a job's spool directory how execd set the attempt up."""

from __future__ import annotations

import math
import pwd

from sgetools.diagnosis.evidence import AttemptSetup, Limit
from sgetools.grants.job_notes import JobNotes
from sgetools.gridengine.limits import LIMITS, PER_SLOT_LIMITS
from sgetools.gridengine.spool import JobSpool
from sgetools.gridengine.values import epoch_seconds


def read_attempt(spool: JobSpool, notes: JobNotes | None) -> AttemptSetup:
    """Return how execd set the attempt up. Raises OSError if the directory has no `config`."""
    return AttemptSetup(
        job_id=spool.job_id,
        task_number=spool.task_number,
        dispatched=spool.dispatched,
        host=spool.host,
        pe_task=spool.pe_task,
        is_array=spool.is_array,
        job_name=spool.config("job_name"),
        owner=(notes and notes.owner) or owner_of(spool),
        queue=spool.allocations[0].queue.partition("@")[0]
        if spool.allocations
        else spool.config("queue").replace("/", ""),
        slots=sum(entry.slots for entry in spool.allocations),
        spans_hosts=spool.spans_hosts,
        submission_time=epoch_seconds(spool.config_number("submission_time")),
        limits=_limits(spool, notes),
        reservation=notes.requests.reservation if notes else 0,
        notify=spool.config_number("notify"),
        stderr_path=spool.output_path("err"),
        stderr_name=spool.output_name("err"),
        stderr_offset=notes.stderr_offset if notes else 0,
        stdout_path="" if spool.merges_output else spool.output_path("out"),
        stdout_name=spool.output_name("out"),
        stdout_offset=notes.stdout_offset if notes else 0,
        shepherd_pid=spool.number("pid"),
        job_pid=spool.number("job_pid"),
        group=spool.number("addgrpid"),
        cgroup=spool.config("systemd_scope"),
    )


def owner_of(spool: JobSpool) -> str:
    """Return the job's owner as `config` has it.

    Empty if a user's text has made `config` ambiguous, or names someone that this host does not know.
    """
    try:
        return pwd.getpwnam(spool.config("job_owner")).pw_name
    except (KeyError, ValueError):
        return ""


def _limits(spool: JobSpool, notes: JobNotes | None) -> dict[str, Limit]:
    requests = notes.requests.by_name() if notes else {}
    # `config` has every limit but the run times.
    values = {name: request.amount for name, request in requests.items() if name in LIMITS} | spool.limits()
    limits = {}
    for name, value in values.items():
        request = requests.get(name)
        # Under master_forks_slaves, Open Cluster Scheduler writes the sum for all slots, to three decimals.
        if request and value != request.amount and math.isclose(value, request.amount * spool.host_slots, rel_tol=1e-3):
            value = request.amount
        if request and request.amount == value:
            source = "default" if request.origin == "default" else "request"
        else:
            source = "queue" if notes and notes.source in ("jsv", "execd", "qstat") else ""
        per_slot = name in PER_SLOT_LIMITS and spool.config(f"{name}_is_consumable_job") != "1"
        if 0 < value * spool.host_slots < 2**63:
            limits[name] = Limit(value, source, spool.host_slots if per_slot else 1)
    return limits
