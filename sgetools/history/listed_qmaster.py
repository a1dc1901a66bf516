"""A Qmaster for reading many jobs' histories, with a number of requests that does not grow with them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from sgetools.gridengine.job_details import JobDetails
from sgetools.gridengine.job_list import ListedJob
from sgetools.history.qmaster import Qmaster
from sgetools.history.queue import MOST_DETAILED, outline
from sgetools.history.sources import Sources

T = TypeVar("T")


class ListedQmaster(Qmaster):
    """It answers about jobs from one listing, and asks for the details of those in `detailed` when one is wanted."""

    def __init__(
        self,
        sources: Sources,
        listing: Mapping[int, Sequence[ListedJob]],
        detailed: Sequence[int],
        lasting: dict[str, Any] | None = None,
    ) -> None:
        """`lasting` holds the answers that several of these may share."""
        super().__init__(sources.cell, sources.note)
        self.is_away = sources.qmaster.is_away
        self._listing, self._detailed = listing, dict.fromkeys(detailed[:MOST_DETAILED])
        self._answers: dict[str, Any] = {}
        self._lasting = {} if lasting is None else lasting

    def details(self, job_ids: Sequence[int]) -> dict[int, JobDetails]:
        ask, is_wanted = super().details, not self._detailed.keys().isdisjoint(job_ids)
        known = _once(self._answers, "details", lambda: ask(list(self._detailed))) if is_wanted else {}
        return {job: known.get(job) or outline(self._listing[job]) for job in job_ids if job in self._listing}

    def lines_of(self, job: JobDetails) -> list[ListedJob]:
        return list(self._listing.get(job.job_id, ()))

    def held(self, owners: Sequence[str] = ()) -> dict[str, list[ListedJob]]:
        ask = super().held
        return _once(self._answers, f"held {owners}", lambda: ask(owners))

    def just_finished(self) -> set[int]:
        return _once(self._answers, "finished", super().just_finished)

    def managers(self) -> list[str]:
        return _once(self._lasting, "managers", super().managers)

    def configuration(self) -> dict[str, str]:
        return _once(self._lasting, "configuration", super().configuration)


def _once(answers: dict[str, Any], question: str, ask: Callable[[], T]) -> T:
    if question not in answers:
        answers[question] = ask()
    answer: T = answers[question]
    return answer
