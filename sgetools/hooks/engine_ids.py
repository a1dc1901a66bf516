"""The ids that Open Cluster Scheduler assigned by itself, for an RSMAP, in `SGE_HGR_<name>`."""

from __future__ import annotations

import re
from collections.abc import Iterable

from sgetools.grants import Requests
from sgetools.gridengine.spool import split_variable
from sgetools.hooks.refusal import Refusal

_PREFIX = b"SGE_HGR_"


def ids_from_the_engine(
    names: Iterable[str], verified: Requests, slots: int, lines: list[bytes]
) -> dict[str, list[str]]:
    """execd overwrites a user's own value only for a resource that the job requested, so no other counts."""
    values: dict[str, set[str]] = {}
    for name, value in (split_variable(line) for line in lines if _PREFIX in line):
        values.setdefault(name, set()).add(value)
    requests, granted = verified.by_name(), verified.granted(slots)
    assigned = {}
    for name in names:
        found = values.get(f"SGE_HGR_{name}")
        if found and name in granted and requests[name].origin != "default":
            if len(found) > 1:
                raise Refusal(f"its environment holds SGE_HGR_{name} twice", requeue=False)
            ids = min(found).split()
            # A plain consumable's is an amount.
            if not re.fullmatch(r"\d+\.\d{6}", min(found)):
                if len(ids) != granted[name]:
                    raise Refusal(f"SGE_HGR_{name} does not name as many ids as it was granted", requeue=False)
                assigned[name] = list(dict.fromkeys(ids))
    return assigned
