"""`hosts/<host>.json` in the record store: what a watcher last saw, and by its age whether the watcher lives."""

from __future__ import annotations

import json
import time
from typing import Any

from sgetools.gridengine.host_names import short_name
from sgetools.records.store import RecordStore
from sgetools.system.files import list_if_present, read_if_present

FORMAT = 1
_MAX_BYTES = 64 << 20
_GRACE = 15

Snapshot = dict[str, Any]


def snapshot_path(store: RecordStore, host: str) -> str:
    """Return the path of a host's snapshot, which has the short form of qmaster's name for the host."""
    return f"{store.hosts}/{short_name(host)}.json"


def read_snapshots(store: RecordStore) -> list[Snapshot]:
    names = (name.removesuffix(".json") for name in sorted(list_if_present(store.hosts)) if name.endswith(".json"))
    return list(filter(None, (read_snapshot(store, name) for name in names)))


def read_snapshot(store: RecordStore, host: str) -> Snapshot | None:
    try:
        snapshot: Snapshot = json.loads(read_if_present(snapshot_path(store, host), _MAX_BYTES))
        snapshot["age"] = max(0, round(time.time() - snapshot["time"], 1))
        snapshot["is_fresh"] = snapshot["age"] <= 3 * snapshot["interval"] + _GRACE
    except (ValueError, KeyError, TypeError):
        return None
    return snapshot
