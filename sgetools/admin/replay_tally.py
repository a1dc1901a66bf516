"""What one policy would have done to past jobs, added up by rule and by user."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from sgetools.admin.replayed_job import NewLimit, Outcome
from sgetools.gridengine.limits import format_amount
from sgetools.gridengine.past_jobs import Use
from sgetools.jsv.policy.rules import Policy
from sgetools.jsv.policy.steps import EXEMPTION

COUNTS = ("refused", "changed", "moved", "would_have_died")
_EXAMPLES = 3
# For each kind of limit: its place in a job's use, and what that is counted in.
_MEASURES = {"rt": (1, 1), "cpu": (2, 1), "vmem": (3, 1), "rss": (4, 1024)}


class Tally:
    def __init__(self, policy: Policy, *, enforces_rss: bool, listing: bool) -> None:
        self._policy = policy
        self._measures = {kind: each for kind, each in _MEASURES.items() if enforces_rss or kind != "rss"}
        self._rules: dict[str, Counter[str]] = defaultdict(Counter)
        self._users: dict[str, Counter[str]] = defaultdict(Counter)
        self._examples: dict[tuple[str, str], dict[str, dict[str, Any]]] = defaultdict(dict)
        self._rows: list[dict[str, Any]] | None = [] if listing else None

    def watches(self, outcome: Outcome) -> bool:
        """Return whether each job with this outcome has to be looked at."""
        return bool(outcome.limits or (self._rows is not None and (outcome.refusal or outcome.changes)))

    def watch(self, owner: str, number: int, outcome: Outcome, use: Use) -> None:
        fatal = self._fatal_limit(outcome, use) if use else None
        if fatal:
            limit, used = fatal
            self._rules[limit.rule]["would_have_died"] += 1
            self._users[owner]["would_have_died"] += 1
            if self._wants_example(limit.rule, "would_have_died", owner):
                words = (
                    f"used {format_amount(limit.name, used)} of {limit.name}={format_amount(limit.name, limit.amount)}"
                )
                self._add_example(limit.rule, "would_have_died", owner, number, words)
        if self._rows is not None:
            changes = [] if outcome.refusal else [each for s in outcome.steps if not s.warn_only for each in s.changes]
            row = {"job_id": number, "user": owner, "refusal": outcome.refusal, "changes": changes}
            self._rows.append(row | {"would_have_died_at": fatal and fatal[0].name})

    def add(self, owner: str, example: int, outcome: Outcome, jobs: int) -> None:
        """Count so many jobs that are alike."""
        counts = {"jobs": True, "refused": outcome.refusal, "changed": outcome.changes, "moved": outcome.is_moved}
        self._users[owner].update({key: jobs for key, holds in counts.items() if holds})
        for step in {step.rule: step for step in outcome.steps if step.refusal or step.changes != [EXEMPTION]}.values():
            if step.refusal or step.warn_only or not outcome.refusal:
                result = "refused" if step.refusal else "changed"
                self._rules[step.rule][result] += jobs
                if self._wants_example(step.rule, result, owner):
                    self._add_example(step.rule, result, owner, example, step.refusal or "; ".join(step.changes))

    def as_data(self) -> dict[str, Any]:
        rules = [
            {"rule": rule.name, "warn_only": rule.warn_only}
            | {key: self._rules[rule.name][key] for key in COUNTS if key != "moved"}
            | {"examples": [each for result in COUNTS for each in self._examples[rule.name, result].values()]}
            for rule in self._policy.rules
        ]
        users: list[dict[str, Any]] = [
            {"user": user} | {key: own[key] for key in ("jobs", *COUNTS)} for user, own in self._users.items()
        ]
        users.sort(key=lambda row: (-row["refused"] - row["would_have_died"], -row["changed"], row["user"]))
        totals = {key: sum(own[key] for own in self._users.values()) for key in COUNTS}
        return totals | {"rules": rules, "users": users} | ({} if self._rows is None else {"listed": self._rows})

    def _fatal_limit(self, outcome: Outcome, use: Sequence[bytes | float]) -> tuple[NewLimit, float] | None:
        """Return a new limit that the job went past, and what it used for each slot."""
        try:
            slots = max(1.0, min(float(use[0]), outcome.most_slots))
            for limit in outcome.limits:
                if measure := self._measures.get(kind := limit.name[2:]):
                    used = float(use[measure[0]]) * measure[1] / (1 if kind == "rt" else slots)
                    if limit.amount < used < 2**63:
                        return limit, used
        except ValueError:  # The record is damaged.
            pass
        return None

    def _wants_example(self, rule: str, result: str, owner: str) -> bool:
        """Each is of another user."""
        return len(examples := self._examples[rule, result]) < _EXAMPLES and owner not in examples

    def _add_example(self, rule: str, result: str, owner: str, number: int, words: str) -> None:
        self._examples[rule, result][owner] = {"job_id": number, "user": owner, "result": result, "detail": words}
