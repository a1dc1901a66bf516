"""Whether a host may name an amount to ask for. It cannot ask qmaster what the cell would allow, as `why` does."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping

from sgetools.diagnosis.record import Record
from sgetools.gridengine.limits import MEMORY_KINDS
from sgetools.home.complex_cache import read_cached, read_cached_queue_limits
from sgetools.home.places import Home
from sgetools.settings.file import parse_toml
from sgetools.settings.loading import Settings
from sgetools.settings.tables import SettingsError, Table

_CANNOT_HOLD_BACK = ("name", "message", "default", "require", "min", "raise_to")


def is_in_doubt(record: Record, requests: Mapping[str, float], home: Home, settings: Settings) -> bool:
    """Return whether the job's queue, the policy or the host's memory may stand in the way of these requests."""
    if record.verdict.limit_source == "queue" or _policy_mentions(requests, settings):
        return True
    ceilings = read_cached_queue_limits(home).get(record.queue or "", {})
    if any(amount > ceilings.get(name, amount) for name, amount in requests.items()):
        return True
    per_slot = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / (record.verdict.limit_slots or 1)
    too_much = {name for name, amount in requests.items() if name[2:] in MEMORY_KINDS and amount > per_slot}
    return bool(too_much) and any(entry.name in too_much for entry in read_cached(home)[0].consumables)


def _policy_mentions(names: Mapping[str, float], settings: Settings) -> bool:
    lines = [line for line in settings.file_content.splitlines() if not line.lstrip().startswith(b"#")]
    if not any(name.encode() in line for name in names for line in lines):  # This spares most hooks the parser.
        return False
    with contextlib.suppress(SettingsError):  # The hooks' own copy of the settings lacks the rules.
        rules = Table(parse_toml(settings.file_content)).tables("rule")
        text = str([rule.values[key] for rule in rules for key in rule if key not in _CANNOT_HOLD_BACK])
        return any(name in text for name in names)
    return True
