"""What our shepherd_cmd does for a task that `qrsh -inherit` starts: give it its job's share of this host.

On the job's master host the prolog has set that up. On another host the job's first task does, from execd's own copy
of the job, and the share lasts until execd lets go of the job. All of a job's tasks on one host get the same.
"""

from __future__ import annotations

import contextlib
import os
import signal
import time

from sgetools.grants.job_notes import JobNotes, read_notes, write_notes
from sgetools.grants.requests import DEADLINE_VARIABLE, REASON_FILE_VARIABLE, SHORTAGE_VARIABLE
from sgetools.gridengine.spool import JobSpool, split_variable
from sgetools.hooks.context import HookContext
from sgetools.hooks.environment import set_variables
from sgetools.hooks.provision import provide_devices, provide_scratch
from sgetools.node import judged
from sgetools.node.devices import Devices
from sgetools.node.leases import SHARE_LOCK, Lease, dead_among, new_lease, read_leases, share_lasts, share_lease
from sgetools.node.refusal import Refusal
from sgetools.system.children import fork
from sgetools.system.locks import locked
from sgetools.system.text import printable

_LOOK_EVERY, _LAST_LOOKS = 0.5, 10


def run_task(context: HookContext) -> int:
    spool, job = context.spool, JobSpool(context.spool.job_path)
    lines = spool.environment_lines()
    if os.path.exists(f"{job.path}/config"):
        if not (notes := read_notes(job)):  # Its queue lacks our prolog.
            return 0
        holder, more = job.unique_name, _among(job.environment_lines(), DEADLINE_VARIABLE, REASON_FILE_VARIABLE)
    else:
        with locked(f"{job.path}/{SHARE_LOCK}"):
            notes = _set_up_share(context, job, lines)
        holder = share_lease(job, notes.owner).name
        more = _among(lines, DEADLINE_VARIABLE, REASON_FILE_VARIABLE)  # Only the master host knows them.
        more |= {SHORTAGE_VARIABLE: printable(notes.refusal)} if notes.refusal else {}
    if any(notes.provided.get(kind.variables[0], kind.none) != kind.none for kind in context.settings.devices):
        devices = Devices(context.node, context.settings.devices, spool.host)
        devices.let_in(new_lease(spool, notes.owner, context.shepherd), holder)
    set_variables(spool, lines, context.settings.blanks | more | notes.variables(job))
    return 0


def _among(lines: list[bytes], *names: str) -> dict[str, str]:
    return {name: value for name, value in map(split_variable, lines) if name in names}


def _set_up_share(context: HookContext, job: JobSpool, lines: list[bytes]) -> JobNotes:
    """What cannot be had is left out, and is tried again for the next task. No task can go back to the queue."""
    if (known := read_notes(job)) and not known.refusal:
        return known
    from sgetools.hooks.sources import from_packed_job

    notes = known or from_packed_job(context)
    lease, provided, refusals = share_lease(job, notes.owner), dict(notes.provided), []
    settings = context.settings
    try:
        if not all(kind.variables[0] in provided for kind in settings.devices):
            provided |= provide_devices(context, notes, lease, lines)
    except Refusal as refusal:
        refusals.append(refusal)
    try:
        if settings.scratch and settings.scratch.variable not in provided:
            provided |= provide_scratch(context, notes, lease)
    except Refusal as refusal:
        refusals.append(refusal)
    write_notes(job, notes := notes._replace(provided=provided, refusal="; ".join(map(str, refusals))))
    for suspect in filter(None, (refusal.suspect for refusal in refusals)):
        from sgetools.node.sensor_calls import ask_sensor

        ask_sensor(context.home, context.node, suspect)
    if not known and (settings.devices or settings.scratch) and not judged.watcher_is_alive(context.node, settings):
        fork(lambda: _release_at_the_end(context, lease), silent=True)
    return notes


def _release_at_the_end(context: HookContext, share: Lease) -> None:
    """No epilog runs here, and there is no watcher."""
    from sgetools.node.scratch import remove_scratch

    node, settings = context.node, context.settings
    os.setsid()
    os.chdir("/")
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    while share_lasts(node, share):
        time.sleep(_LOOK_EVERY)
    for _ in range(_LAST_LOOKS):  # The last processes may be on their way out.
        own = read_leases(node.device_leases, f"{share.task}.")
        if dead := dead_among(node, own):
            Devices(node, settings.devices, context.spool.host).reclaim(dead)
        if len(dead) == len(own):
            break
        time.sleep(_LOOK_EVERY)
    for lease in dead_among(node, read_leases(node.scratch_leases)):
        with contextlib.suppress(OSError):
            remove_scratch(settings.scratch, node, lease)
