"""The `$variables` in a prolog or epilog setting, filled in as the shepherd fills them.

Most are keys of the job's `config`. The paths it works out only as it starts the hook, so for those our own setting
asks it: `- stdout_path:$stdout_path`.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence

INHERITED = "-"
_VARIABLE = re.compile(r"\$(\w+)", re.ASCII)


def relayed_variables(commands: Iterable[str]) -> list[str]:
    """Return the words that make the shepherd tell us the paths which these commands use."""
    names = {name for command in commands for name in _VARIABLE.findall(command) if name.endswith("_path")}
    return [f"{name}:${name}" for name in sorted(names)]


def expand(command: str, values: Mapping[str, str], relayed: Sequence[str]) -> list[str]:
    """Return the command's words. `relayed` is what became of `relayed_variables`, split at every blank."""
    paths = re.findall(r"(?:^| )(\w+_path):(.*?)(?= \w+_path:|$)", " ".join(relayed))
    known = {**values, **dict(reversed(paths))}
    return _VARIABLE.sub(lambda match: known.get(match[1], ""), command).split()
