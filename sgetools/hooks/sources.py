"""Where a hook learns a job's requests other than from the JSV's signature."""

from __future__ import annotations

import contextlib
import math
import os
import time
from collections.abc import Collection

from sgetools.errors import SgetoolsError
from sgetools.grants.job_notes import JobNotes
from sgetools.grants.requests import Request, Requests, SlaveRules, resolve_requests
from sgetools.gridengine.attributes import parse_attributes
from sgetools.gridengine.cell import Cell
from sgetools.gridengine.complexes import Complex, Complexes
from sgetools.gridengine.packed_job import Fields, read_packed_job, shares_of
from sgetools.gridengine.schedule import Debit, latest_debits
from sgetools.gridengine.spool import JobSpool
from sgetools.gridengine.submitted_job import submitted_job
from sgetools.gridengine.values import format_exact_bytes, format_plain
from sgetools.home.complex_cache import current_complexes, read_cached
from sgetools.home.installation import read_installation
from sgetools.hooks.context import HookContext
from sgetools.node.attempt_setup import owner_of
from sgetools.system.files import read_tail, write_atomically
from sgetools.system.text import decode, encode

_CACHE_SECONDS = 60
_SCHEDULE_WAIT, _SETTLE = 2, 0.02
# Older lines may be those of an earlier attempt, from before a qalter.
_FRESH = 10


def without_a_signature(context: HookContext) -> JobNotes:
    """Return the requests on a job's master host, from the source that the settings name or else from qstat."""
    source = context.settings.source
    if source == "jsv" and (job := read_packed_job(context.spool)):
        return _notes_of(context, job)
    return (source == "schedule" and _from_schedule(context)) or _from_qstat(context)


def _from_qstat(context: HookContext) -> JobNotes:
    from sgetools.hooks.own_job import fetch_with_own

    cell = read_installation(context.home).cell
    job_id = context.spool.job_id
    job = fetch_with_own(context, context.settings.hook_timeout / 2).get(job_id)
    if job is None:
        raise SgetoolsError(f"qstat does not know job {job_id}")
    complexes = _complexes_with(context, cell, [name for requests in job.hard.values() for name in requests])
    return JobNotes(job.owner, resolve_requests(job.hard, complexes, job.reservation), source="qstat")


def _from_schedule(context: HookContext) -> JobNotes | None:
    """None if the file does not have the job. It holds consumables only."""
    spool, cell = context.spool, read_installation(context.home).cell
    debits, owner = _await_debits(f"{cell.common}/schedule", spool), owner_of(spool)
    if not (debits and owner):
        return None
    complexes = _complexes_with(context, cell, [debit.resource for debit in debits])
    requests: dict[str, Request] = {}
    for debit in debits:
        entry = complexes.get(debit.resource)
        if entry and (amount := _as_requested(debit, entry, spool)) is not None:
            text = format_exact_bytes(amount) if entry.type == "MEMORY" else format_plain(amount)
            requests.setdefault(entry.name, Request(entry.name, entry.consumable, "global", text))
    return JobNotes(owner, Requests(tuple(requests.values())), source="schedule")


def from_packed_job(context: HookContext) -> JobNotes:
    """For a host that is not the job's master, where nothing else has the job's slots."""
    spool = context.spool
    if not (job := read_packed_job(spool)):
        raise SgetoolsError("execd's copy of the job cannot be read")
    shares = shares_of(job)
    if not (slots := sum(share.slots for share in shares if share.host.lower() == spool.host.lower())):
        raise SgetoolsError(f"the job has no slots on {spool.host}")
    return _notes_of(context, job, math.inf)._replace(slave_slots=slots)


def _notes_of(context: HookContext, job: Fields, max_age: float = _CACHE_SECONDS) -> JobNotes:
    """The JSV keeps the copy of the complexes fresh. Where it has not, an old one does if qmaster cannot be asked."""
    hard, (complexes, age) = submitted_job(job).requests, read_cached(context.home)
    has_all = age < math.inf and all(complexes.get(name) for requests in hard.values() for name in requests)
    if not has_all or age > max_age:
        with contextlib.suppress(*[SgetoolsError] * has_all):
            complexes = current_complexes(context.home, read_installation(context.home).cell, 0)[0]
    return JobNotes(job["JB_owner"], resolve_requests(hard, complexes, job["JB_ar"]), source="execd")


def slave_rules(context: HookContext) -> SlaveRules:
    """Return the rules of the job's parallel environment, which no file on the host states."""
    if not (name := context.spool.config("pe")) or "/" in name:
        raise SgetoolsError("a line of its arguments hides its parallel environment")
    path = f"{context.home.parallel_environments}/{name}"
    if not os.path.exists(path) or abs(time.time() - os.path.getmtime(path)) > _CACHE_SECONDS:
        text = read_installation(context.home).cell.run("qconf", "-sp", name, timeout=context.settings.hook_timeout / 2)
        os.makedirs(context.home.parallel_environments, exist_ok=True)
        write_atomically(path, encode(text))
    return SlaveRules.of(parse_attributes(decode(read_tail(path, 1 << 20))))


def _await_debits(path: str, spool: JobSpool) -> list[Debit]:
    """The scheduler writes line by line, and the job can get here first: so until two looks agree."""
    deadline, before = time.monotonic() + _SCHEDULE_WAIT, None
    while time.monotonic() < deadline:
        try:
            debits = latest_debits(path, spool.job_id, spool.task_number)
        except OSError:
            break
        if debits == before and any(debit.level == "Q" for debit in debits):
            return debits
        before = debits if debits and debits[0].start > spool.dispatched / 1000 - _FRESH else None
        time.sleep(_SETTLE)
    return []


def _as_requested(debit: Debit, entry: Complex, spool: JobSpool) -> float | None:
    """The request that leads to this debit. None for a debit on another host."""
    shares = {
        "G": spool.allocations,
        "H": [share for share in spool.allocations if share.host == debit.where == spool.host],
        "Q": [share for share in spool.allocations if share.queue == debit.where and share.host == spool.host],
    }.get(debit.level)
    if not shares:
        return None
    units = {"YES": sum(share.slots for share in shares), "HOST": len({share.host for share in shares})}
    return debit.amount / units.get(entry.consumable, 1)


def _complexes_with(context: HookContext, cell: Cell, names: Collection[str]) -> Complexes:
    complexes, age = current_complexes(context.home, cell, _CACHE_SECONDS)
    return current_complexes(context.home, cell, 0)[0] if age and not all(map(complexes.get, names)) else complexes
