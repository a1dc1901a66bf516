"""Marker files that tell the `sh` entry scripts what the settings demand, for when Python cannot start.

A marker in the home is a copy of settings in which Python found nothing mandatory. So an edit that no Python has read
counts as demanding, until it is undone.
"""

from __future__ import annotations

import contextlib
import os
import zlib

from sgetools.home.places import Home, NodeState
from sgetools.settings.file import MAX_BYTES
from sgetools.settings.loading import Settings
from sgetools.system.files import list_if_present, read_if_present, remove_if_present, write_atomically
from sgetools.system.text import encode

_KEPT = 20


def mark_prolog_needs(settings: Settings, home: Home, node: NodeState | None = None) -> None:
    """Record whether a job may run without the prolog, and what a parallel task must then not inherit.

    The host's own markers serve while the home is away.
    """
    _mark_settings(home.optional_prolog, settings, is_optional=not settings.has_mandatory_work)
    if node:
        _mark(node.mandatory_prolog, b"" if settings.has_mandatory_work else None)
    blanks = encode("".join(f"{name}={value}\n" for name, value in settings.blanks.items()))
    for path in (home.blanks, *([node.blanks] if node else [])):
        if read_if_present(path, MAX_BYTES) != blanks:
            with contextlib.suppress(OSError):
                write_atomically(path, blanks)


def mark_jsv_needs(settings: Settings, home: Home) -> None:
    """Record whether a job may be accepted without the JSV. `settings` must have been read with its rules."""
    values = settings.document.values
    has_policy = values.get("rule") or (isinstance(jsv := values.get("jsv"), dict) and jsv.get("chain"))
    _mark_settings(home.optional_jsv, settings, is_optional=not has_policy)


def _mark_settings(directory: str, settings: Settings, *, is_optional: bool) -> None:
    content = settings.file_content
    if _mark(f"{directory}/{zlib.crc32(content):08x}", content if is_optional else None):
        with contextlib.suppress(OSError):
            paths = (f"{directory}/{name}" for name in list_if_present(directory))
            for path in sorted(paths, key=os.path.getmtime)[:-_KEPT]:
                remove_if_present(path)


def _mark(path: str, content: bytes | None) -> bool:
    """Make the marker, or with None remove it. Return whether it is new."""
    with contextlib.suppress(OSError):
        if content is None:
            remove_if_present(path)
        elif not os.path.exists(path):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            write_atomically(path, content)
            return True
    return False
