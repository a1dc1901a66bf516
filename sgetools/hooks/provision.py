"""Setting up a job's devices and scratch directory on this host, for its prolog or for its first parallel task."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from sgetools.errors import SgetoolsError
from sgetools.grants.job_notes import JobNotes
from sgetools.hooks.context import HookContext
from sgetools.system.processes import set_time_limit

if TYPE_CHECKING:
    from sgetools.node.leases import Lease

_QSTAT_TIMEOUT = 3


def provide_devices(context: HookContext, notes: JobNotes, lease: Lease, lines: list[bytes]) -> dict[str, str]:
    """Return their variables. `lease` says whose they will be, and `lines` is the job's environment."""
    spool, kinds = context.spool, context.settings.devices
    if not kinds:
        return {}
    from sgetools.node.devices import Devices

    granted = notes.granted(spool)
    by_engine: Mapping[str, list[str]] = {}
    if any(b"SGE_HGR_" in line for line in lines):
        from sgetools.hooks.engine_ids import ids_from_the_engine

        by_engine = ids_from_the_engine(context, notes, lines)
    if any(kind.discover == "nvidia" and granted.get(kind.name) for kind in kinds):
        from sgetools.node import gpu_uuids

        if not gpu_uuids.are_fresh(context.node):
            set_time_limit(context.settings.hook_timeout + gpu_uuids.TIMEOUT)
            gpu_uuids.refresh_uuids(context.node)
    devices = Devices(context.node, kinds, spool.host)
    return devices.assign(lease, granted, by_engine, lambda shares: _ended_for_qmaster(context, shares))


def _ended_for_qmaster(context: HookContext, shares: list[Lease]) -> list[Lease]:
    from sgetools.hooks.own_job import fetch_with_own, is_running

    try:
        jobs = fetch_with_own(context, _QSTAT_TIMEOUT, (share.task.job_id for share in shares))
    except SgetoolsError:
        return []
    if not is_running(jobs, context.spool.task):
        return []  # An answer that lacks even this task may lack the others too.
    return [share for share in shares if not is_running(jobs, share.task)]


def provide_scratch(context: HookContext, notes: JobNotes, lease: Lease) -> dict[str, str]:
    if not (settings := context.settings.scratch):
        return {}
    size = notes.granted(context.spool).get(settings.resource, 0)
    if not (size or settings.every_job):
        return {settings.variable: ""}  # `qsub -V` from another job would pass that job's on.
    from sgetools.node.scratch import COMMAND_TIMEOUT, make_scratch

    set_time_limit(context.settings.hook_timeout + COMMAND_TIMEOUT)
    return {settings.variable: make_scratch(settings, context.node, lease, size, context.spool.host)}
