"""What a job's script shows of why it may have failed."""

from __future__ import annotations

import re
from typing import NamedTuple

_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}
_SHELLS = r"(?:ba|da|k|z|t?c|bsd-c)?sh"


class Script(NamedTuple):
    interpreter: str = ""
    """What its `#!` line names, after any `env`."""
    shell: str = ""
    """What Grid Engine ran it with instead, as a queue with `posix_compliant` does."""
    has_windows_line_ends: bool = False
    java_heap: int = 0
    """Its largest `-Xmx`."""

    @property
    def runner(self) -> str:
        """The name of the program that ran it."""
        return _name(self.shell or self.interpreter or "sh")

    @property
    def is_run_by_a_shell(self) -> bool:
        return bool(re.fullmatch(_SHELLS, self.runner))

    @property
    def is_run_by_csh(self) -> bool:
        return self.runner.endswith("csh")

    @property
    def better_shell(self) -> str:
        """The program to name with `-S`, if another ran the script than the one that it seems written for."""
        own = _name(self.interpreter)
        if not self.shell or self.runner == (own or "bash") or (self.is_run_by_csh and own.endswith("csh")):
            return ""
        if own in ("", "sh", "bash"):
            return "" if self.runner == "bash" else "/bin/bash"
        return self.interpreter if self.interpreter.startswith("/") else f"/usr/bin/{own}"


def parse_script(text: str, shell: str) -> Script:
    named = re.match(r"#![ \t]*(?:\S*/env[ \t]+(?:-\S+[ \t]+)*)?(\S{1,200})", text)
    heaps = re.findall(r"(?ai)(?<![\w-])-Xmx(\d{1,12})([kmg]?)\b", re.sub(r"(?m)^\s*#.*", "", text))
    heap = max((int(amount) * _UNITS[unit.lower()] for amount, unit in heaps), default=0)
    return Script(named[1] if named else "", shell, text.partition("\n")[0].endswith("\r"), min(heap, 2**60))


def _name(path: str) -> str:
    return path.rpartition("/")[2]
