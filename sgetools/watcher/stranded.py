"""Taking out of the queue a job that ran to its end and is in error only because no epilog could start.

The shepherd enters the job's directory and opens its output files again for any epilog. If the job has removed or
closed one of them, the engine takes it for a job that never started.
"""

from __future__ import annotations

import os
import time

from sgetools.gridengine import accounting
from sgetools.gridengine.accounting_search import entries_of
from sgetools.gridengine.cell import Cell
from sgetools.gridengine.failures import is_about_a_path
from sgetools.gridengine.job_details import fetch_many_details
from sgetools.gridengine.job_list import fetch_in_state
from sgetools.gridengine.journal import Journal
from sgetools.gridengine.spool import list_unique_names
from sgetools.gridengine.task_key import TaskKey
from sgetools.home.installation import read_installation
from sgetools.home.places import Home, NodeState
from sgetools.node import judged
from sgetools.node.owed_epilog import OwedEpilog, read_owed
from sgetools.system.files import remove_if_present
from sgetools.system.privileges import Account, acting_as

_TIMEOUT = 20
# For execd's report to reach qmaster, and qmaster's to reach accounting.
_SETTLES_WITHIN = 300


def release_stranded(home: Home, node: NodeState, admin: Account) -> bytes:
    """Look at each job whose epilog did not run. Return those that were removed. Run it as root, in an Errand."""
    with acting_as(admin):
        cell, paths = read_installation(home).cell, [f"{node.stranded}/{n}" for n in list_unique_names(node.stranded)]
        waiting = {path: owed for path in paths if (owed := read_owed(path)) and _may_be_stranded(node, owed)}
        for path in set(paths) - waiting.keys():
            remove_if_present(path)
    if not waiting:
        return b""
    lines = fetch_in_state(cell, "prs", sorted({owed.owner for owed in waiting.values()}), _TIMEOUT)
    jobs = {owed.job_id for owed in waiting.values()}
    listed = {TaskKey(line.job_id, task): line for line in lines if line.job_id in jobs for task in line.task_numbers()}
    in_error = sorted({job for (job, _), line in listed.items() if line.state == "error"})
    details = fetch_many_details(cell, in_error, _TIMEOUT) if in_error else {}
    removed, settled = [], []
    for path, owed in waiting.items():
        line, job = listed.get(owed.task), details.get(owed.job_id)
        task = job.tasks.get(owed.task_number) if job and line and line.state == "error" else None
        is_candidate = line and task and task.errors and is_about_a_path(task.errors[-1])
        if line and is_candidate and _has_run(cell, node, owed):
            removed.append(owed.task.as_typed(is_array=bool(line.tasks)))
        elif line and (is_candidate or line.has_started) and time.time() - os.stat(path).st_ctime < _SETTLES_WITHIN:
            continue
        settled.append(path)
    if removed:
        cell.run("qdel", *removed, timeout=_TIMEOUT)
    with acting_as(admin):
        for path in settled:
            remove_if_present(path)
    return " ".join(removed).encode()


def _may_be_stranded(node: NodeState, owed: OwedEpilog) -> bool:
    """A death by signal hides the epilog's failure from the engine, and so does a failure before it."""
    record = judged.read_ending(node, owed.task, owed.dispatched).record
    return not record or (record.exit_status is not None and not record.signal)


def _has_run(cell: Cell, node: NodeState, owed: OwedEpilog) -> bool:
    """By what the watcher saw or, if it was away, by accounting."""
    if judged.read_ending(node, owed.task, owed.dispatched).exit_status is not None:
        return True
    journal = Journal(cell.journal_paths("accounting"), accounting.time_of, [])
    entries = entries_of(journal, owed.job_id, owed.dispatched / 1000, owed.task_number)
    own = [entry for entry in entries if entry.task == owed.task and not entry.pe_task]
    return any(not entry.failed and entry.start_time >= owed.dispatched // 1000 for entry in own)
