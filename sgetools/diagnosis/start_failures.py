"""The verdict on a job that never started, from the shepherd's complaint."""

from __future__ import annotations

import re

from sgetools.diagnosis import causes
from sgetools.diagnosis.script import Script
from sgetools.diagnosis.verdict import OBSERVED, Verdict

_MISSING = "(?:No such file or directory|Not a directory)"
_OUTPUT = r"can't (?:open output file|stat\(\))"
# The first that matches decides. The group is the path that the remedy is about.
_COMPLAINTS = (
    (rf'{_OUTPUT} "(.*)/": (?:Is a directory|{_MISSING})', "no_output_directory"),
    (rf'{_OUTPUT} "(.*)/[^/]*"(?: as \w+)?: {_MISSING}', "no_output_directory"),
    (rf'{_OUTPUT} "(.*)"(?: as \w+)?: (?:Permission denied|Read-only file system)', "output_not_writable"),
    (rf'{_OUTPUT} "(.*)"(?: as \w+)?: (?:No space left|Disk quota exceeded)', causes.DISK_FULL),
    (r"can't chdir to (.*): ", "no_working_directory"),
    (r"can't open (.*) as dummy input file", "no_input_file"),
    (r'unable to find shell "(.*)"', causes.NO_INTERPRETER),
    (rf"cannot run ().*/job_scripts/\d+: {_MISSING}", causes.NO_INTERPRETER),
    (rf"cannot run (.*): {_MISSING}", causes.COMMAND_NOT_FOUND),
    (r"cannot run (?!.*/job_scripts/\d+:)(.*): (?:Permission denied|Exec format error)", causes.NOT_EXECUTABLE),
)


def not_started(step: str, complaint: str, proof: str, script: Script | None = None) -> Verdict:
    """Return the verdict on a job that failed at one of the steps before its start."""
    found = ((match[1], name) for pattern, name in _COMPLAINTS if (match := re.match(pattern, complaint)))
    subject, name = next(found, ("", ""))
    if not name:
        return Verdict("start_failed", OBSERVED, f"Never started: {step}{f' ({complaint})' * bool(complaint)}.", proof)
    detail = subject
    if name == causes.NO_INTERPRETER and not subject:  # The kernel blames the script for its first line.
        complaint = "the kernel did not find what the script's first line names"
        if not script:
            detail = "or the script has Windows line ends"
        elif script.has_windows_line_ends:
            name = causes.LINE_ENDINGS
        else:
            detail = subject = script.interpreter
    message = f"Never started: {causes.CAUSES[name].wording}{f' ({detail})' * bool(detail)}."
    return Verdict("start_failed", OBSERVED, message, f"{proof}: {complaint}", cause=name, subject=subject or None)
