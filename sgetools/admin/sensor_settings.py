"""What the load sensor needs in the cell: a resource, a threshold in each queue, and its place in `load_sensor`."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Collection

from sgetools.gridengine import qconf
from sgetools.gridengine.attributes import is_none, join_overrides, split_overrides
from sgetools.gridengine.cell import Cell, CommandFailed
from sgetools.gridengine.health import DEFINITION, HEALTH, IN_A_QUEUE
from sgetools.gridengine.inventory import words_in

# Son of Grid Engine forgets a load value three reports after the last that had it.
_REPORTS_TO_FORGET = 5


def with_our_entry(attribute: str, value: str) -> str:
    """Return one of a queue's IN_A_QUEUE attributes, with our entry in the default and in each override."""
    lists = split_overrides(without_our_entry(value)).items()
    return join_overrides({where: _joined(own, IN_A_QUEUE[attribute]) for where, own in lists})


def without_our_entry(value: str) -> str:
    ours = rf"^{HEALTH}=[^,\s]*[,\s]*|[,\s]+{HEALTH}=[^,\s]*"
    return join_overrides({where: re.sub(ours, "", own) or "NONE" for where, own in split_overrides(value).items()})


def entries(value: str) -> dict[str, set[str]]:
    """Return a list attribute in a form that compares alike however qmaster orders and separates it."""
    return {where: set(words_in(own)) for where, own in split_overrides(value).items()}


def with_only(sensor: str, value: str, ours: Collection[str]) -> str:
    """Return a `load_sensor` setting that has this one of our scripts, or with "" none of them."""
    present = words_in(value)
    if [each for each in present if each in ours] == [sensor] * bool(sensor):
        return value
    return ",".join([each for each in present if each not in ours] + [sensor] * bool(sensor)) or "none"


def _joined(entries: str, entry: str) -> str:
    return entry if is_none(entries) else f"{entries},{entry}"


def defined_resource(cell: Cell) -> str:
    """Return DEFINITION, or nothing if the cell lacks the resource."""
    return DEFINITION if any(map(_is_ours, cell.run("qconf", "-sc").splitlines())) else ""


def define_resource(cell: Cell, definition: str, announce_wait: Callable[[float, str], object]) -> None:
    """Add the resource, or with an empty definition remove it, once no host reports it."""
    deadline = None
    while True:
        others = [line for line in cell.run("qconf", "-sc").splitlines() if not _is_ours(line)]
        try:
            return qconf.load(cell, "-Mc", "complexes", "".join(f"{line}\n" for line in [*others, definition] if line))
        except CommandFailed as error:
            if "referenced in host" not in str(error) or (deadline and time.monotonic() > deadline):
                raise
        if not deadline:
            seconds = _REPORTS_TO_FORGET * qconf.seconds_to_reach_every_execd(cell)
            announce_wait(seconds, f"qmaster to forget the hosts' {HEALTH}")
            deadline = time.monotonic() + seconds
        time.sleep(1)


def _is_ours(line: str) -> bool:
    return line.split()[:1] == [HEALTH]
