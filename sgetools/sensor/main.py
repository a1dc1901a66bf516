"""What the `sensor` script starts: `main()`, with the home, execd's spool directory and the host's name in `sys.argv`.

It tells the script two kinds of line:
- `allow SECONDS WORDS` before each step. If the next line takes longer, the script ends this process and gives WORDS.
- `found PAUSE PERMILLE FINDING` at the end: when to check again, the share of hosts that may be out, and `ok`,
  `warn WHY` or `sick WHY`.
"""

from __future__ import annotations

import os
import sys

from sgetools.gridengine.health import OK, SICK, WARN
from sgetools.gridengine.spool_clock import measure_the_clock
from sgetools.sensor.checks import run_checks
from sgetools.sensor.from_records import fault_in_the_records
from sgetools.sensor.patient import Patient
from sgetools.sensor.suspects import standing_fault
from sgetools.system.privileges import Account, acting_as
from sgetools.system.text import encode, printable

_SHORTEST_PAUSE, _MOST_WORDS = 2, 400


def main() -> None:
    home, execd_spool, host = sys.argv[2:]
    script = os.dup(1)

    def say(line: str) -> None:
        os.write(script, encode(printable(line)[:_MOST_WORDS]) + b"\n")

    null = os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, 1)  # What the site's programs print goes nowhere.
    os.dup2(null, 2)
    os.umask(0o022)
    try:
        with acting_as(Account.owning(execd_spool)):
            patient = Patient(home, execd_spool, host, lambda seconds, words: say(f"allow {seconds:.0f} {words}"))
            measure_the_clock(execd_spool)
            finding, pause = examine(patient)
        say(f"found {pause:.0f} {round(1000 * patient.settings.health.max_share)} {finding}")
    except Exception as error:
        say(str(error) or type(error).__name__)


def examine(patient: Patient) -> tuple[str, float]:
    """Return the finding, and the seconds until the next look. A new fault is often mended at once."""
    interval = patient.settings.health.interval
    if found := standing_fault(patient):
        return f"{SICK} {found[0]}", min(interval, max(_SHORTEST_PAUSE, found[1] / 4))
    fault, doubt = run_checks(patient)
    if fault := fault or fault_in_the_records(patient):
        return f"{SICK} {fault}", interval
    return f"{WARN} {doubt}" if doubt else OK, interval
