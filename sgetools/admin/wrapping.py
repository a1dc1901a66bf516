"""A queue's prolog or epilog setting with our entry script in front of what it was, and back.

Only the queue's own command goes into its setting. Where it has none, the entry script looks up the host's or the
cluster's, so the setting is the same on any number of hosts and is right in a copy of the queue.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from sgetools.gridengine.attributes import is_none, join_overrides, split_overrides
from sgetools.gridengine.hook_commands import INHERITED, relayed_variables
from sgetools.home.installation import Setting


def wrap(original: str, ours: str, inherited: Iterable[str]) -> str:
    """`inherited` are the commands of the hosts and the cluster."""
    relayed = relayed_variables(inherited)
    without_own = " ".join([ours, INHERITED, *relayed]) if relayed else ours
    values = split_overrides(original).items()
    return join_overrides({where: without_own if is_none(value) else f"{ours} {value}" for where, value in values})


def unwrap(current: str, scripts: Collection[str], known: Iterable[Setting]) -> str:
    """Return what the setting would be without us, also after an admin has edited it or copied it to a new queue.

    `known` are the settings that `install` made for this attribute, the queue's own first.
    """
    values, settings = split_overrides(current), list(known)
    if same := next((each for each in settings if split_overrides(each.installed) == values), None):
        return same.original
    # The first release wrote the hosts' and the cluster's commands into the setting, where they look like its own.
    made: dict[tuple[str, str], str | None] = {}
    for setting in reversed(settings):
        original = split_overrides(setting.original)
        made |= {(where, value): original.get(where) for where, value in split_overrides(setting.installed).items()}
    originals = {where: made.get((where, value), strip(value, scripts)) for where, value in values.items()}
    return join_overrides({where: value for where, value in originals.items() if value is not None})


def strip(command: str, scripts: Collection[str]) -> str:
    """Return a single command without our entry script."""
    match = re.match(rf"\S+ -i (?:{'|'.join(map(re.escape, scripts))})(?: |$)", command)
    rest = command[match.end() :] if match else command
    return "NONE" if rest.partition(" ")[0] in ("", INHERITED) else rest


def runs_everywhere(current: str, script: str) -> bool:
    return all(script in value.split() for value in split_overrides(current).values())
