"""`qalter -w v`: whether a waiting job could start if the cluster were empty. Each job is a costly request."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from sgetools.gridengine.cell import Cell


class Verdict(NamedTuple):
    can_run: bool
    objections: tuple[str, ...] = ()
    """Clauses that follow "it". Empty if the answer had any other kind of line, which may mean only "not now"."""


def fetch_verdicts(cell: Cell, job_ids: Sequence[int], timeout: float) -> dict[int, Verdict]:
    return parse_verdicts(
        cell.run("qalter", "-w", "v", ",".join(map(str, job_ids)), timeout=timeout, check=False), job_ids
    )


def parse_verdicts(text: str, job_ids: Sequence[int]) -> dict[int, Verdict]:
    """The answers come in order, and do not name their jobs. So if one is missing, none counts."""
    answers = re.findall(r"(?ms)^(.*?)^verification: ([^\n]*)\n?", text)
    found = {}
    for job, (block, verdict) in zip(job_ids, answers) if len(answers) == len(job_ids) else ():
        pattern = rf"Job {job} (?:\(.*?\) )?((?:cannot run|has no permission|does not) .*)"
        lines = [match[1] if (match := re.match(pattern, line)) else "" for line in block.splitlines()]
        if verdict.startswith("found"):
            found[job] = Verdict(True)
        elif verdict.startswith("no suitable"):
            found[job] = Verdict(False, tuple(lines) if all(lines) else ())
    return found
