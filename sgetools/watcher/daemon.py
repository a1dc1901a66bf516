"""`sgetools watch`: the main loop."""

from __future__ import annotations

import fcntl
import logging
import os
import time
from functools import partial

from sgetools.errors import SgetoolsError
from sgetools.gridengine.spool import list_unique_names
from sgetools.gridengine.spool_clock import measure_the_clock
from sgetools.home.places import Home, NodeState
from sgetools.node import judged, outbox
from sgetools.records.retention import prune_if_due
from sgetools.records.snapshots import snapshot_path
from sgetools.records.store import RecordStore
from sgetools.system.privileges import ROOT, Account, acting_as
from sgetools.watcher.courier import Courier
from sgetools.watcher.device_report import DeviceReport
from sgetools.watcher.gpu_meter import GpuMeter
from sgetools.watcher.home_copy import HomeCopy
from sgetools.watcher.inotify import Notifier
from sgetools.watcher.janitor import Janitor
from sgetools.watcher.sampler import Sampler
from sgetools.watcher.snapshot import SnapshotMaker
from sgetools.watcher.stand_in import StandIn
from sgetools.watcher.stranded import release_stranded
from sgetools.watcher.tracker import Tracker

log = logging.getLogger("sgetools.watch")

_TICK, _BUSY_TICK = 1.0, 0.02
# Samples are taken less often rather than take more of a core than this. With so many jobs, the rest of the work
# leaves half of it.
_SAMPLING_SHARE, _FULL_HOST = 0.006, 200
_CHORES_EVERY = 600
_RELEASE_EVERY, _RELEASE_RETRY = 3, 30


def watch(home: Home, execd_spool: str, host: str) -> None:
    """`host` is this host as qmaster names it."""
    os.umask(0o022)
    node, admin = NodeState(execd_spool), Account.owning(execd_spool)
    with acting_as(admin):
        os.makedirs(node.judged, exist_ok=True)
        _take_lock(node)
        watcher = Watcher(home, node, admin, host)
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
    def __init__(self, home: Home, node: NodeState, admin: Account, host: str) -> None:
        self._home, self._node, self._admin, self._host = HomeCopy(home, node, admin), node, admin, host
        self._notifier = Notifier()
        self._sampler, self._snapshots = Sampler(), SnapshotMaker()
        self.tracker = Tracker(self._home, node, self._notifier, host)
        self._delivery = Courier("deliver records", admin, patience=30)
        self._publishing = Courier("publish the snapshot", admin, patience=30)
        self._pruning = Courier("prune old records", admin, patience=6 * 3600)
        self._release = Courier("remove a finished job that is in error", ROOT, patience=120)
        self._stand_in = StandIn(self._home, node, admin)
        self._device_report = DeviceReport(node, host)
        self._gpu_meter = GpuMeter(node, host)
        self._janitor = Janitor(node, self._host, admin)
        self._due = dict.fromkeys(("sample", "sweep", "snapshot", "chores", "release"), 0.0)
        self._tried: set[str] = set()
        self._published: set[tuple[int, int]] = set()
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
                    self.tracker.recorder.work()
                    waiting = self._deliver(retry=False) or self.tracker.recorder.unrecorded
                    self.tracker.notice(self._notifier.changes(min(left, _BUSY_TICK) if waiting else left))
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
        self.tracker.recorder.work()
        self._deliver(retry=True)
        self.tracker.keeper.deliver()
        self._stand_in.work(self.tracker.unrecorded.values())
        self._release_stranded()
        if self._is_due("sweep", settings.watcher_interval):
            self._janitor.sweep(settings, spared=self._stand_in.unfinished)
        self._gpu_meter.work(settings.devices, self._store, settings.watcher_interval)
        sampled = self._is_due("sample", 0)
        if sampled:
            began = time.process_time()
            self._sampler.sample(jobs := self.tracker.running)
            self._due["sample"] += (time.process_time() - began) * (1 + len(jobs) / _FULL_HOST) / _SAMPLING_SHARE
        is_due = self._is_due("snapshot", settings.watcher_interval)
        if is_due or sampled:
            running = {(id(job), job.attempt.dispatched) for job in self.tracker.running if job.processes}
            if is_due or running != self._published:
                self._published = running
                self._publish()
        days = settings.keep_days, settings.submission_days
        if self._is_due("chores", _CHORES_EVERY) or days != (before.keep_days, before.submission_days):
            measure_the_clock(self._node.execd_spool)
            judged.forget_old_marks(self._node)
            if any(days):
                self._pruning.send(partial(prune_if_due, self._store, *days))
        self._pruning.is_free()

    def _release_stranded(self) -> None:
        """This asks qmaster, so it is done only for such jobs, for all at once, and less often while it fails."""
        pause = _RELEASE_RETRY if self._release.trouble else _RELEASE_EVERY
        if self._release.is_free() and list_unique_names(self._node.stranded) and self._is_due("release", pause):
            self._release.send(partial(release_stranded, self._home.home, self._node, self._admin))
        if removed := self._release.take_answer():
            log.info("removed %s from the queue: finished, but in error as no epilog could start", removed.decode())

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
        waiting = set(outbox.waiting(self._node))
        if not waiting or (self._delivery.trouble and not retry and waiting <= self._tried):
            return False
        if is_free:
            self._tried = waiting
            self._delivery.send(partial(outbox.deliver, self._node, self._store))
        return True

    def _publish(self) -> None:
        self.tracker.save()  # First, so that a job which a snapshot has shown is remembered after a kill.
        settings = self._home.settings
        stranded = self._release.trouble and f"a finished job stays in error: {self._release.trouble}"
        troubles = settings.problem, self._delivery.trouble, self._janitor.trouble, stranded, self.tracker.trouble
        snapshot = self._snapshots.make(
            self.tracker.running,
            host=self._host,
            spool=self._node.execd_spool,
            interval=settings.watcher_interval,
            undelivered=len(outbox.waiting(self._node)) if self._delivery.trouble else 0,
            problem=next(filter(None, (*troubles, self.tracker.keeper.trouble)), None),
            scratch_problem=(settings.scratch and self._janitor.scratch_root_trouble) or None,
            devices=self._device_report.describe(settings.devices),
        )
        self._publishing.send(partial(self._store.write, snapshot_path(self._store, self._host), snapshot))

    def _complain(self, topic: str, complaint: str) -> None:
        """Once each time that it arises."""
        if complaint and complaint != self._complaints.get(topic):
            log.warning("%s", complaint)
        self._complaints[topic] = complaint
