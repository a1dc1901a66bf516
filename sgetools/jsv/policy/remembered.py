"""The rules' answers to recent jobs. A script that submits thousands sends the same requests each time."""

from __future__ import annotations

import time
from bisect import bisect_right

from sgetools.jsv.job import Changes, Job, apply_changes, changes_of
from sgetools.jsv.policy.applying import apply_rules
from sgetools.jsv.policy.rules import Policy

_UNSEEN = frozenset(("JOB_ID", "N", "cwd", "o", "e", "i", "M", "A", "ac", "hold_jid", "hold_jid_ad", "a", "dl"))
"""Parameters that no rule of TOML goes by, but for the name. Neither does one by the command and its arguments."""
_MOST_REMEMBERED = 1000
_KEPT_FOR = 10  # Unix groups change meanwhile.


class RememberedAnswers:
    def __init__(self, policy: Policy) -> None:
        """It is not for a policy with Python rules, which may go by anything."""
        self._policy = policy
        self._goes_by_name = policy.sees_everything or "job_name" in policy.tests
        self._answers: dict[object, Changes] = {}
        self._held_for: object = None

    def apply_to(self, job: Job) -> None:
        """Do as `apply_rules` does."""
        policy, now = self._policy, time.time()
        state = job.complexes, job.surroundings, now // _KEPT_FOR, bisect_right(policy.moments, now)
        if state != self._held_for or len(self._answers) > _MOST_REMEMBERED:
            self._answers, self._held_for = {}, state
        seen = [item for item in job.submission.parameters.items() if item[0] not in _UNSEEN and item[0][:3] != "CMD"]
        key = *seen, self._goes_by_name and job.name, policy.needs_environment and job.is_interactive
        if changes := self._answers.get(key):
            apply_changes(job, changes)
            return
        apply_rules(policy.rules, job)
        if not job.log:  # A warning names its job.
            self._answers[key] = changes_of(job)
