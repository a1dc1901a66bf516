"""Under `state/` in the home: what each host's load sensor last found, and when an admin put a host back."""

from __future__ import annotations

import json
import os
import time
from typing import NamedTuple

from sgetools.gridengine.health import Health, parse_health
from sgetools.gridengine.host_names import short_name
from sgetools.home.places import Home
from sgetools.system.files import read_if_present, write_atomically
from sgetools.system.text import decode

# Checks take time, and a look may be missed.
_GRACE = 180


class Resumption(NamedTuple):
    time: float
    checks: list[str] | None = None
    """Those in `health.d/` that have failed ever since. None until the sensor has run them."""

    def overrules(self, check: str) -> bool:
        return self.checks is None or check in self.checks


def read_sensor(home: Home, host: str, interval: float) -> Health | None:
    """Return None if the host's sensor has not been heard lately."""
    path = f"{home.sensors}/{short_name(host)}"
    try:
        is_fresh = time.time() - os.path.getmtime(path) < 3 * interval + _GRACE
    except OSError:
        return None
    return parse_health(decode(read_if_present(path, 1 << 13)).partition("\n")[0]) if is_fresh else None


def read_execd_spool(home: Home, host: str) -> str:
    """Return the spool directory that a host's sensor runs in, if it ever has. It is its file's second line."""
    return decode(read_if_present(f"{home.sensors}/{short_name(host)}", 1 << 13)).partition("\n")[2].strip()


def read_resumption(home: Home, host: str) -> Resumption | None:
    try:
        return Resumption(*json.loads(read_if_present(f"{home.resumed}/{short_name(host)}", 1 << 20)))
    except (ValueError, TypeError):
        return None


def write_resumption(home: Home, host: str, resumption: Resumption) -> None:
    os.makedirs(home.resumed, exist_ok=True)
    write_atomically(f"{home.resumed}/{short_name(host)}", json.dumps(resumption).encode())
