"""Doing the epilog's work for the jobs whose epilog did not run: telling the owner, and the site's epilog hooks."""

from __future__ import annotations

import contextlib
import logging
import os
import stat
import time
from collections.abc import Collection
from functools import partial

from sgetools.gridengine.spool import list_unique_names, shepherd_in
from sgetools.home.places import NodeState
from sgetools.node import judged
from sgetools.node.ending import tell_owner
from sgetools.node.fifos import stand_in_as_reader
from sgetools.node.job_output import tell
from sgetools.node.outcome import outcome_variables
from sgetools.node.owed_epilog import OwedEpilog, read_owed
from sgetools.node.refusal import Refusal
from sgetools.node.site_hooks import run_site_hooks
from sgetools.system.children import Errand
from sgetools.system.files import list_if_present, remove_if_present
from sgetools.system.privileges import ROOT, Account, acting_as
from sgetools.system.processes import shepherd_is_alive
from sgetools.watcher.home_copy import HomeCopy
from sgetools.watcher.jobs import TrackedJob

log = logging.getLogger("sgetools.watch")

_MOST_AT_ONCE = 16
# An epilog that has not begun this long after its job's end may be waiting for a FIFO's reader.
_OVERDUE = 3


class StandIn:
    def __init__(self, home: HomeCopy, node: NodeState, admin: Account) -> None:
        self._home, self._node, self._admin = home, node, admin
        self._errands: dict[str, Errand] = {}
        self._ended: dict[str, float] = {}
        self._last_seen: tuple[set[int], list[str]] = set(), []

    @property
    def unfinished(self) -> set[str]:
        """The jobs whose hooks may still need their devices and scratch."""
        return {*list_unique_names(self._node.owed_epilogs), *self._errands}

    def work(self, unrecorded: Collection[TrackedJob]) -> None:
        over = [name for name, errand in self._errands.items() if errand.finished() or errand.age > self._patience]
        for name in over:
            try:
                self._errands.pop(name).result()
            except OSError as error:
                log.warning("%s: cannot do the epilog's work: %s", name, error)
        busy, owed = {job.attempt.shepherd_pid for job in unrecorded}, list_if_present(self._node.owed_epilogs)
        if not self._ended and (busy, owed) == self._last_seen:  # As on most ticks.
            return
        self._last_seen = busy, owed
        names = [name for name in list_unique_names(self._node.owed_epilogs) if shepherd_in(name) not in busy]
        self._ended = {name: self._ended.get(name, time.monotonic()) for name in names}
        for name in sorted(self._ended.keys() - self._errands.keys()):
            if len(self._errands) < _MOST_AT_ONCE:
                self._look_at(name)

    @property
    def _patience(self) -> float:
        """The hooks have time limits of their own. This one is for a hung home or output file."""
        return 600 + sum(hook.timeout for hook in self._home.settings.site_hooks["epilog"].values())

    def _look_at(self, name: str) -> None:
        is_alive, path = shepherd_is_alive(shepherd_in(name)), f"{self._node.owed_epilogs}/{name}"
        waited = time.monotonic() - self._ended[name]
        if not (owed := read_owed(path)):
            remove_if_present(path)
        # The tracker may have yet to hear of a very short job.
        elif not is_alive and (waited > 1 or judged.is_marked(self._node, owed.task, owed.dispatched)):
            if owed.expects_epilog:
                os.makedirs(self._node.stranded, exist_ok=True)
                os.rename(path, f"{self._node.stranded}/{name}")
            remove_if_present(path)  # Before the work: a hook is rather skipped than run twice.
            self._errands[name] = Errand(partial(self._finish, owed), ROOT)
        elif is_alive and owed.expects_epilog and waited > _OVERDUE:
            self._errands[name] = Errand(partial(_unblock_epilog, owed), ROOT)

    def _finish(self, owed: OwedEpilog) -> None:
        home, settings = self._home.home, self._home.settings
        with acting_as(self._admin):
            ending = judged.read_ending(self._node, owed.task, owed.dispatched)
            has_hooks = settings.has_site_hooks(home, "epilog")
        if ending.record or has_hooks:
            _take_over_output(owed)
        if ending.record:
            tell_owner(home, self._admin, settings, ending.record)
        if has_hooks:
            variables = owed.variables | outcome_variables(*ending)
            try:
                with acting_as(self._admin):
                    run_site_hooks(home, self._node, settings, self._admin, "epilog", variables)
            except Refusal as refusal:  # The job has left the queue, and can be neither sent back nor held.
                tell(str(refusal))
                raise


def _unblock_epilog(owed: OwedEpilog) -> None:
    Account.named(owed.owner).become()
    stand_in_as_reader(owed.outputs, owed.shepherd)


def _take_over_output(owed: OwedEpilog) -> None:
    """Make the job's output files this process's own. They are opened as the owner, and only if they are files."""
    owner = Account.named(owed.owner)
    with contextlib.suppress(PermissionError):  # Without root, the watcher is the owner.
        os.setgroups(owner.groups)
    for stream, path in enumerate(owed.outputs, 1):
        with contextlib.suppress(OSError), acting_as(owner):
            if stat.S_ISREG(os.stat(path).st_mode):
                os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_NONBLOCK | os.O_NOCTTY), stream)
