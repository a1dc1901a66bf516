"""Records wait on their host until the store takes them, so that a full or hung store loses none."""

from __future__ import annotations

import contextlib
import os

from sgetools.diagnosis.record import MAX_BYTES, Record, dump_record
from sgetools.diagnosis.store import RecordStore
from sgetools.files import list_if_present, read_tail, remove_if_present, write_atomically
from sgetools.gridengine.spool import JobSpool
from sgetools.home import NodeState

SPOOL_COPY = "abort_reason"


def write_spool_copy(spool: JobSpool, record: Record) -> None:
    write_atomically(f"{spool.path}/{SPOOL_COPY}", dump_record(record))


def post(node: NodeState, attempt_name: str, record: Record) -> None:
    os.makedirs(node.outbox, exist_ok=True)
    write_atomically(f"{node.outbox}/{attempt_name}", dump_record(record))


def deliver(node: NodeState, store: RecordStore, first: str = "", most: int | None = None) -> None:
    """Move waiting records to the store, `first` before the others. Run it as an Errand: the store may hang."""
    for name in sorted(list_if_present(node.outbox), key=lambda name: name != first)[:most]:
        with contextlib.suppress(FileNotFoundError):  # Someone else delivered it, or pruned its directory.
            store.write(store.path_of(name), read_tail(f"{node.outbox}/{name}", MAX_BYTES))
            remove_if_present(f"{node.outbox}/{name}")
