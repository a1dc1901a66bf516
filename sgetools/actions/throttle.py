"""Keeping `-tc` for a rerun of scattered tasks, which neither engine does.

Their schedulers count an array's waiting tasks right only while those are one range. So the tasks stay held, and a
process in the background releases one whenever another has ended: `python -m sgetools.actions.throttle JOB`.
Those that are still to be released are in the user's state, so that another such process can go on.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence

from sgetools.gridengine.cell import Cell, CommandFailed
from sgetools.gridengine.job_details import fetch_many_details
from sgetools.gridengine.job_list import ListedJob, fetch_jobs
from sgetools.gridengine.ranges import format_ranges
from sgetools.history.sources import Sources
from sgetools.records.reruns import CONTEXT_KEY
from sgetools.system.files import list_if_present, write_atomically

_PATIENCE = 120
_SHORTEST_PAUSE, _LONGEST_PAUSE = 1, 30


def pause_after(quiet: float) -> float:
    """Return the seconds until the next look at the queue, when nothing has changed for this long."""
    return min(max(_SHORTEST_PAUSE, quiet / 10), _LONGEST_PAUSE)


def begin(sources: Sources, job_id: int, tasks: Sequence[int], at_once: int) -> None:
    os.makedirs(directory := sources.own_state.throttled, exist_ok=True)
    write_atomically(f"{directory}/{job_id}", json.dumps({"at_once": at_once, "held": tasks}).encode())
    resume(sources, [job_id])


def resume(sources: Sources, job_ids: Iterable[int]) -> None:
    """Start a process for each of the jobs that needs one. It ends at once if the job has one."""
    for name in set(list_if_present(sources.own_state.throttled)).intersection(map(str, job_ids)):
        quiet = subprocess.DEVNULL
        command = [sys.executable, "-m", __spec__.name, name]
        subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, cwd="/", start_new_session=True)


def _release_in_turn(sources: Sources, cell: Cell, job_id: int) -> None:
    path = f"{sources.own_state.throttled}/{job_id}"
    with open(lock := f"{path}.lock", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        with open(path, "rb") as saved:
            state = json.load(saved)
        details, changed = fetch_many_details(cell, [job_id], _PATIENCE).get(job_id), time.monotonic()
        while state["held"] and details and CONTEXT_KEY in details.context:
            with contextlib.suppress(CommandFailed):  # qmaster is away.
                lines = [line for line in fetch_jobs(cell, [sources.caller], _PATIENCE) if line.job_id == job_id]
                if (held := _release(cell, job_id, lines, state["held"], state["at_once"])) != state["held"]:
                    state["held"], changed = held, time.monotonic()
                    with contextlib.suppress(OSError):  # A full home is no reason to stop.
                        write_atomically(path, json.dumps(state).encode())
            time.sleep(pause_after(time.monotonic() - changed) * bool(state["held"]))
        for each in (path, lock):
            os.unlink(each)


def _release(cell: Cell, job_id: int, lines: Sequence[ListedJob], held: Sequence[int], at_once: int) -> list[int]:
    """Release as many as there is room for, and return those that are left."""
    if any(line.has_started and "h" in line.code for line in lines):  # Its owner has run qhold, and takes over.
        return []
    listed = {number for line in lines if line.state != "error" for number in line.task_numbers()}
    on_hold = {number for line in lines if line.state == "held" for number in line.task_numbers()}
    held = [number for number in held if number in on_hold]
    room = max(0, at_once - (len(listed) - len(held)))
    if room and held:
        cell.run("qrls", *(f"{job_id}.{each}" for each in format_ranges(held[:room]).split(",")), timeout=_PATIENCE)
    return held[room:]


if __name__ == "__main__":
    _release_in_turn(Sources.from_environment(), Cell.from_environment(), int(sys.argv[1]))
