"""The `$variables` in a prolog or epilog setting, filled in as the shepherd fills them.

Most are keys of the job's `config`. The paths it works out only as it starts the hook, so for those our own setting
asks it: `- stdout_path:$stdout_path`.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence

INHERITED = "-"
_IN_A_NAME = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"


def relayed_variables(commands: Iterable[str]) -> list[str]:
    """Return the words that make the shepherd tell us the paths which these commands use."""
    names = {name for command in commands for name, _ in _variables(command) if name.endswith("_path")}
    return [f"{name}:${name}" for name in sorted(names)]


def expand(command: str, values: Mapping[str, str], relayed: Sequence[str]) -> list[str]:
    """Return the command's words. `relayed` is what became of `relayed_variables`, split at every blank."""
    paths = re.findall(r"(?:^| )(\w+_path):(.*?)(?= \w+_path:|$)", " ".join(relayed)) if relayed else []
    known = {**values, **dict(reversed(paths))}
    filled = (known.get(name, "") + after if name else f"${after}" for name, after in _variables(command))
    return (command.partition("$")[0] + "".join(filled)).split()


def _variables(command: str) -> list[tuple[str, str]]:
    """Return the name behind each `$`, and the text up to the next. A pattern would cost a hook the import of `re`."""
    return [(piece.removesuffix(after := piece.lstrip(_IN_A_NAME)), after) for piece in command.split("$")[1:]]
