"""`sgetools policy replay` as data: what a draft, and the policy in force, would have done to the jobs in accounting.

Jobs that the rules cannot tell apart are judged once.
"""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from sgetools.admin.replay_tally import Tally
from sgetools.admin.replayed_job import Judge, Outcome
from sgetools.admin.review import known_cell, known_complexes, locate, unknown_without_a_cell
from sgetools.errors import SgetoolsError
from sgetools.gridengine.cell import Cell
from sgetools.gridengine.complexes import Complexes
from sgetools.gridengine.past_jobs import Alike, PastJobs, Use
from sgetools.history.sources import Sources
from sgetools.home.installation import read_installation
from sgetools.home.places import Home
from sgetools.jsv.policy.in_force import policy_in_force
from sgetools.jsv.policy.rules import Policy, parse_policy
from sgetools.settings.file import read_settings_file
from sgetools.settings.loading import parse_settings
from sgetools.settings.tables import SettingsError

_NO_POLICY = "sgetools is not installed here, so no policy is in force. Name a draft."
_ALWAYS_UNKNOWN = (
    "jobs that were refused, or deleted before they started, and what a job asked for before a JSV or qalter "
    "changed it.",
    "-tc, -R, variables, arguments and the script. Every job is replayed without them.",
    "deaths at h_data, h_stack or h_fsize, and what a parallel job used on each of its hosts.",
)
_UNKNOWN_TO_A_TEST = {
    "tasks": "an array's size. It is taken to be the number of its tasks that ended in the period.",
    "interactive": "who used qrsh. A job counts as interactive if it was immediate or has a login's name.",
    "bound_cores": "a job's binding, on most engines.",
    "group": "who was in a Unix group then, other than by the job's own.",
    "userset": "who was in a userset then. Today's members count.",
}


def replay(sources: Sources, draft: str | None, since: float, until: float, *, listing: bool) -> dict[str, Any]:
    """With `listing`, each policy's part has a row for every job that it refuses or changes."""
    if not (draft or os.environ.get("SGE_ROOT") or os.environ.get("SGETOOLS_HOME")):
        raise SgetoolsError(_NO_POLICY)
    home, _ = locate(draft)
    policies = _policies(home, draft, complexes := known_complexes(home))
    cell = known_cell(*policies.values())
    tallies = {name: Tally(policy, enforces_rss=_enforces_rss(), listing=listing) for name, policy in policies.items()}
    judges, outcomes = [Judge(policy, complexes, cell) for policy in policies.values()], dict[Alike, list[Outcome]]()

    def meet(alike: Alike) -> None:
        outcomes[alike] = [judge.outcome_of(alike.first, alike.tasks) for judge in judges]
        _watch(alike, list(zip(tallies.values(), outcomes[alike])), listing)

    moments = sorted(moment for policy in policies.values() for moment in policy.moments)
    past = PastJobs(meet, by_name=any(judge.goes_by_name for judge in judges), moments=moments)
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.redirect_stdout(sys.stderr))  # A plugin's prints.
        for policy in policies.values():
            stack.callback(policy.close)
        kinds = past.read(_blocks(sources, since), since, until)
    sources.note_skipped(past.damaged)
    for alike in kinds:
        for tally, outcome in zip(tallies.values(), outcomes[alike]):
            tally.add(alike.first, outcome, alike.jobs)
    return {
        "jobs": sum(alike.jobs for alike in kinds),
        "differing": sum(alike.jobs for alike, own in outcomes.items() if own[0].gist != own[-1].gist),
        **dict.fromkeys(("draft", "in_force")),
        **{name: tally.as_data() for name, tally in tallies.items()},
        "unknown": list(_unknown(home, list(policies.values()))),
        "notes": sorted({note for policy in policies.values() for note in unknown_without_a_cell(policy, cell)}),
    }


def _watch(alike: Alike, results: list[tuple[Tally, Outcome]], listing: bool) -> None:
    """Have those jobs looked at one by one that a new limit may have killed, or that are to be listed."""
    limits = [(tally, outcome, tally.limits_for(outcome, alike.first.slots)) for tally, outcome in results]
    if not (watched := [each for each in limits if each[2] or (listing and (each[1].refusal or each[1].changes))]):
        return

    def watch(job_id: int, use: Use | None) -> None:
        for tally, outcome, own in watched:
            tally.watch(alike.first.owner, job_id, outcome, own, use)

    every = sorted((limit for _, _, own in watched for limit in own), key=lambda limit: -limit.amount)
    alike.ceilings = Use(**{limit.name[2:]: limit.amount for limit in every})
    alike.watch, alike.watches_all = watch, listing


def _policies(home: Home, draft: str | None, complexes: Complexes) -> dict[str, Policy]:
    policies = {}
    if draft:
        try:
            document = parse_settings(home, read_settings_file(draft)).document
            policies["draft"] = parse_policy(document, complexes, os.path.dirname(os.path.abspath(draft)))
        except SettingsError as error:
            raise SettingsError(f"{draft}: {error}") from None
    if os.path.exists(home.installation):
        policies["in_force"] = policy_in_force(home, complexes)
    if not policies:
        raise SgetoolsError(_NO_POLICY)
    return policies


def _blocks(sources: Sources, since: float) -> Iterator[bytes]:
    if not sources.accounting.files:
        sources.note("there is no accounting file.")
    spans, done = sources.accounting.spans_since(since), 0
    total = sum(span.end - span.start for span in spans)
    for block in (block for span in spans for block in sources.accounting.blocks(span)):
        sources.progress(min(done := done + len(block), total - 1), total)
        yield block
    sources.progress(total, total)


def _enforces_rss() -> bool:
    try:
        return Cell.from_environment().engine.capabilities.is_cluster_scheduler
    except SgetoolsError:
        return False


def _unknown(home: Home, policies: Sequence[Policy]) -> Iterator[str]:
    yield from _ALWAYS_UNKNOWN
    yield from (text for test, text in _UNKNOWN_TO_A_TEST.items() if any(test in each.tests for each in policies))
    if not _enforces_rss():
        yield "deaths at h_rss, which are counted only in a cell of Open Cluster Scheduler."
    with contextlib.suppress(SgetoolsError):
        if read_installation(home).kept_jsv:
            yield "what the site's own JSV would do. It is not run."
