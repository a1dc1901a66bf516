"""A kept submission, which is a JSON object, and a job's runs, which are one such on each line."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from sgetools.errors import SgetoolsError
from sgetools.gridengine.submitted_job import SubmittedJob
from sgetools.system.typed_json import restored

FORMAT = 1
T = TypeVar("T")


class Run(NamedTuple):
    """What is kept of one attempt, however it ended. Numbers are 0 and text is empty where they are unknown."""

    task: int
    dispatched: int
    is_array: bool
    succeeded: bool
    job_name: str
    host: str
    queue: str
    slots: int
    submission_time: int
    start_time: int
    end_time: int
    cpu: float
    peak_vmem: int
    peak_rss: int
    memory_samples: tuple[tuple[int, int, int], ...]
    stdout: str
    """A file, or a directory that holds it under its usual name."""
    stderr: str
    """Empty under `-j y`."""
    cwd: str
    command: list[str]
    """With its arguments, as far as they fit."""


def dump(kept: SubmittedJob | Run) -> bytes:
    return json.dumps({"format": FORMAT} | kept._asdict(), separators=(",", ":")).encode() + b"\n"


def parse_submission(data: bytes) -> SubmittedJob:
    """Raises SgetoolsError if it is damaged, or of a later format."""
    submission = _parse(SubmittedJob, data)
    if "-b" not in submission.options or not (len(submission.tasks) in (0, 3) and all(submission.tasks)):
        raise SgetoolsError("it is damaged")
    return submission


def parse_runs(data: bytes, is_wanted: Callable[[int], bool]) -> list[Run]:
    """Return the runs of the tasks that are wanted, oldest first. A damaged line is passed over."""
    runs: dict[tuple[int, int], Run] = {}
    for line in re.finditer(rb'(?m)^\{"format":\d+,"task":(\d{1,10}),.*', data):
        try:
            run = _parse(Run, line[0]) if is_wanted(int(line[1])) else None
        except SgetoolsError:
            continue
        # The epilog and the watcher may both have kept it, and only the watcher has samples.
        if run and 0 < run.end_time < 2**33 and (run.memory_samples or (run.task, run.dispatched) not in runs):
            runs[run.task, run.dispatched] = run
    return sorted(runs.values(), key=lambda run: run.dispatched)


def _parse(kind: type[T], data: bytes) -> T:
    try:
        stored: dict[str, Any] = json.loads(data)
        if stored.pop("format") > FORMAT:
            raise SgetoolsError("it needs a newer sgetools")
        return restored(kind, stored)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise SgetoolsError("it is damaged") from None
