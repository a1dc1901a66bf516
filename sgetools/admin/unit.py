"""The watcher's systemd unit, for one cell."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence

from sgetools.admin.deploy import shipped_file
from sgetools.gridengine.cell import Cell
from sgetools.home.places import Home


def watcher_unit(cell: Cell, home: Home, command: Sequence[str]) -> str:
    variables = (f"{name}={value}" for name, value in (cell.variables | {"SGETOOLS_HOME": home.path}).items())
    lines = {"Environment": _quoted(variables), "ExecStart": _quoted(command).replace("$", "$$")}
    template = shipped_file("sgetools-watch.service")
    unit = template[template.index("[Unit]") :]
    return re.sub(r"(?m)^(Environment|ExecStart)=.*", lambda line: f"{line[1]}={lines[line[1]]}", unit)


def _quoted(words: Iterable[str]) -> str:
    """systemd reads C's escapes inside quotes, and expands `%`."""
    return " ".join(json.dumps(word, ensure_ascii=False) for word in words).replace("%", "%%")
