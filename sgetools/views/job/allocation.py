"""On which hosts a job has or had its slots."""

from __future__ import annotations

import math
from collections import Counter

from sgetools.gridengine.accounting import CLOCK_SLACK
from sgetools.history.job import Job, Task
from sgetools.history.sources import Sources
from sgetools.records.allocations import read_allocation


def slots_by_host(sources: Sources, job: Job, task: Task | None) -> dict[str, int | None]:
    """Return a task's slots by host, the master host first, or those of an array's running tasks. None is unknown."""
    if running := [line for line in job.listed if line.has_started]:
        slots = Counter({running[0].host: 0} if task else {})
        for line in sources.qmaster.allocations(running[0].owner):
            if line.job_id == job.job_id and (not task or task.key.number in line.task_numbers()):
                slots[line.host] += line.slots
        return dict(slots)
    if not (task and task.attempts and (entry := task.attempts[-1].entry).host):
        return {}
    earliest, latest = entry.submission_time - CLOCK_SLACK, (entry.end_time or math.inf) + 1
    if entry.slots > 1 and sources.store and (filed := read_allocation(sources.store, task.key, earliest, latest)):
        return dict(filed)
    # Accounting has only the master host and the total.
    if entry.slots == 1 or sources.qmaster.parallel_environment(entry.pe).get("allocation_rule") == "$pe_slots":
        return {entry.host: entry.slots}
    others = (other.host for other in job.parallel_entries if other.start_time >= entry.start_time - 1)
    return dict.fromkeys([entry.host, *others])
