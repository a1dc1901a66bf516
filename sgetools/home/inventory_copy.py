"""`state/inventory.json`: a copy of the cell's configuration, which the JSV keeps while its settings need one."""

from __future__ import annotations

import json
import os

from sgetools.gridengine.inventory import Inventory
from sgetools.home.places import Home
from sgetools.system.files import read_if_present, write_atomically
from sgetools.system.typed_json import restored

_MAX_BYTES = 256 << 20


def time_of_inventory(home: Home) -> float:
    """Return when the copy was made, or 0."""
    try:
        return os.path.getmtime(home.inventory)
    except OSError:
        return 0


def read_inventory(home: Home) -> Inventory | None:
    try:
        return restored(Inventory, json.loads(read_if_present(home.inventory, _MAX_BYTES)))
    except (OSError, ValueError, TypeError, AttributeError):
        return None


def write_inventory(home: Home, inventory: Inventory) -> None:
    write_atomically(home.inventory, json.dumps(inventory._asdict()).encode())
