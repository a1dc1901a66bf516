"""The text of a configuration object, such as a queue: its attributes and their values by host."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping

from sgetools.gridengine.limits import LIMITS
from sgetools.gridengine.values import parse_number


def parse_attributes(text: str) -> dict[str, str]:
    """`name   value` lines, as in bootstrap and in what qconf shows."""
    lines = (line.split(None, 1) for line in text.replace("\\\n", " ").splitlines() if not line.startswith("#"))
    return {fields[0]: fields[1].strip() for fields in lines if len(fields) == 2}


def parse_queues(text: str) -> dict[str, dict[str, str]]:
    return {queue["qname"]: queue for queue in map(parse_attributes, re.split(r"(?m)^(?=qname\s)", text)[1:])}


def highest_limits(queue: Mapping[str, str]) -> dict[str, float]:
    """Return each finite limit of a cluster queue, as on the host where it is highest."""
    limits = {name: max(map(parse_number, split_overrides(queue[name]).values())) for name in LIMITS if name in queue}
    return {name: value for name, value in limits.items() if value < math.inf}


def split_overrides(value: str) -> dict[str, str]:
    """A queue attribute `x,[host=y],[@group=z]` by host or group. The default is under the empty name."""
    default, *overrides = re.split(r",\s*(?=\[[^=\]\s]+=)", value)
    pairs = (override.strip()[1:-1].partition("=") for override in overrides)
    return {"": default.strip()} | {host: setting.strip() for host, _, setting in pairs}


def join_overrides(values: Mapping[str, str]) -> str:
    return ",".join(f"[{host}={value}]" if host else value for host, value in values.items())


def is_none(value: str) -> bool:
    return value.lower() in ("", "none")
