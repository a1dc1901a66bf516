"""Marker files that tell the `sh` entry scripts what the settings demand, for when Python cannot start.

A marker in the home is a copy of the settings in which Python last found nothing mandatory. So an edit that no Python
has read since counts as demanding.
"""

from __future__ import annotations

import contextlib
import os

from sgetools.files import read_if_present, remove_if_present, write_atomically
from sgetools.home import Home, NodeState
from sgetools.settings import Settings
from sgetools.settings_file import MAX_BYTES


def mark_prolog_needs(settings: Settings, home: Home, node: NodeState | None = None) -> None:
    """Record whether a job may run without the prolog. The host's own marker serves while the home is away."""
    _mark(home.optional_prolog, None if settings.has_mandatory_work else settings.file_content)
    if node:
        _mark(node.mandatory_prolog, b"" if settings.has_mandatory_work else None)


def mark_jsv_needs(settings: Settings, home: Home) -> None:
    """Record whether a job may be accepted without the JSV. `settings` must have been read with its rules."""
    values = settings.document.values
    has_policy = values.get("rule") or (isinstance(jsv := values.get("jsv"), dict) and jsv.get("chain"))
    _mark(home.optional_jsv, None if has_policy else settings.file_content)


def _mark(path: str, content: bytes | None) -> None:
    with contextlib.suppress(OSError):
        if content is None:
            remove_if_present(path)
        elif not os.path.exists(path) or read_if_present(path, MAX_BYTES + 1) != content:
            write_atomically(path, content)
