"""The JSV that `install` gives to qmaster: policy, then the site's own JSV, then injection."""

from __future__ import annotations

import contextlib
import json
import logging
import os
import sys
import time

from sgetools.grants.requests import Requests, resolve_requests
from sgetools.grants.seal import STORED_AS, seal, terms_of_parameters
from sgetools.grants.signature import sign
from sgetools.gridengine.values import BadValue
from sgetools.home.installation import read_installation
from sgetools.home.places import Home
from sgetools.jsv.fresh_cell import FreshCell
from sgetools.jsv.fresh_complexes import FreshComplexes
from sgetools.jsv.impossible import refuse_impossible
from sgetools.jsv.injection import injected_variables
from sgetools.jsv.job import Job, acceptance, hard_requests
from sgetools.jsv.live_policy import LivePolicy
from sgetools.jsv.loop import serve, take_pipes
from sgetools.jsv.outcomes import Reject, RejectForNow
from sgetools.jsv.parameters import SCOPED, check_change
from sgetools.jsv.policy.steps import Step
from sgetools.jsv.protocol import MAX_LINE_BYTES, REJECT, REJECT_WAIT, Answer, Submission, Unsendable
from sgetools.system.scheduling import take_short_turns

log = logging.getLogger("sgetools.jsv")

_MAX_LOG_BYTES = 8 << 20


class ServerVerifier:
    def __init__(self, home: Home) -> None:
        try:
            self._key = home.read_key()
        except OSError as error:
            self._key = b""
            log.error("jobs go unsigned: %s", error)
        installation = read_installation(home)
        self._has_scopes = installation.engine.capabilities.has_scopes
        self._complexes = FreshComplexes(home, installation.cell)
        self._policy = LivePolicy(home, installation)
        self._unreported = self._policy.refresh(self._complexes.current()[0])
        self._cell = FreshCell(home, installation.cell)

    @property
    def wants_environment(self) -> bool:
        return self._policy.configuration.policy.needs_environment

    @property
    def answers_ahead(self) -> bool:
        return self._policy.configuration.answers_ahead

    def verify(self, submission: Submission) -> Answer:
        complexes, are_fresh = self._complexes.current()
        self._unreported = self._policy.refresh(complexes) or self._unreported
        configuration = self._policy.configuration
        self._cell.follow(configuration.refuses_impossible or configuration.needs_the_cell, self._policy.edited)
        if self._policy.problem:
            self._complexes.hurry()
        if not self._has_scopes:  # Then only a user's text can have sent them.
            submission = submission._replace(
                parameters={k: v for k, v in submission.parameters.items() if k not in SCOPED}
            )
        job = Job(submission, complexes, self._cell.surroundings)
        steps: list[Step] | None = [] if self._policy.configuration.decision_log else None
        answer = self._answer(job, are_fresh, steps)
        if steps is not None:
            self._log_decision(job, answer, steps)
        if self._unreported:
            answer = answer._replace(log=(*answer.log, ("ERROR", f"sgetools: {self._unreported}")))
            self._unreported = ""
        if os.fstat(2).st_size > _MAX_LOG_BYTES:
            os.ftruncate(2, 0)
        return answer

    def _answer(self, job: Job, complexes_are_fresh: bool, steps: list[Step] | None) -> Answer:
        try:
            if job.submission.defect:
                raise Reject(f"sgetools: {job.submission.defect}")
            if self._policy.is_lost:
                raise RejectForNow("sgetools: the site's policy cannot be read. Tell the admins.")
            if not job.surroundings.cell.room and self._policy.configuration.policy.cannot_do_without_the_cell:
                raise RejectForNow("sgetools: the JSV has yet to read the cell's configuration. Try again.")
            self._policy.apply_to(job, steps)
            if self._policy.configuration.refuses_impossible and self._cell.is_recent:
                refuse_impossible(job)
            return self._inject(job, complexes_are_fresh)
        except Reject as refusal:
            self._cell.hurry()
            return Answer(refusal.state, str(refusal), log=tuple(job.log))
        except (BadValue, Unsendable) as error:
            return Answer(REJECT, f"sgetools: {error}")
        except Exception as error:
            log.exception("job %s", job.job_id)
            return Answer(REJECT_WAIT, f"sgetools: the JSV failed on this job ({error!r}). Tell the admins.")

    def _inject(self, job: Job, complexes_are_fresh: bool) -> Answer:
        hard, sealed = hard_requests(job), self._seal(job)
        if not all(job.complexes.get(name) for texts in hard.values() for name in texts):
            self._complexes.hurry()
            return acceptance(job, environment=injected_variables(Requests(), job.complexes, "") | sealed)
        # An argument can imitate these lists. Sent back, they become what the scheduler debits.
        # Even an empty scoped list gets a serial job rejected, so only those that the job has are sent.
        scoped = {name: text for name in ("master_l_hard", "slave_l_hard") if (text := job.parameters.text(name))}
        believed = {"l_hard": job.parameters.text("l_hard") or None, **scoped}
        for name, value in believed.items():
            check_change(name, value)
        requests = resolve_requests(hard, job.complexes, job.reservation)
        signature = sign(self._key, job.job_id, job.user, requests) if complexes_are_fresh and self._key else ""
        return acceptance(job, believed, injected_variables(requests, job.complexes, signature) | sealed)

    def _seal(self, job: Job) -> dict[str, str | None]:
        """A job whose terms cannot be sealed is checked on its host as if it had been altered."""
        text = seal(self._key, job.job_id, job.user, terms_of_parameters(job.parameters.snapshot()))
        is_sendable = len(text) < MAX_LINE_BYTES - 100 and text.isascii() and text.isprintable() and "  " not in text
        return {STORED_AS: text.rstrip() if self._key and is_sendable else "none"}

    def _log_decision(self, job: Job, answer: Answer, steps: list[Step]) -> None:
        decision = {
            "time": round(time.time(), 3),
            "job_id": job.job_id,
            "user": job.user,
            "result": answer.state.lower(),
        }
        decision |= {"message": answer.message, "rules": [step._asdict() for step in steps]}
        try:
            with open(self._policy.configuration.decision_log, "ab", buffering=0) as file:
                file.write(json.dumps(decision).encode() + b"\n")
        except OSError as error:
            log.error("cannot log the decision: %s", error)


def main() -> None:
    home = Home(sys.argv[2])
    pipes = take_pipes(home.jsv_log)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    with contextlib.suppress(OSError):
        os.chdir("/")
    with contextlib.suppress(ImportError, OSError):
        take_short_turns()  # While qmaster waits for us, it spins or sleeps 10 ms.
    serve(ServerVerifier(home), *pipes)


def check() -> None:
    """Run by the entry script before it commits itself to Python."""
    read_installation(Home(sys.argv[2]))
