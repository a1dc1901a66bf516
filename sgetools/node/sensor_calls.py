"""A hook's requests to this host's load sensor."""

from __future__ import annotations

from sgetools.errors import SgetoolsError
from sgetools.home.installation import read_installation
from sgetools.home.places import Home, NodeState
from sgetools.node.programs import run_program
from sgetools.node.suspects import Suspect, note_suspect
from sgetools.system.privileges import ROOT
from sgetools.system.processes import set_time_limit

_LONGEST_HOLD = 1300


def ask_sensor(home: Home, node: NodeState, suspect: Suspect) -> None:
    """Have a suspect tried, without waiting for that."""
    note_suspect(node, suspect)
    _call_sensor(home, node, "ask")


def hold_for_sensor(home: Home, node: NodeState, suspect: Suspect | None) -> bool:
    """Return whether the host is at fault. If it is, this lasts until the scheduler knows."""
    if suspect:
        note_suspect(node, suspect)
    return _call_sensor(home, node, "hold")


def _call_sensor(home: Home, node: NodeState, word: str) -> bool:
    try:
        sensor = f"{read_installation(home).scripts}/sensor"
    except SgetoolsError:
        return False
    time_left = set_time_limit(0)
    status = run_program([sensor, word, node.execd_spool], {}, ROOT, _LONGEST_HOLD, is_silent=True).status
    set_time_limit(time_left)
    return status == 0
