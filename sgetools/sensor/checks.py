"""The site's programs in `health.d/`."""

from __future__ import annotations

import contextlib

from sgetools.node.hook_files import hooks_to_try, obstacle
from sgetools.node.programs import run_program
from sgetools.node.site_hooks import environment_for
from sgetools.records.host_health import write_resumption
from sgetools.sensor.patient import Patient
from sgetools.system.files import list_if_present
from sgetools.system.privileges import ROOT


def run_checks(patient: Patient) -> tuple[str, str]:
    """Return the first fault and the first doubt. A check that an admin has overruled gives a doubt until it passes."""
    home, timeout, resumption = patient.home, patient.settings.health.timeout, patient.resumption
    failed, doubts = {}, []
    for name, path, settings in hooks_to_try(home.checks, list_if_present(home.checks), {}):
        patient.allow(timeout, f"health.d/{name}")
        if trouble := obstacle(path, settings, patient.admin.uid):  # It would be the same on every host.
            doubts.append(f"health.d/{name} {trouble}")
            continue
        environment = environment_for(home, ROOT) | {"HOSTNAME": patient.host}
        if (ended := run_program([path], environment, ROOT, timeout, is_overheard=True)).status != 0:
            failed[name] = f"health.d/{name} {ended.in_words(timeout)}"
    overruled = [name for name in failed if resumption and resumption.overrules(name)]
    if resumption and overruled != resumption.checks:
        with contextlib.suppress(OSError):
            write_resumption(home, patient.host, resumption._replace(checks=overruled))
    faults = (words for name, words in failed.items() if name not in overruled)
    doubts += [f"an admin has put it back in service, although {failed[name]}" for name in overruled]
    return next(faults, ""), next(iter(doubts), "")
