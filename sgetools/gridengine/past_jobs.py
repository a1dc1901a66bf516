"""The inner loop of a replay: each job in accounting once, however many tasks and attempts it had."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Optional, Union

from sgetools.gridengine.accounting import is_comment, known, parse_entry
from sgetools.system.text import decode, encode

_Number = Union[bytes, float]
Use = Optional[tuple[_Number, _Number, _Number, _Number, _Number]]
"""Slots, wallclock, CPU, peak virtual memory and peak RSS in KiB: the most of any task that succeeded."""
Kind = tuple[bytes, bytes, bytes, bytes, bytes, bytes]
"""The fields of a `Submitter`, not yet decoded."""
PastJob = tuple[Kind, bytes, int, float, int, Use]
"""Its kind, name, number, submission time, tasks (0 for a job that is no array) and use."""
_NO_MEMORY = (b"0.000000", b"0")


class Submitter(NamedTuple):
    owner: str
    group: str
    project: str
    department: str
    category: str
    queue: str
    """Where it ran."""

    @classmethod
    def of(cls, kind: Kind) -> Submitter:
        owner, *others = map(decode, kind)
        return cls(owner, *map(known, others))


class PastJobs:
    def __init__(self, since: float, until: float) -> None:
        """A job counts if it, or a task of it, ended in that time."""
        self._since, self._until = since, until
        self._arrays: dict[tuple[int, bytes, bytes], PastJob] = {}
        self._sent_back: dict[int, PastJob] = {}
        self.damaged = 0

    def read(self, blocks: Iterable[bytes]) -> Iterator[PastJob]:
        since, until, sent_back = self._since, self._until, self._sent_back
        for block in blocks:
            for line in block.split(b"\n"):
                f = line.split(b":")
                # Most records are of a plain job that ran to its end and has no colon in its category.
                if len(f) == 45 and f[11] == b"0" and f[41] == b"NONE" and f[16] not in _NO_MEMORY and line[0] != 35:
                    try:
                        number, task, submitted, end = int(f[5]), int(f[35]), int(f[8]), int(f[10])
                    except ValueError:
                        end = 0
                    if 0 < end < 1e10:
                        if since <= end < until:
                            use = (f[34], f[13], f[36], f[42], f[16]) if f[12] == b"0" else None
                            job = (f[3], f[2], f[31], f[32], f[39], f[0]), f[4], number, submitted, task, use
                            if task:
                                self._add_task(job)
                            else:
                                if sent_back:
                                    sent_back.pop(number, None)
                                yield job
                        continue
                if other := self._read_slowly(line):
                    yield other
        yield from sent_back.values()
        yield from self._arrays.values()

    def _read_slowly(self, line: bytes) -> PastJob | None:
        """Return a job that is now complete."""
        if not (entry := parse_entry(line)):
            self.damaged += not is_comment(line)
            return None
        if entry.pe_task or not self._since <= (entry.time or self._since) < self._until:
            return None
        texts = entry.owner, entry.group, entry.project, entry.department, entry.category, entry.queue
        owner, group, project, department, category, queue = map(encode, texts)
        use = entry.slots, entry.wallclock, entry.cpu, entry.max_vmem, entry.max_rss / 1024
        kind, name = (owner, group, project, department, category, queue), encode(entry.name)
        job = kind, name, entry.job_id, entry.submission_time, entry.task_id, use if entry.succeeded else None
        if entry.task_id:
            self._add_task(job, counts=not entry.requeued)
        elif not entry.requeued:
            self._sent_back.pop(entry.job_id, None)
            return job
        elif entry.time:  # It counts only if no later attempt follows.
            self._sent_back[entry.job_id] = job
        return None

    def _add_task(self, task: PastJob, *, counts: bool = True) -> None:
        kind, name, number, submitted, _, use = task
        _, _, _, first, tasks, most = self._arrays.get(key := (number, kind[0], name), (kind, name, 0, 0, 0, None))
        try:
            if use and most:
                slots, wallclock, cpu, vmem, rss = map(max, map(float, use), map(float, most))
                use = slots, wallclock, cpu, vmem, rss
        except ValueError:
            use = None
        self._arrays[key] = kind, name, number, first or submitted, tasks + counts, use or most
