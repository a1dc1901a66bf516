"""Examining a job's output in a child with the owner's rights. Only the conclusion comes back, never the text."""

from __future__ import annotations

import json
import os
import re
from signal import SIGSEGV

from sgetools.diagnosis.evidence import Evidence, OutputEvidence
from sgetools.diagnosis.output import Finding, Output, dead_step, last_failure
from sgetools.diagnosis.program_rules import STACK_RLIMITS
from sgetools.diagnosis.signatures import CRASH_HANDLERS, Signature
from sgetools.gridengine.spool import JobSpool
from sgetools.node.job_script import runs_only_gfortran_programs
from sgetools.node.output_files import OUTPUT_WAIT, OutputFile, read_output
from sgetools.system.children import Errand
from sgetools.system.files import is_full
from sgetools.system.privileges import Account
from sgetools.system.text import encode


def examine_output(spool: JobSpool, evidence: Evidence, table: tuple[Signature, ...]) -> OutputEvidence:
    """Return what a failed job died of by its output, or which step died in one that succeeded."""
    try:
        errand = Errand(lambda: _examine(spool, evidence, table), Account.named(evidence.attempt.owner))
        row, size, signal, is_on_stdout, position, path, is_silent, disk_is_full = json.loads(
            errand.result(OUTPUT_WAIT)
        )
        found = Finding(table[row], int(size), int(signal), bool(is_on_stdout), int(position)) if path else Finding()
        return OutputEvidence(found, str(path), bool(is_silent), bool(disk_is_full))
    except (OSError, LookupError, ValueError, TypeError):
        return OutputEvidence()


def _examine(spool: JobSpool, evidence: Evidence, table: tuple[Signature, ...]) -> bytes:
    attempt, usage = evidence.attempt, evidence.usage
    assert usage
    errors = read_output(attempt.stderr_path, attempt.stderr_name, attempt.stderr_offset)
    output = read_output(attempt.stdout_path, attempt.stdout_name, attempt.stdout_offset)
    is_csh = bool(evidence.script and evidence.script.is_run_by_csh)
    if status := 128 + usage.signal if usage.signal else usage.exit_status:
        found = last_failure(Output(errors.text, output.text, is_csh), status, table)
    else:
        found = dead_step(Output(_own_text(errors, evidence), _own_text(output, evidence), is_csh))
    file = output if found.is_on_stdout else errors
    position = file.start + len(encode(file.text[: found.position]))
    row, path = (table.index(found.signature), file.path) if found.kind else (0, "")
    crashed = evidence._replace(output=OutputEvidence(found)).died_of(SIGSEGV)
    may_be_silent = crashed and attempt.limits.keys() & STACK_RLIMITS and not re.search(CRASH_HANDLERS, errors.text)
    is_silent = bool(may_be_silent and errors.path) and runs_only_gfortran_programs(spool)
    disk_is_full = bool(status) and any(is_full(each.path) for each in (errors, output) if each.path)
    return json.dumps([row, *found[1:4], position, path, is_silent, disk_is_full]).encode()


def _own_text(file: OutputFile, evidence: Evidence) -> str:
    """Return the text, unless other tasks of the array write to the file too."""
    attempt = evidence.attempt
    is_own = not attempt.is_array or re.search(rf"(?<!\d){attempt.task_number}(?!\d)", os.path.basename(file.path))
    return file.text if is_own else ""
