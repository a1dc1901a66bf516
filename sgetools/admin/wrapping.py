"""A queue's prolog or epilog setting with our entry script put in front of what each host ran before, and back."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

from sgetools.errors import SgetoolsError
from sgetools.gridengine.qconf import is_none, join_overrides, split_overrides
from sgetools.installation import Setting


def wrap(
    original: str, ours: str, cluster: str, by_host: Mapping[str, str], members: Callable[[str], list[str]]
) -> str:
    """A queue's own value replaces a host's configuration, which replaces the cluster's. NONE replaces nothing."""
    values = split_overrides(original)

    def queues_own(host: str) -> str:
        in_groups = (value for group, value in values.items() if group.startswith("@") and host in members(group))
        return values[host] if host in values else next(in_groups, values[""])

    kept = {where: cluster if is_none(value) else value for where, value in values.items()}
    kept |= {host: value for host, value in by_host.items() if is_none(queues_own(host))}
    for value in kept.values():
        if re.search(r"[,\[\]]", value):
            raise SgetoolsError(
                f"a queue's setting cannot hold the comma or bracket in `{value}`: move it into a script."
            )
    return join_overrides({where: ours if is_none(value) else f"{ours} {value}" for where, value in kept.items()})


def unwrap(current: str, scripts: list[str], before: Setting | None) -> str:
    """What the setting would be without us, also if an admin has edited it since, or copied it to a new queue."""
    if before and split_overrides(current) == split_overrides(before.installed):
        return before.original
    installed, original = (split_overrides(before.installed), split_overrides(before.original)) if before else ({}, {})
    ours = re.compile(rf"\S+ -i (?:{'|'.join(map(re.escape, scripts))})(?: |$)")
    values = {}
    for where, value in split_overrides(current).items():
        if installed.get(where) != value:
            values[where] = (value[match.end() :] or "NONE") if (match := ours.match(value)) else value
        elif where in original:
            values[where] = original[where]
    return join_overrides(values)


def runs_everywhere(current: str, script: str) -> bool:
    return all(script in value.split() for value in split_overrides(current).values())
