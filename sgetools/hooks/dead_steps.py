"""A first look at the output of a job that succeeded, which spares nearly every such job the import of the rules."""

from __future__ import annotations

from sgetools.diagnosis.output import Output, may_show_a_dead_step
from sgetools.grants.job_notes import read_notes
from sgetools.gridengine.spool import JobSpool
from sgetools.node.job_output import own_path
from sgetools.node.output_files import OUTPUT_WAIT, read_output
from sgetools.system.children import Errand
from sgetools.system.privileges import Account


def may_have_lost_a_step(spool: JobSpool) -> bool:
    if not (notes := read_notes(spool)):
        return False
    errors, output = (own_path("fd/2"), "", notes.stderr_offset), (own_path("fd/1"), "", notes.stdout_offset)

    def look() -> bytes:
        return b"y" * may_show_a_dead_step(Output(read_output(*errors).text, read_output(*output).text, is_csh=True))

    try:
        return bool(Errand(look, Account.named(notes.owner)).result(OUTPUT_WAIT))
    except (OSError, KeyError):
        return False
