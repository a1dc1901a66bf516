"""What a hook notes when its host may be at fault. The load sensor tries the same again, and decides.

The sensor has none of the job's limits, so a job that is too small for a hook takes no host out.
"""

from __future__ import annotations

import contextlib
import marshal
import os
import time
from typing import NamedTuple

from sgetools.home.places import NodeState
from sgetools.system.files import list_if_present, read_if_present, write_atomically

HOOK, SCRATCH, DEVICE = "hook", "scratch", "device"


class Suspect(NamedTuple):
    kind: str
    name: str
    """The hook's step and file, or the consumable."""
    facts: dict[str, str]
    """What it takes to try the same again."""


def note_suspect(node: NodeState, suspect: Suspect) -> None:
    with contextlib.suppress(OSError):
        os.makedirs(node.suspects, exist_ok=True)
        name = f"{suspect.kind}-{suspect.name.replace('/', '-')}"
        write_atomically(f"{node.suspects}/{name}", marshal.dumps(tuple(suspect)), mode=0o600)


def read_suspects(node: NodeState) -> dict[str, tuple[Suspect, float]]:
    """Return each suspect and its age, by its path."""
    suspects = {}
    for path in (f"{node.suspects}/{name}" for name in sorted(list_if_present(node.suspects))):
        with contextlib.suppress(OSError, EOFError, ValueError, TypeError):
            suspect = Suspect(*marshal.loads(read_if_present(path, 1 << 20)))
            suspects[path] = suspect, time.time() - node.modified(path)
    return suspects
