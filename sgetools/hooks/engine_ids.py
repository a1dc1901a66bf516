"""The ids that Open Cluster Scheduler assigned by itself, for an RSMAP."""

from __future__ import annotations

import re
from collections.abc import Iterable

from sgetools.errors import SgetoolsError
from sgetools.grants.job_notes import JobNotes
from sgetools.gridengine.spool import split_variable
from sgetools.home.complex_cache import read_cached
from sgetools.home.installation import read_installation
from sgetools.hooks.context import HookContext
from sgetools.node.refusal import Refusal

_PREFIX = b"SGE_HGR_"


def ids_from_the_engine(context: HookContext, notes: JobNotes, lines: list[bytes]) -> dict[str, list[str]]:
    """Return the ids on this host, by kind of device."""
    spool, installation = context.spool, read_installation(context.home)
    if not installation.engine.capabilities.assigns_ids:
        return {}
    complexes, granted = read_cached(context.home)[0], notes.granted(spool)
    # execd overwrites a user's own value only for a resource that the job requested, so no other counts.
    requested = {request.name: request for request in notes.requests.items if request.origin != "default"}
    names = [kind.name for kind in context.settings.devices if kind.name in requested and granted.get(kind.name)]
    ids = ids_in_environment([name for name in names if complexes.type_of(name) in ("RSMAP", "")], lines)
    if not ((spool.spans_hosts or notes.slave_slots) and any(requested[name].consumable != "JOB" for name in ids)):
        return ids
    # On every host the variable has the ids of the job's last host.
    from sgetools.hooks.own_job import fetch_with_own

    try:
        job = fetch_with_own(context, context.settings.hook_timeout / 2)[spool.job_id]
        by_place = job.tasks[spool.task_number].resource_ids
        return {name: by_place.get((name, spool.host)) or by_place[name, "global"] for name in ids}
    except (SgetoolsError, KeyError) as error:
        raise Refusal(f"qstat does not tell {spool.host} which devices are the job's: {error}", requeue=True) from None


def ids_in_environment(names: Iterable[str], lines: list[bytes]) -> dict[str, list[str]]:
    """Return the ids in `SGE_HGR_<name>`, for those names where it holds ids and not an amount."""
    values: dict[str, set[str]] = {}
    for variable, value in (split_variable(line) for line in lines if _PREFIX in line):
        values.setdefault(variable, set()).add(value)
    ids = {}
    for name in names:
        found = values.get(f"SGE_HGR_{name}", set())
        if len(found) > 1:
            raise Refusal(f"its environment holds SGE_HGR_{name} twice", requeue=False)
        if found and not re.fullmatch(r"\d+\.\d{6}", min(found)):
            ids[name] = list(dict.fromkeys(min(found).split()))
    return ids
