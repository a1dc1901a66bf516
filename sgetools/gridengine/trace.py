"""The shepherd's `trace` and `error` files. The job can write to both, so what they say is never `observed`."""

from __future__ import annotations

import re

from sgetools.gridengine.spool import JobSpool

KILL_REQUEST = "mapped signal TSTP to signal KILL"
_LINE = r"(?m)^[-/\d]{10} [:.\d]{8,15} \[\d+:(\d+)\]: (.*)$"
_TAIL = 1 << 18


def mentions_a_kill(spool: JobSpool) -> bool:
    return KILL_REQUEST in spool.read("trace", _TAIL)


def kill_was_requested(spool: JobSpool) -> bool:
    """Whether execd asked for the kill before the job ended: a limit, a deletion or a rescheduling."""
    shepherd = str(spool.number("pid"))
    own = [text for pid, text in re.findall(_LINE, spool.read("trace", _TAIL)) if pid == shepherd]
    for before, text, after in zip(own, own[1:], own[2:]):
        if text.startswith('reaped "job"'):
            break
        # One line is easily written by a job; the shepherd writes these three together.
        if text == KILL_REQUEST and before.startswith("forward_signal_to_job") and after.startswith("queued signal"):
            return True
    return False


def complaint_in(line: str) -> str:
    """Return the text of a line of `error`, if it has the shepherd's form."""
    return without_arguments(line) if re.match(_LINE, line) else ""


def without_arguments(complaint: str) -> str:
    """Return a complaint of execd's or the shepherd's, without the arguments that it quotes when exec fails."""
    complaint = match[2] if (match := re.match(_LINE, complaint)) else complaint
    if command := re.match(r"exec\w+\(([^,]*),", complaint):
        cause = re.search(r"\) failed: ([\w ]+)$", complaint)
        # A whole command line in quotes is taken for one program's name.
        program = re.sub(r"(?s)\s.*", " ...", command[1])
        return f"cannot run {program[:400]}: {cause[1] if cause else 'exec failed'}"
    return complaint.removeprefix("error: ")[:500]
