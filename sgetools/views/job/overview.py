"""`sgetools job` as data. Others than the job's owner and the managers get only its row and its reasons."""

from __future__ import annotations

from typing import Any, NamedTuple

from sgetools.history.job import Job
from sgetools.history.one_job import UnknownJob
from sgetools.history.sources import Sources
from sgetools.views.job.in_depth import InDepth
from sgetools.views.job_row import row_of
from sgetools.views.privacy import public_parts
from sgetools.views.waiting.cell_state import predecessors_of
from sgetools.views.why import Answer, explain


class NotYetAccounted(UnknownJob):
    """The job has existed, and nothing else is known of it."""


class JobView(NamedTuple):
    answers: list[Answer]
    parts: dict[str, Any]
    """The row and the rest. What is about one attempt is empty for a whole array."""

    def as_json(self) -> dict[str, Any]:
        return self.parts | {"attempts": [answer.as_json() for answer in self.answers]}


def describe_job(sources: Sources, job: Job) -> JobView:
    answers = explain(job, sources)
    if not (row := row_of(job)):
        raise NotYetAccounted(f"job {job.job_id}: {answers[-1].record.verdict.message}")
    is_restricted = not sources.may_see_all_of(row["owner"])
    parts = row | {"task_id": (job.is_array and job.only_task) or None, "is_restricted": is_restricted}
    parts |= {"rerun_of": answers[0].rerun_of or None, "rerun_as": sorted({each.rerun_as for each in answers} - {0})}
    if waiting := next((each for each in reversed(answers) if each.wait), None):
        parts |= waiting.wait_keys()
    parts["waits_for"] = predecessors_of(job.listed)
    return JobView(answers, public_parts(parts) if is_restricted else parts | InDepth(sources, job, row).parts())
