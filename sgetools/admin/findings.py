"""What `sgetools doctor` finds, with the hosts that have one fault told together."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

WARNING, ERROR = "warning", "error"
AGAIN = "sgetools install"
HOSTS = "\0"
_MOST_NAMED = 10


class Finding(NamedTuple):
    level: str
    check: str
    problem: str
    fix: str
    hosts: tuple[str, ...] = ()
    """Those that have the fault. A check names one, and writes HOSTS for it in its words."""
    since: float | None = None


def grouped(findings: Iterable[Finding]) -> list[Finding]:
    """Return one finding for those that differ only in their host. It holds since the first of them began."""
    alike: dict[object, list[Finding]] = {}
    for finding in findings:
        alike.setdefault(finding[:4], []).append(finding)
    return list(map(_joined, alike.values()))


def _joined(alike: list[Finding]) -> Finding:
    first, hosts = alike[0], tuple(host for finding in alike for host in finding.hosts)
    named = ", ".join(hosts[:_MOST_NAMED]) + f" and {len(hosts) - _MOST_NAMED} more" * (len(hosts) > _MOST_NAMED)
    problem = first.problem.replace(HOSTS, f"each of {named}" if len(hosts) > 1 else named)
    fix = first.fix.replace(HOSTS, "HOST" if len(hosts) > 1 else named)
    since = min(filter(None, (finding.since for finding in alike)), default=None)
    return Finding(first.level, first.check, problem, fix, hosts, since)
