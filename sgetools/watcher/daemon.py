"""`sgetools watch`: the main loop."""

from __future__ import annotations

import logging
import os
import time

from sgetools.diagnosis import outbox
from sgetools.diagnosis.store import RecordStore
from sgetools.files import list_if_present
from sgetools.home import Home, NodeState
from sgetools.privileges import Account, Errand, acting_as
from sgetools.settings import load_settings
from sgetools.watcher.inotify import Notifier
from sgetools.watcher.tracker import Tracker

log = logging.getLogger("sgetools.watch")


def watch(home: Home, execd_spool: str) -> None:
    os.umask(0o022)
    node, admin, notifier = NodeState(execd_spool), Account.owning(execd_spool), Notifier()
    tracker = Tracker(node, notifier)
    log.info("watching %s", execd_spool)
    with acting_as(admin):
        while True:
            store = RecordStore(load_settings(home).records)
            tracker.scan()
            until = time.monotonic() + 1
            while (left := until - time.monotonic()) > 0:
                try:
                    for directory, name in notifier.changes(left):
                        tracker.notice(directory, name)
                    if list_if_present(node.outbox):
                        Errand(lambda store=store: outbox.deliver(node, store), admin).result(5)  # type: ignore[misc]
                except OSError as error:
                    log.warning("%s", error)
