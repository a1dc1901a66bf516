"""How a record gets from its host to the store, and how the epilog and the watcher agree on it.

Both may judge the same attempt. The first record in the spool directory stands, and so does the first in the store.
A record waits in the host's outbox until the store takes it, so that a full or hung store loses none.
"""

from __future__ import annotations

import contextlib
import os
import re

from sgetools.diagnosis.record import MAX_BYTES, Record, dump_record, parse_record
from sgetools.diagnosis.store import RecordStore
from sgetools.files import list_if_present, read_if_present, read_tail, remove_if_present, write_atomically
from sgetools.gridengine.spool import JobSpool
from sgetools.home import NodeState

SPOOL_COPY = "abort_reason"
_ATTEMPT_NAME = re.compile(r"\d+-\d+-\d+-", re.ASCII)


def read_spool_copy(spool: JobSpool) -> Record | None:
    data = read_if_present(f"{spool.path}/{SPOOL_COPY}", MAX_BYTES)
    return parse_record(data) if data else None


def settle(spool: JobSpool, record: Record) -> Record:
    """Offer a record as the spool copy, and return the one that stands."""
    with contextlib.suppress(OSError):  # The disk is full, or execd has removed the directory.
        write_atomically(f"{spool.path}/{SPOOL_COPY}", dump_record(record), replace=False)
    return read_spool_copy(spool) or record


def post(node: NodeState, attempt_name: str, record: Record) -> None:
    os.makedirs(node.outbox, exist_ok=True)
    write_atomically(f"{node.outbox}/{attempt_name}", dump_record(record), replace=False)


def deliver(node: NodeState, store: RecordStore, first: str = "", most: int | None = None) -> None:
    """Move waiting records to the store. Run it as an Errand: the store may hang.

    `first` goes first, then the newest, so that one that the store never takes holds back no other.
    """
    failures = []
    for name in sorted(waiting(node), key=lambda name: (name != first, -int(name.split("-")[2])))[:most]:
        try:
            store.write(store.path_of(name), read_tail(f"{node.outbox}/{name}", MAX_BYTES), replace=False)
            remove_if_present(f"{node.outbox}/{name}")
        except FileNotFoundError:  # Someone else delivered it, or pruned its directory.
            continue
        except OSError as error:
            failures.append(error)
    if failures:
        raise failures[0]


def waiting(node: NodeState) -> list[str]:
    """Return the names of the records in the outbox, without stray files."""
    return list(filter(_ATTEMPT_NAME.match, list_if_present(node.outbox)))
