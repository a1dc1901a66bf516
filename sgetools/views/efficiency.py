"""`sgetools report --efficiency` as data: what was used against what was reserved, by group."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from sgetools.gridengine.complexes import Complexes
from sgetools.history.sources import Sources
from sgetools.history.tally import tally
from sgetools.history.use_totals import Measure, UseTotals
from sgetools.home.complex_cache import read_cached
from sgetools.views.group_advice import GroupAdvice
from sgetools.views.job_filter import Filter
from sgetools.views.report import as_report, names_of, query_for
from sgetools.views.rows import Row

_GPU = re.compile(r"(?i)n?gpus?|gpu_?cards?|cuda")
_USUAL_GPUS = ("gpu", "gpus", "ngpus")


def efficiency(sources: Sources, by: Sequence[str], wanted: Filter, *, in_parallel: bool = True) -> dict[str, Any]:
    """Return a row for each group, and the total. The group that leaves the largest share of anything idle is first."""
    complexes = _complexes(sources)
    query = query_for(sources, by, wanted)._replace(complexes=complexes, gpus=_gpu_names(sources, complexes))
    totals, skipped = tally(sources, query, in_parallel=in_parallel)
    whole = UseTotals()
    for use in totals.use.values():
        whole.merge(use, with_spreads=False)

    def waste(use: UseTotals) -> float:
        names = ("cpu", "memory", "gpu")
        return sum(use.measures[name].idle / (whole.measures[name].reserved or 1) for name in names)

    ordered = sorted(totals.use.items(), key=lambda item: (-waste(item[1]), -item[1].counts.jobs, item[0]))
    rows, advice = [names_of(by, group) | _figures(use) for group, use in ordered], GroupAdvice(sources, complexes)
    for row, (_, use) in zip(rows, ordered if "name" in by else ()):
        row |= advice.for_group(use)
    return as_report(by, wanted, rows, _figures(whole), skipped)


def _complexes(sources: Sources) -> Complexes:
    complexes = sources.qmaster.complexes()
    if not list(complexes) and sources.home:
        complexes = read_cached(sources.home)[0]
    if not list(complexes):
        sources.note("no cell says what is consumable, so every request counts for each slot, and no default counts.")
    return complexes


def _gpu_names(sources: Sources, complexes: Complexes) -> tuple[str, ...]:
    served = [kind.name for kind in sources.settings.devices if kind.is_a_gpu] if sources.settings else []
    named = [entry.name for entry in complexes.consumables if _GPU.fullmatch(entry.name)]
    return tuple(served or (named if list(complexes) else _USUAL_GPUS))


def _figures(use: UseTotals) -> Row:
    cpu, memory, time, gpu = (use.measures[name] for name in ("cpu", "memory", "time", "gpu"))
    amounts = {
        "core_seconds": use.counts.core_seconds,
        "cpu_seconds": use.counts.cpu_seconds,
        "idle_core_seconds": cpu.idle,
        "byte_seconds": memory.reserved,
        "used_byte_seconds": memory.used,
        "idle_byte_seconds": memory.idle,
        "requested_seconds": time.reserved,
        "used_seconds": time.used,
        "gpu_seconds": use.counts.gpu_seconds,
        "sampled_gpu_seconds": gpu.reserved,
        "idle_gpu_seconds": gpu.idle,
    }
    row: Row = {"jobs": use.counts.jobs, "aborts": use.counts.aborts} | {
        key: round(amount) for key, amount in amounts.items()
    }
    for name, measure in use.measures.items():
        row[f"{name}_efficiency"] = _share(measure)
        row[f"jobs_without_{name}"] = (use.counts.gpu_jobs if name == "gpu" else use.counts.jobs) - measure.jobs
    return row


def _share(measure: Measure) -> float | None:
    return round(measure.used / measure.reserved, 4) if measure.reserved else None
