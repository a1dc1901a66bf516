"""`sgetools watch`: the main loop."""

from __future__ import annotations

import fcntl
import logging
import os
import time
from functools import partial

from sgetools.diagnosis import judged, outbox
from sgetools.diagnosis.retention import prune_if_due
from sgetools.diagnosis.store import RecordStore
from sgetools.errors import SgetoolsError
from sgetools.files import list_if_present
from sgetools.home import Home, NodeState
from sgetools.privileges import Account, acting_as
from sgetools.snapshots import snapshot_path
from sgetools.watcher.courier import Courier
from sgetools.watcher.device_report import describe_devices
from sgetools.watcher.home_copy import HomeCopy
from sgetools.watcher.inotify import Notifier
from sgetools.watcher.janitor import Janitor
from sgetools.watcher.sampler import Sampler
from sgetools.watcher.snapshot import make_snapshot
from sgetools.watcher.tracker import Tracker

log = logging.getLogger("sgetools.watch")

_TICK = 1.0
# On a full host, samples are taken less often rather than take more of a core than this.
_SAMPLING_SHARE = 0.006
_CHORES_EVERY = 600


def watch(home: Home, execd_spool: str) -> None:
    os.umask(0o022)
    node, admin = NodeState(execd_spool), Account.owning(execd_spool)
    with acting_as(admin):
        os.makedirs(node.judged, exist_ok=True)
        _take_lock(node)
        watcher = Watcher(home, node, admin)
        try:
            watcher.run()
        finally:
            watcher.tracker.save()


def _take_lock(node: NodeState) -> None:
    """Held until the process ends. Users may not even read the file, or one of them could hold it."""
    try:
        fcntl.lockf(os.open(node.watcher_lock, os.O_RDWR | os.O_CREAT, 0o600), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError) as error:
        is_taken = isinstance(error, BlockingIOError)
        cause = "another watcher is running" if is_taken else "this needs root, or the cell's admin user"
        raise SgetoolsError(f"cannot watch {node.execd_spool}: {cause}.") from None


class Watcher:
    def __init__(self, home: Home, node: NodeState, admin: Account) -> None:
        self._home, self._node = HomeCopy(home, node, admin), node
        self._host = os.path.basename(node.execd_spool)
        self._notifier = Notifier()
        self._sampler = Sampler()
        self.tracker = Tracker(self._home, node, self._notifier)
        self._delivery = Courier("deliver records", admin, patience=30)
        self._publishing = Courier("publish the snapshot", admin, patience=30)
        self._pruning = Courier("prune old records", admin, patience=6 * 3600)
        self._janitor = Janitor(node, self._host, admin)
        self._due = dict.fromkeys(("sample", "sweep", "snapshot", "chores"), 0.0)
        self._published: set[str] = set()
        self._complaints: dict[str, str] = {}

    def run(self) -> None:
        self.tracker.save()
        self._notifier.watch(f"{self._node.execd_spool}/active_jobs")
        log.info("watching %s", self._node.execd_spool)
        while True:
            tick_ends = time.monotonic() + _TICK
            try:
                self._tick()
                while (left := tick_ends - time.monotonic()) > 0:
                    waiting = self._deliver(retry=False)
                    self.tracker.notice(self._notifier.changes(min(left, 0.05) if waiting else left))
                self._complain("fault", "")
            except Exception as error:  # A full local disk, say. The jobs stay tracked.
                self._complain("fault", repr(error))
                time.sleep(_TICK)

    def _tick(self) -> None:
        before = self._home.settings
        self._home.refresh()
        settings = self._home.settings
        self._complain("settings", settings.problem)
        self.tracker.scan()
        self._deliver(retry=True)
        if self._is_due("sweep", settings.watcher_interval):
            self._janitor.sweep(settings)
        sampled = self._is_due("sample", 0)
        if sampled:
            began = time.process_time()
            self._sampler.sample(self.tracker.running)
            self._due["sample"] += (time.process_time() - began) / _SAMPLING_SHARE
        running = {job.attempt.name for job in self.tracker.running if job.processes}
        if self._is_due("snapshot", settings.watcher_interval) or (sampled and running != self._published):
            self._published = running
            self._publish()
        if self._is_due("chores", _CHORES_EVERY) or settings.keep_days != before.keep_days:
            judged.forget_old_marks(self._node)
            if settings.keep_days:
                self._pruning.send(partial(prune_if_due, self._store, settings.keep_days))
        self._pruning.is_free()

    @property
    def _store(self) -> RecordStore:
        return RecordStore(self._home.settings.records)

    def _is_due(self, task: str, interval: float) -> bool:
        now = time.monotonic()
        if now < self._due[task]:
            return False
        self._due[task] = now + interval - _TICK / 2
        return True

    def _deliver(self, *, retry: bool) -> bool:
        """Whether records wait that should be looked after again soon."""
        is_free = self._delivery.is_free()
        if (self._delivery.trouble and not retry) or not list_if_present(self._node.outbox):
            return False
        if is_free:
            self._delivery.send(partial(outbox.deliver, self._node, self._store))
        return True

    def _publish(self) -> None:
        self.tracker.save()  # First, so that a job which a snapshot has shown is remembered after a kill.
        settings = self._home.settings
        snapshot = make_snapshot(
            self.tracker.running,
            host=self._host,
            interval=settings.watcher_interval,
            undelivered=len(list_if_present(self._node.outbox)) if self._delivery.trouble else 0,
            problem=settings.problem or self._delivery.trouble or self._janitor.trouble or None,
            scratch_problem=(settings.scratch and self._janitor.scratch_root_trouble) or None,
            devices=describe_devices(self._node, settings.devices, self._host),
        )
        self._publishing.send(partial(self._store.write, snapshot_path(self._store, self._host), snapshot))

    def _complain(self, topic: str, complaint: str) -> None:
        """Once each time that it arises."""
        if complaint and complaint != self._complaints.get(topic):
            log.warning("%s", complaint)
        self._complaints[topic] = complaint
