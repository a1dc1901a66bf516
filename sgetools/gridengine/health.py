"""The resource by which a host's load sensor closes its queues, and the states that the sensor gives a host."""

from __future__ import annotations

import re
from datetime import datetime
from typing import NamedTuple

from sgetools.system.text import printable

HEALTH = "sgetools_health"
DEFINITION = f"{HEALTH} {HEALTH} RESTRING == NO NO NONE 0"
IN_A_QUEUE = {"complex_values": f"{HEALTH}=ok", "load_thresholds": f"{HEALTH}=out*"}
"""Without a value of its own, a queue would be in alarm wherever the sensor has yet to report."""

OK, OUT, SICK, WARN = "ok", "out", "sick", "warn"


class Health(NamedTuple):
    state: str = OK
    """SICK is for a host that would be OUT, if not too many others were."""
    since: float | None = None
    reason: str | None = None


def parse_health(line: str) -> Health:
    """Return the state in `ok` or `WORD since TIME: WHY`."""
    if not (match := re.fullmatch(r"(out|sick|warn) since (\S+)Z: ?(.*)", line.strip(), re.DOTALL)):
        return Health()
    try:
        since = int(datetime.fromisoformat(f"{match[2]}+00:00").timestamp())
    except ValueError:
        since = None
    return Health(match[1], since, printable(match[3]))


def health_in_alarm(message: str) -> Health:
    """Return the state in one of the reasons that `qstat -explain a` gives."""
    match = re.search(rf"\b{HEALTH}=(.*) load-threshold=out\*", message)
    return parse_health(match[1] if match else "")
