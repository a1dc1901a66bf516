"""Where submissions and runs wait on their host until the record store takes them. Only the admin user can look in.

A submission has the name that it will have there. A run has that of its file, then `+TASK-DISPATCH`, then `+last` if
its job has thereby succeeded, so that the submission can go.
"""

from __future__ import annotations

import errno
import os
import re
import time

from sgetools.gridengine.spool import JobSpool
from sgetools.home.places import NodeState
from sgetools.records.private import PrivateFile, runs_name, submission_name
from sgetools.records.store import RecordStore
from sgetools.system.files import list_if_present, read_tail, remove_if_present, write_atomically
from sgetools.system.privileges import Account, acting_as

_LAST = "+last"
_MAX_BYTES = 256 << 20
# Every job adds to the outbox, so a store that stays away must not fill the host's disk.
_GIVE_UP_AFTER = 3 * 86400


def post_submission(node: NodeState, spool: JobSpool, uid: int, data: bytes) -> None:
    _post(node, submission_name(spool.job_id, uid), data)


def post_run(node: NodeState, spool: JobSpool, uid: int, line: bytes, *, ends_the_job: bool) -> None:
    name = f"{runs_name(spool.job_id, uid, spool.host)}+{spool.task_number}-{spool.dispatched}"
    _post(node, name + _LAST * ends_the_job, line)
    if ends_the_job:
        remove_if_present(f"{node.private_outbox}/{submission_name(spool.job_id, uid)}")


def _post(node: NodeState, name: str, data: bytes) -> None:
    os.makedirs(node.private_outbox, 0o700, exist_ok=True)
    write_atomically(f"{node.private_outbox}/{name}", data, mode=0o600)


def waiting(node: NodeState) -> list[str]:
    return [name for name in list_if_present(node.private_outbox) if re.match(r"(?a)\d+-\d+(-.+\+|$)", name)]


def deliver(node: NodeState, store: RecordStore, most: int) -> None:
    """Move the files of the newest jobs to the store. Run it as an Errand of root's: the store may hang."""
    failures = []
    with acting_as(Account.owning(node.execd_spool)):
        _drop_old(node)
        for name in sorted(waiting(node), key=lambda name: (-int(name.partition("-")[0]), name))[:most]:
            try:
                _deliver_one(f"{node.private_outbox}/{name}", store)
            except FileNotFoundError:  # Someone else delivered it, or pruned its directory.
                continue
            except OSError as error:
                failures.append(error)
    if failures:
        raise failures[0]


def _deliver_one(path: str, store: RecordStore) -> None:
    name, is_a_run, _ = os.path.basename(path).partition("+")
    file, data = PrivateFile(store, name), read_tail(path, _MAX_BYTES)
    try:
        (file.append if is_a_run else file.replace)(data)
    except OSError as error:
        # One user's full quota, or a file that they have closed, must not hold up the others' deliveries.
        if not (error.errno == errno.EDQUOT or (isinstance(error, PermissionError) and file.exists())):
            raise
    if path.endswith(_LAST):
        PrivateFile(store, "-".join(name.split("-")[:2])).remove()
    remove_if_present(path)


def _drop_old(node: NodeState) -> None:
    for path in (f"{node.private_outbox}/{name}" for name in waiting(node)):
        try:
            if time.time() - os.path.getmtime(path) > _GIVE_UP_AFTER:
                os.unlink(path)
        except FileNotFoundError:
            continue
