"""Whether a job is still as the JSV left it, by execd's own copy of it."""

from __future__ import annotations

from typing import NamedTuple

from sgetools.grants.seal import Terms, has_a_seal, sealed_terms, terms_of_packed_job
from sgetools.gridengine.packed_job import Fields, read_packed_job
from sgetools.hooks.context import HookContext
from sgetools.node.refusal import Refusal


class Alteration(NamedTuple):
    fields: Fields
    terms: Terms
    sealed: Terms | None


def alteration_of(context: HookContext) -> Alteration | None:
    """Return None if the job is as it was sealed, or if execd's copy cannot be read."""
    if not (fields := read_packed_job(context.spool)):
        return None
    try:
        sealed = sealed_terms(context.home.read_key(), fields)
    except OSError:
        sealed = None
    try:
        terms = terms_of_packed_job(fields)
    except (LookupError, ValueError, TypeError):
        return None
    return None if terms == sealed else Alteration(fields, terms, sealed)


def refuse_what_the_rules_forbid(context: HookContext, alteration: Alteration) -> None:
    """A job that our JSV has never seen, as one from before the install, is not held to them."""
    settings, job_id = context.settings, context.spool.job_id
    if not (has_a_seal(alteration.fields) and (b"rule" in settings.file_content or settings.problem)):
        return
    try:
        from sgetools.hooks.altered import objection_to

        objection = objection_to(context.home, *alteration, context.spool.config("pe"))
    except Exception as error:
        raise Refusal(f"it was altered, and the site's rules could not check it ({error!r})", requeue=False) from None
    if objection:
        advice = f"Mend that with `qalter -l LIST {job_id}`, where LIST replaces all its requests, or submit it again"
        raise Refusal(f"as it was altered, the site's policy forbids it: {objection} {advice}", requeue=False)
