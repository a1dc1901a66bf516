"""An array's tasks, grouped by how each has ended or where it stands."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from sgetools.views.why import Answer

_URGENCY = ("error", "never", "failed", "unknown", "warning", "suspended", "held", "pending", "running", "completed")


def urgency_of(answer: Answer) -> str:
    """Return one of the words in _URGENCY."""
    if answer.wait and answer.wait.can_run is False:
        return "never"
    if answer.state:
        return answer.state
    if answer.record.reason != "completed":
        return "failed" if answer.record.owner or answer.record.reason != "unknown" else "unknown"
    return "warning" if answer.record.verdict.warning else "completed"


def group_by_outcome(answers: Iterable[Answer]) -> dict[str, list[Answer]]:
    """Return each task's last answer, in groups of those that are alike. What needs a person most comes first.

    A group's name stays the same while the job goes on, so that a link can hold it.
    """
    groups: dict[tuple[str, str], list[Answer]] = {}
    for answer in {answer.record.task_id: answer for answer in answers}.values():
        verdict = answer.record.verdict
        words = answer.label, verdict.cause, "in error" * (answer.state == "error")
        name = ", ".join(filter(None, (*words, f"rerun as job {answer.rerun_as}" * bool(answer.rerun_as))))
        groups.setdefault((name, verdict.message if answer.state == "held" else ""), []).append(answer)
    named, seen = {}, Counter[str]()
    for (name, _), group in groups.items():
        seen[name] += 1
        named[name + f" ({seen[name]})" * (seen[name] > 1)] = group
    return dict(sorted(named.items(), key=lambda pair: (_URGENCY.index(urgency_of(pair[1][0])), -len(pair[1]))))
