"""The one leading reason for each waiting job.

Our own bounds say why. The engine has the last word on whether a job can ever start, where it can be asked.
"""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from functools import cached_property

from sgetools.gridengine.job_details import JobDetails
from sgetools.gridengine.job_list import ListedJob
from sgetools.gridengine.verification import Verdict
from sgetools.history.sources import Sources
from sgetools.placement.bounds import QUOTA
from sgetools.placement.never import Never, why_never
from sgetools.placement.request import Request
from sgetools.views.columns import format_time
from sgetools.views.waiting.cell_state import CellState, request_of
from sgetools.views.waiting.holds import explain_hold
from sgetools.views.waiting.not_now import NotNow
from sgetools.views.waiting.wait import Wait

MOST_VERIFIED = 20
"""Kinds of request that the engine is asked about, since each costs it a scheduling run."""
_KEPT_OFF_ITS_HOSTS = (
    "Grid Engine can keep a parallel job that has gone back to the queue off the hosts that it had, for good, and with "
    "it the jobs that ask for the same. If this one stays, copy it with qresub {job}, and then qdel {job}."
)


class Waiting:
    def __init__(self, sources: Sources, lines: Sequence[ListedJob] | None = None) -> None:
        self.state = CellState(sources, lines)
        self._verdicts: dict[Request, Verdict] | None = None
        self._nevers: dict[Request, Never | None] = {}
        self._not_nows: dict[Request, Wait | None] = {}

    def verify(self, lines: Iterable[ListedJob]) -> None:
        """Ask the engine about these jobs, in one command. Only the first call does."""
        if self._verdicts is None:
            askable = (line for line in lines if line.state == "pending" and self.state.may_alter(line))
            samples = dict(list({request_of(line): line.job_id for line in askable}.items())[:MOST_VERIFIED])
            found = self.state.sources.qmaster.verdicts(list(samples.values())) if samples else {}
            self._verdicts = {request: found[job] for request, job in samples.items() if job in found}

    def can_run(self, line: ListedJob, details: JobDetails | None = None) -> bool | None:
        if not (room := self.state.empty_room):
            return None
        request, verdict = self.state.request_of(line, details), (self._verdicts or {}).get(request_of(line))
        fit = room.fit(request)
        # The engine's check knows no load values, and says nothing that holds for a job in a reservation.
        if not verdict or request.may_be_reserved or not room.offer.changing_loads.isdisjoint(request.asked):
            return fit.fits if fit.is_sure else None
        if verdict.can_run:
            return fit.fits or not room.fit(request, frozenset([QUOTA])).fits
        # Its "no" may mean "not now": it does not look past a calendar, a reservation or a job's exclusive use.
        if room.offer.has_calendars or room.offer.exclusive or self.state.reservations:
            return fit.fits if fit.is_sure else None
        return False if verdict.objections or not fit.fits else None

    def waiting_for(self, line: ListedJob, details: JobDetails | None, is_deferred: bool = False) -> str:
        """Return just the word, which is quick."""
        if line.state == "held":
            return "dependency" if line.waits_for else "hold"
        if self.can_run(line, details) is False:
            return self.never(line, details).waiting_for
        if is_deferred:
            return "start_time"
        if own := self._of_the_job_itself(line, details):
            return own.waiting_for
        request = self.state.request_of(line, details)
        if not self._not_now:
            return "unknown"
        return self._not_now.word_for(request) or self._with_room(request, None).waiting_for

    def explain(self, line: ListedJob, details: JobDetails | None = None, name: str = "") -> Wait:
        """`name` is the job or the task as qrls takes it."""
        self.verify([line])
        can_run = self.can_run(line, details)
        never = self.never(line, details) if can_run is False else None
        if line.state == "held":
            held = explain_hold(self.state, line, name or str(line.job_id), self.explain)._replace(can_run=can_run)
            if not never:
                return held
            return held._replace(message=f"{never.message} {held.message}", advice=never.advice, fix="")
        if never:
            advice = f"{never.advice} Delete it with qdel {line.job_id}, and submit it again."
            return Wait(never.waiting_for, never.message, advice, False, suggestion=never.suggestion)
        wait = self._of_the_job_itself(line, details) or self._in_line(line, details)
        return _with_its_start(wait, self.state.reserved_starts.get(line.job_id))._replace(can_run=can_run)

    def never(self, line: ListedJob, details: JobDetails | None = None) -> Never:
        """Return the words for a job that cannot run."""
        assert self.state.empty_room
        if (request := self.state.request_of(line, details)) not in self._nevers:
            self._nevers[request] = why_never(self.state.empty_room, request)
        if never := self._nevers[request]:
            return never
        said = "; ".join((self._verdicts or {})[request_of(line)].objections[:3])
        return Never(
            "queue", f"It can never start: Grid Engine says that it {said}.", "Ask for less, or ask the admins.", {}
        )

    @cached_property
    def _not_now(self) -> NotNow | None:
        return NotNow(self.state, self.state.offer) if self.state.offer else None

    def _of_the_job_itself(self, line: ListedJob, details: JobDetails | None) -> Wait | None:
        state, now = self.state, time.time()
        if details and details.not_before > now:
            message = f"It waits for its start time, {format_time(details.not_before)}."
            return Wait("start_time", message, expected_start=details.not_before)
        if details and (own := details.reservation and state.reservations.get(details.reservation)):
            if own.start <= now:
                return Wait(
                    "reservation", f"It waits for room in its reservation {details.reservation}.", is_inferred=True
                )
            message = f"It waits for its reservation {details.reservation}, which begins at {format_time(own.start)}."
            return Wait("reservation", message, expected_start=own.start)
        running = sum(each.has_started for each in state.listing.get(line.job_id, ())) if line.tasks else 0
        if details and 0 < details.concurrency <= running:
            message = f"It waits for its own tasks: {running} run, and it was submitted with -tc {details.concurrency}."
            return Wait("task_limit", message, f"qalter -tc N {line.job_id} lets N run at once.")
        if running and 0 < state.limits["max_aj_instances"] <= running:
            message = f"It waits for its own tasks: {running} run, which is the cell's max_aj_instances."
            return Wait("task_limit", message)
        if (count := state.running_by_owner[line.owner]) and 0 < (most := state.limits["maxujobs"]) <= count:
            message = f"It waits for {line.owner}'s other jobs: {count} run, and the cell's maxujobs is {most}."
            return Wait("job_limit", message, "It starts when one of them has ended.")
        return None

    def _in_line(self, line: ListedJob, details: JobDetails | None) -> Wait:
        if not self._not_now:
            return Wait("unknown", "It waits, and the cell's configuration cannot be read.", is_inferred=True)
        if (request := self.state.request_of(line, details)) not in self._not_nows:
            self._not_nows[request] = self._not_now.explain(request)
        wait = self._not_nows[request] or self._with_room(request, details)
        if wait.waiting_for == "turn" and line.requested_pe and "R" in line.code:
            wait = wait._replace(advice=_KEPT_OFF_ITS_HOSTS.format(job=line.job_id))
        ahead = self.state.places_in_line.get(line.job_id, 0)
        count = "No job is" if not ahead else "1 job is" if ahead == 1 else f"{ahead} jobs are"
        return wait._replace(message=f"{wait.message} {count} ahead of it.", jobs_ahead=ahead)

    def _with_room(self, request: Request, details: JobDetails | None) -> Wait:
        assert self._not_now and self.state.offer
        if self.state.offer.has_calendars and (calendars := self._not_now.calendars_of(request)):
            message = f"It waits, perhaps because the calendar {calendars[0]} would close its queue before it ends."
            advice = f"qconf -scal {calendars[0]} shows the times. With a shorter h_rt it may fit before then."
            return Wait("calendar", message, advice, is_inferred=True)
        said = "; ".join(details.scheduler_says[:5]) if details else ""
        message = "It waits for its turn: there is room for it, and the scheduler has not yet given it that."
        assert self.state.empty_room
        queues = ",".join(self.state.empty_room.queues_to_name(request))
        advice = f"Under a quota it can overlook a parallel job. If this one stays, submit it with -q {queues}."
        return Wait("turn", message, queues and advice, evidence=said and f"the scheduler: {said}", is_inferred=True)


def _with_its_start(wait: Wait, reserved: float | None) -> Wait:
    if reserved:
        message = f"{wait.message} The scheduler has reserved room for it at {format_time(reserved)}."
        return wait._replace(message=message, expected_start=reserved, is_estimate=False)
    if wait.is_estimate and wait.expected_start:
        unless = ", unless other jobs take it first"
        message = f"{wait.message} Estimate: there is room by {format_time(wait.expected_start)}{unless}."
        return wait._replace(message=message)
    return wait
