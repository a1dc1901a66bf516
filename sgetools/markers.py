"""Marker files that tell the `sh` entry scripts what the settings demand, for when Python cannot start."""

from __future__ import annotations

import contextlib

from sgetools.files import read_if_present, write_atomically
from sgetools.home import Home, NodeState
from sgetools.settings import Settings


def mark_prolog_needs(settings: Settings, home: Home, node: NodeState | None = None) -> None:
    """Record whether a job may run without the prolog. The host's copy serves while the home is away."""
    for path in (home.needs_prolog, *([node.needs_prolog] if node else [])):
        _mark(path, settings.has_mandatory_work)


def mark_jsv_needs(settings: Settings, home: Home) -> None:
    """Record whether a job may be accepted without the JSV. `settings` must have been read with its rules."""
    values = settings.document.values
    jsv = values.get("jsv")
    _mark(home.needs_jsv, bool(values.get("rule") or (isinstance(jsv, dict) and jsv.get("chain"))))


def _mark(path: str, is_needed: bool) -> None:
    answer = b"yes\n" if is_needed else b"no\n"
    if read_if_present(path, 10) != answer:
        with contextlib.suppress(OSError):
            write_atomically(path, answer)
