"""A private directory for each task, and its removal."""

from __future__ import annotations

import contextlib
import fcntl
import os
import select
import stat

from sgetools.gridengine.spool import JobSpool, shepherd_in
from sgetools.gridengine.values import format_plain
from sgetools.home.places import NodeState
from sgetools.node import judged
from sgetools.node.leases import Lease, dead_among, lease_names, lease_path, read_lease, write_lease
from sgetools.node.refusal import Refusal
from sgetools.node.suspects import SCRATCH, Suspect
from sgetools.settings.hook_work import ScratchSettings
from sgetools.system.children import Errand, fork
from sgetools.system.files import is_full, remove_if_present
from sgetools.system.privileges import ROOT, Account, acting_as
from sgetools.system.processes import pid_exists

COMMAND_TIMEOUT = 10
# Long enough for a small tree to be gone when the job is, and too short to hold its slot.
_REMOVAL_WAIT = 0.5
# The owner can stop the process that removes their files, and the next try goes on where it ended.
_LONGEST_TRY = 1800


def make_scratch(settings: ScratchSettings, node: NodeState, lease: Lease, size: float, host: str) -> str:
    """`lease` says whose it will be."""
    # Nobody can guess the name, and so plant something under it first.
    path = os.path.join(settings.root, f"{lease.task}.{os.urandom(4).hex()}")
    lease = lease._replace(held=(path, format_plain(size)))
    suspect = Suspect(SCRATCH, settings.resource, {"task": str(lease.task), "owner": lease.owner, "size": str(size)})
    try:
        account = Account.named(lease.owner)
        check_root(settings.root)
        write_lease(node.scratch_leases, lease)
        with acting_as(ROOT):
            os.mkdir(path, 0o700)
            os.chown(path, account.uid, account.gid, follow_symlinks=False)
    except (OSError, KeyError) as error:
        words = f"its scratch directory cannot be made on {host}: {error}"
        raise Refusal(words, requeue=True, suspect=suspect if isinstance(error, OSError) else None) from None
    if size and (failure := _run(settings.quota_command, lease)):
        raise Refusal(f"the command that sets its scratch quota {failure}", requeue=True, suspect=suspect)
    return path


def check_root(root: str) -> None:
    """Call it as the admin user. Raises OSError unless it has room, and directories made there stay where they are."""
    if not os.path.isdir(root):
        raise OSError(f"the scratch root {root} is missing")
    status = os.stat(root)
    is_open = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH) and not status.st_mode & stat.S_ISVTX
    if is_open or status.st_uid not in (0, os.geteuid()):
        raise OSError(f"users may rename what is in {root}, until it is root's and has had chmod +t")
    if is_full(root):
        raise OSError(f"the scratch root {root} is full")


def release_scratch(settings: ScratchSettings | None, node: NodeState, spool: JobSpool) -> None:
    """Remove the job's scratch directory, and for a host without a watcher those of dead jobs too."""
    own, is_watched = spool.unique_name, judged.watcher_silence(node) < judged.WATCHER_IS_GONE
    names = lease_names(node.scratch_leases)
    names = [name for name in names if name == own or not (is_watched or _has_shepherd(name))]
    leases = list(filter(None, (read_lease(node.scratch_leases, name) for name in names)))
    if doomed := [lease for lease in leases if lease.name == own] + dead_among(node, leases):
        done, busy = os.pipe()
        fork(lambda: _remove_in_the_background(settings, node, doomed), keep=busy, silent=True)
        os.close(busy)
        select.select([done], [], [], _REMOVAL_WAIT)


def _has_shepherd(name: str) -> bool:
    return bool(pid := shepherd_in(name)) and pid_exists(pid)


def _remove_in_the_background(settings: ScratchSettings | None, node: NodeState, leases: list[Lease]) -> None:
    os.setsid()  # The shepherd kills the hook's process group.
    for lease in leases:
        with contextlib.suppress(OSError):  # The lease stays, and the watcher says what is wrong.
            remove_scratch(settings, node, lease)


def remove_scratch(settings: ScratchSettings | None, node: NodeState, lease: Lease) -> None:
    """Remove a scratch directory and its lease. Raises OSError if something is left, and keeps the lease."""
    path = lease_path(node.scratch_leases, lease.name)
    with contextlib.suppress(FileNotFoundError, BlockingIOError), open(path, "r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # Else someone is at it already.
        job, task = lease.task
        if len(lease.held) == 2 and os.path.basename(lease.held[0]).startswith(f"{job}.{task}."):  # Else it is damaged.
            with acting_as(ROOT):
                _run(settings.release_command if settings and os.path.lexists(lease.held[0]) else (), lease)
                _remove_tree(lease.held[0], lease.owner)
        remove_if_present(path)


def _remove_tree(path: str, owner: str) -> None:
    from sgetools.node.removal import empty_tree, needs_emptying

    def empty() -> None:
        os.chmod(path, 0o700)
        empty_tree(os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW))

    if needs_emptying(path):
        try:
            Errand(empty, Account.named(owner)).result(wait=_LONGEST_TRY)
        except KeyError:
            raise OSError(f"{path} belongs to {owner}, whom this host no longer knows") from None
    with contextlib.suppress(FileNotFoundError):
        (os.rmdir if stat.S_ISDIR(os.lstat(path).st_mode) else os.unlink)(path)


def _run(command: tuple[str, ...], lease: Lease) -> str:
    """Run one of the site's scratch commands, and return how it failed, if it did."""
    if not command:
        return ""
    from sgetools.node.programs import SAFE_PATH, run_program

    (path, size), (job, task) = lease.held, lease.task
    words = list(command)
    for name, value in {"bytes": size, "owner": lease.owner, "job_id": job, "task_id": task, "path": path}.items():
        words = [word.replace(f"{{{name}}}", str(value)) for word in words]
    ended = run_program(words, {"PATH": SAFE_PATH}, ROOT, COMMAND_TIMEOUT, is_overheard=True)
    return "" if ended.status == 0 else ended.in_words(COMMAND_TIMEOUT)
