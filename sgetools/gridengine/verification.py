"""`qalter -w v`: whether a waiting job could start if the cluster were empty. Each job is a costly request."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from sgetools.gridengine.cell import Cell


class Objections(NamedTuple):
    lines: list[str]
    unknown_resources: set[str]
    """The check ignores load values, so it calls those unknown too."""


def fetch_objections(cell: Cell, job_ids: Sequence[int], timeout: float) -> dict[int, Objections]:
    """Return those of the jobs that no queue would take."""
    return parse_objections(cell.run("qalter", "-w", "v", ",".join(map(str, job_ids)), timeout=timeout, check=False))


def parse_objections(text: str) -> dict[int, Objections]:
    """Pass over an answer that has any other kind of line, such as for a job that has just started."""
    found = {}
    for block, verdict in re.findall(r"(?ms)^(.*?)^verification: ([^\n]*)\n?", text):
        matches = [re.match(r"(?a)Job (\d{1,10}) (?:\(.*?\) )?(.*)", line) for line in block.splitlines()]
        lines = [match[2] for match in matches if match and re.match("cannot run|has no permission|does not", match[2])]
        if verdict.startswith("no suitable") and lines and len(lines) == len(matches) and "reservation" not in block:
            assert matches[0]
            found[int(matches[0][1])] = Objections(lines, set(re.findall(r"unknown resource \((.*?)\)", block)))
    return found
