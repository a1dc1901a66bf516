"""Whether the records speak against this host. One host at a time reads them, and leaves the answer for all."""

from __future__ import annotations

import contextlib
import json
import os
import time

from sgetools.gridengine.host_names import short_name
from sgetools.home.installation import read_installation
from sgetools.sensor.patient import Patient
from sgetools.system.files import read_if_present, write_atomically

_READING_TIME = 120


def fault_in_the_records(patient: Patient) -> str:
    if not patient.settings.health.drain_on_failures:
        return ""
    path, judged = patient.home.failing_hosts, 0.0
    with contextlib.suppress(OSError):
        judged = os.path.getmtime(path)
    is_overruled = patient.resumption and patient.resumption.time > judged
    if is_overruled or abs(time.time() - judged) > patient.settings.health.interval:
        from sgetools.history.failing_hosts import read_failing_hosts
        from sgetools.history.sources import Sources

        patient.allow(_READING_TIME, "accounting")
        with contextlib.suppress(OSError):
            os.utime(path)  # So that the others leave it to this host.
        failing = read_failing_hosts(Sources(read_installation(patient.home).cell, patient.home))
        with contextlib.suppress(OSError):
            write_atomically(path, json.dumps({host: each.reason for host, each in failing.items()}).encode())
        return found.reason or "" if (found := failing.get(short_name(patient.host))) else ""
    with contextlib.suppress(ValueError):
        return str(json.loads(read_if_present(path, 16 << 20)).get(short_name(patient.host), ""))
    return ""
