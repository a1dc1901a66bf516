"""The prolog's check of a job that is no longer as the JSV left it."""

from __future__ import annotations

from sgetools.grants.seal import Terms
from sgetools.gridengine.complexes import Complexes
from sgetools.gridengine.packed_job import Fields, shares_of
from sgetools.gridengine.submitted_job import is_interactive, submitted_job
from sgetools.home.complex_cache import read_cached
from sgetools.home.inventory_copy import read_inventory
from sgetools.home.places import Home
from sgetools.jsv.job import Job
from sgetools.jsv.policy.in_force import policy_in_force
from sgetools.jsv.policy.rechecking import new_objection
from sgetools.jsv.policy.rules import without_python
from sgetools.jsv.protocol import Submission
from sgetools.jsv.surroundings import KnownCell, Surroundings


def objection_to(home: Home, fields: Fields, terms: Terms, sealed: Terms | None, granted_pe: str) -> str:
    """Return what the rules have against the job as it is now, and did not have against it as it was. Or nothing."""
    complexes = read_cached(home)[0]
    policy, shares = policy_in_force(home, complexes), shares_of(fields)
    cell = KnownCell(read_inventory(home) if policy.needs_the_cell else None)
    if "pe_name" in terms and any(terms[name] != (sealed or {}).get(name) for name in ("pe_name", "pe_range")):
        # A rule knows one range of slots, and this job may have several.
        terms = terms | {"pe_name": granted_pe or terms["pe_name"], "pe_range": str(sum(each.slots for each in shares))}
    accepted = None if sealed is None else _job(fields, sealed, complexes, cell)
    instances = tuple(share.queue for share in shares)
    return new_objection(without_python(policy.rules), _job(fields, terms, complexes, cell), accepted, instances)


def _job(fields: Fields, terms: Terms, complexes: Complexes, cell: KnownCell) -> Job:
    job, client = submitted_job(fields), "qrsh" if is_interactive(fields) else "qsub"
    parameters = {"USER": fields["JB_owner"], "GROUP": fields["JB_group"], "N": fields["JB_job_name"], "CLIENT": client}
    parameters |= dict(zip(("t_min", "t_max", "t_step"), map(str, job.tasks if job.tasks != [1, 1, 1] else ())))
    slots = terms.get("pe_range", "1").split("-")
    parameters |= {"pe_min": slots[0], "pe_max": slots[-1]}
    return Job(Submission(parameters | terms, {}), complexes, Surroundings(cell, job.submission_time))
