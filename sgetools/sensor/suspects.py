"""Trying again what has failed for a job, without that job's limits."""

from __future__ import annotations

import contextlib
import math
import os
import time

from sgetools.errors import SgetoolsError
from sgetools.gridengine.hosts import fetch_capacities
from sgetools.home.installation import read_installation
from sgetools.node import gpu_uuids
from sgetools.node.devices import Devices
from sgetools.node.leases import Lease, read_lease
from sgetools.node.refusal import Refusal
from sgetools.node.scratch import COMMAND_TIMEOUT, make_scratch, remove_scratch
from sgetools.node.site_hooks import HOOK_FAILURES, run_hook
from sgetools.node.suspects import DEVICE, HOOK, SCRATCH, Suspect, read_suspects
from sgetools.sensor.patient import Patient
from sgetools.settings.hook_work import DRAIN
from sgetools.system.children import Errand
from sgetools.system.files import remove_if_present
from sgetools.system.privileges import ROOT
from sgetools.system.processes import boot_id

# A hook may fail only because its job is gone. After this long, a real job tries it.
_HOOK_IS_SUSPECT_FOR = 3600
_SMALL_SCRATCH, _QMASTER_TIMEOUT = 1 << 20, 10


def standing_fault(patient: Patient) -> tuple[str, float] | None:
    """Return the first fault that is still there, and for how long it has been. The suspects that pass are dropped."""
    if any(kind.discover == "nvidia" for kind in patient.settings.devices):
        patient.allow(gpu_uuids.TIMEOUT, "nvidia-smi")
        gpu_uuids.refresh_uuids(patient.node)
    if fault := _hung_scratch(patient):
        return fault, math.inf
    for path, (suspect, age) in read_suspects(patient.node).items():
        is_overruled = patient.resumption and time.time() - age < patient.resumption.time
        is_spent = suspect.kind == HOOK and age > _HOOK_IS_SUSPECT_FOR
        if not (is_overruled or is_spent) and (fault := _TRIALS[suspect.kind](patient, suspect)):
            return fault, age
        remove_if_present(path)
    return None


def _hung_scratch(patient: Patient) -> str:
    """A prolog that this holds up never gets to name a suspect."""
    if scratch := patient.settings.scratch:
        patient.allow(patience := patient.settings.hook_timeout, scratch.root)
        try:
            Errand(lambda: b"%d" % os.path.exists(f"{scratch.root}/{os.urandom(4).hex()}"), ROOT).result(patience)
        except TimeoutError:
            return f"the scratch root {scratch.root} does not answer"
    return ""


def _try_hook(patient: Patient, suspect: Suspect) -> str:
    step, _, name = suspect.name.partition("/")
    if not (settings := patient.settings.site_hooks[step].get(name)) or settings.on_failure != DRAIN:
        return ""
    patient.allow(settings.timeout, f"{step}.d/{name}")
    path, variables = f"{patient.home.path}/{step}.d/{name}", suspect.facts | {"SGETOOLS_RECHECK": "1"}
    try:
        run_hook(patient.home, path, settings, variables, patient.admin)
    except HOOK_FAILURES as error:
        return f"the site's {step} hook {name} {error}"
    return ""


def _try_scratch(patient: Patient, suspect: Suspect) -> str:
    """With a small size, since the job's own may be what the quota command refuses."""
    if not (settings := patient.settings.scratch):
        return ""
    patient.allow(2 * COMMAND_TIMEOUT, settings.root)
    node, facts = patient.node, suspect.facts
    lease = Lease(f"{facts['task']}.{time.time_ns() // 10**6}.{os.getpid()}", boot_id(), 0, facts["owner"], ())
    try:
        make_scratch(settings, node, lease, min(float(facts["size"]), _SMALL_SCRATCH), patient.host)
    except Refusal as refusal:
        return str(refusal).replace("its scratch", "a job's scratch", 1) if refusal.suspect else ""
    finally:
        if made := read_lease(node.scratch_leases, lease.name):
            with contextlib.suppress(OSError):
                remove_scratch(settings, node, made)
    return ""


def _try_devices(patient: Patient, suspect: Suspect) -> str:
    if not (kind := next((kind for kind in patient.settings.devices if kind.name == suspect.name), None)):
        return ""
    expected = _offered(patient, kind.name) or int(suspect.facts["count"])
    if not kind.discover:  # What no host has enough ids for is a mistake in the settings.
        expected = min(expected, max(map(len, [kind.ids, *kind.hosts.values()])))
    devices = Devices(patient.node, [kind], patient.host)
    usable = {device.id for device in devices.usable(kind.name)}
    stuck = usable & devices.left_behind(kind.name)
    if len(usable - stuck) >= expected:
        return ""
    held = f", of which processes of finished jobs hold {', '.join(sorted(stuck))}" * bool(stuck)
    return f"it should have {expected:g} {kind.name}, and has {len(usable)}{held}"


def _offered(patient: Patient, resource: str) -> float:
    """Return 0 if the host does not offer it itself, or may not ask qmaster."""
    cell, host = read_installation(patient.home).cell, patient.host

    def ask() -> bytes:
        capacities = fetch_capacities(cell, [host])
        return b"%f" % max((own.get(resource, 0) for name, own in capacities.items() if name != "global"), default=0)

    patient.allow(_QMASTER_TIMEOUT, "qmaster")
    try:
        return float(Errand(ask, patient.admin).result(_QMASTER_TIMEOUT))
    except (OSError, SgetoolsError):
        return 0


_TRIALS = {HOOK: _try_hook, SCRATCH: _try_scratch, DEVICE: _try_devices}
