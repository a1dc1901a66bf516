"""The prolog: establish what the job was granted, and put that into its environment."""

from __future__ import annotations

import os

from sgetools.diagnosis.attempts import identify
from sgetools.grants import REASON_FILE_VARIABLE
from sgetools.hooks.context import HookContext, tell
from sgetools.hooks.environment import set_variables
from sgetools.job_notes import JobNotes, signed_notes, write_notes


def run_prolog(context: HookContext) -> int:
    spool = context.spool
    lines = spool.environment_lines()
    variables = {REASON_FILE_VARIABLE: context.store.path_of(identify(spool).name)}
    try:
        notes = _establish(context, lines)._replace(stderr_offset=os.fstat(2).st_size)
        write_notes(spool, notes)
        variables |= notes.requests.request_variables() | notes.requests.granted_variables(spool.host_slots)
    except Exception as error:  # Whatever went wrong, what the user preset must still go.
        tell(f"cannot tell what this job was granted: {error}")
    set_variables(spool, lines, variables)
    return 0


def _establish(context: HookContext, lines: list[bytes]) -> JobNotes:
    try:
        if notes := signed_notes(context.spool, context.home.read_key(), lines):
            return notes
    except OSError:
        pass  # Without the key nothing is signed.
    from sgetools.hooks.sources import from_qstat

    return from_qstat(context)
