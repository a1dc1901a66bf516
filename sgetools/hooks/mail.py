"""What our `mailer` script starts: `main()`, with the home and a mail's subject in `sys.argv`.

It prints what to put before the mail's text. It asks qmaster nothing, and says only what the job's record has for all.
"""

from __future__ import annotations

import os
import re
import sys
import time

from sgetools.diagnosis.record import Record
from sgetools.gridengine.task_key import TaskKey
from sgetools.home.places import Home
from sgetools.node.ending import words_for_owner
from sgetools.records.lookup import find_files
from sgetools.records.store import RecordStore
from sgetools.settings.loading import load_settings
from sgetools.system.privileges import Account, acting_as
from sgetools.system.text import printable

# The job's name follows, and is the user's text.
_SUBJECT = r"(?a)(?:Job|Job-array task) (\d{1,10})(?:\.(\d{1,10}))? \("
# The watcher writes the record of a job that had no epilog.
_WATCHER_WAIT = 3
# An older record is that of an earlier attempt. A site's epilog may have run for a while since.
_RECENT = 600
_RUNS_AGAIN = (99, 100)


def main() -> None:
    home, subject = Home(sys.argv[2]), sys.argv[3]
    if not (named := re.match(_SUBJECT, subject)):
        return
    task, is_abort = TaskKey(int(named[1]), int(named[2] or 1)), not subject.endswith("Complete")
    job, admin = task.as_typed(is_array=bool(named[2])), Account.owning(home.path)
    with acting_as(admin):
        settings = load_settings(home)
        store, deadline = RecordStore(settings.records), time.monotonic() + _WATCHER_WAIT * is_abort
        while not (record := _recent_record(store, task)) and time.monotonic() < deadline:
            time.sleep(0.2)
        # Grid Engine calls any exit complete. The record may then be that of an attempt which was sent back.
        if record and (is_abort or (record.start_time and record.exit_status not in _RUNS_AGAIN and not record.signal)):
            print("\n".join(map(printable, words_for_owner(home, admin, settings, record))))
        elif is_abort:
            print(f"details: sgetools why {job}")


def _recent_record(store: RecordStore, task: TaskKey) -> Record | None:
    files = [file for file in find_files(store, *task, []) if not file.record.pe_task_id]
    return files[-1].record if files and time.time() - os.path.getmtime(files[-1].path) < _RECENT else None
