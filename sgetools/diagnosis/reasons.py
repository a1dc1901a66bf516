"""The table of reasons. rules.py has the rules that recognise them."""

from __future__ import annotations

from typing import NamedTuple

JOB, HOST, PERSON = "job", "host", "person"


class Reason(NamedTuple):
    name: str
    wording: str
    advice: str = ""
    """With the placeholders of advice.py."""
    fault: str = ""
    """Whose doing it usually is: JOB, HOST or PERSON. Empty where that cannot be said."""
    detail: str = "limit"
    """The key of the record that follows the name in a label."""
    is_told: bool = True
    """Whether the owner is told of it in the job's error output, even with no cause or warning to name."""


_ABORTS = (
    Reason(
        "limit_exceeded",
        "The job reached a limit.",
        "Compare what the job used with the queue's limits: qconf -sq {queue}",
        JOB,
    ),
    Reason(
        "out_of_memory",
        "The host or a cgroup ran out of memory, and the kernel killed a process of the job.",
        "Request the memory that the job really needs, so that it is sent to a host with room for it.",
        JOB,
    ),
    Reason("deleted", "Someone ran qdel.", fault=PERSON),
    Reason("rescheduled", "It was sent back to the queue.", fault=PERSON, is_told=False),
    Reason(
        "reservation_ended",
        "Its advance reservation ran out.",
        "Reserve more time with qrsub -d, or start the job earlier in its reservation.",
        JOB,
    ),
    Reason(
        "parallel_task_failed",
        "One of its parallel tasks died.",
        "Look in the job's output for what happened on that host.",
        JOB,
    ),
    Reason("start_failed", "It never ran.", "Correct this.", JOB),
    Reason(
        "host_failure",
        "Its host went down.",
        "The job is not at fault: submit it again. With qsub -r y Grid Engine does that by itself.",
        HOST,
    ),
    Reason(
        "signal",
        "It crashed, or something outside Grid Engine killed it.",
        "Look in the job's error output, and for whatever could have sent the signal.",
        JOB,
        detail="signal",
    ),
    Reason(
        "exit_status",
        "The program or script ended with an error of its own.",
        "Look in the job's error output.",
        JOB,
        detail="exit_status",
        is_told=False,  # It has had its own say.
    ),
    Reason("unknown", "The evidence is missing, or is not yet accounted."),
)
_OTHERS = (
    Reason("completed", "It exited with status 0.", is_told=False),
    Reason("running", "It has started and not yet ended."),
    Reason("pending", "It waits in the queue."),
)

REASONS = {reason.name: reason for reason in (*_ABORTS, *_OTHERS)}
ABORT_REASONS = tuple(reason.name for reason in _ABORTS)


def reason_named(name: str) -> Reason:
    """Return a reason's row. One that a later release wrote into a file gets a bare row."""
    return REASONS.get(name) or Reason(name, "")
