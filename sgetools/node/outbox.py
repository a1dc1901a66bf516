"""The outbox: files wait on their host until the record store takes them, so that a full or hung store loses none."""

from __future__ import annotations

import contextlib
import os

from sgetools.home.places import NodeState
from sgetools.records.store import RecordStore
from sgetools.system.children import Errand
from sgetools.system.files import list_if_present, read_tail, remove_if_present, write_atomically
from sgetools.system.privileges import Account

_MAX_BYTES = 16 << 20
_STORE_WAIT = 2


def post(node: NodeState, store: RecordStore, name: str, data: bytes) -> None:
    """Put a file into the outbox or, if the host's own disk is full, straight into the store. The first stands."""
    try:
        os.makedirs(node.outbox, exist_ok=True)
        write_atomically(f"{node.outbox}/{name}", data, replace=False)
    except OSError:
        admin = Account.owning(node.execd_spool)
        with contextlib.suppress(OSError):  # Accounting has to do, then.
            Errand(lambda: store.write(store.path_of(name), data, replace=False), admin).result(_STORE_WAIT)


def deliver(node: NodeState, store: RecordStore, first: str = "", most: int | None = None) -> None:
    """Move waiting files to the store. Run it as an Errand: the store may hang.

    `first` goes first, then the newest, so that one that the store never takes holds back no other.
    """
    failures = []
    for name in sorted(waiting(node), key=lambda name: (name != first, -int(name.split("-")[2])))[:most]:
        try:
            store.write(store.path_of(name), read_tail(f"{node.outbox}/{name}", _MAX_BYTES), replace=False)
            remove_if_present(f"{node.outbox}/{name}")
        except FileNotFoundError:  # Someone else delivered it, or pruned its directory.
            continue
        except OSError as error:
            failures.append(error)
    if failures:
        raise failures[0]


def waiting(node: NodeState) -> list[str]:
    """Return the names of the files in the outbox, without stray ones."""
    return [name for name in list_if_present(node.outbox) if _is_an_attempts(name)]


def _is_an_attempts(name: str) -> bool:
    *numbers, _ = name.split("-", 3)
    return len(numbers) == 3 and all(number.isascii() and number.isdigit() for number in numbers)
