"""What one policy would have done to past jobs, added up by rule and by user."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Any

from sgetools.admin.replayed_job import NewLimit, Outcome
from sgetools.gridengine.accounting import Entry
from sgetools.gridengine.limits import format_amount
from sgetools.gridengine.past_jobs import Use
from sgetools.jsv.policy.rules import Policy
from sgetools.jsv.policy.steps import EXEMPTION

COUNTS = ("refused", "changed", "moved", "would_have_died")
_EXAMPLES = 3


class Tally:
    def __init__(self, policy: Policy, *, enforces_rss: bool, listing: bool) -> None:
        self._policy = policy
        self._enforces_rss = enforces_rss
        self._rules: dict[str, Counter[str]] = defaultdict(Counter)
        self._users: dict[str, Counter[str]] = defaultdict(Counter)
        self._examples: dict[tuple[str, str], dict[str, dict[str, Any]]] = defaultdict(dict)
        self._rows: list[dict[str, Any]] | None = [] if listing else None

    def limits_for(self, outcome: Outcome, slots: int) -> list[NewLimit]:
        """Return the outcome's new limits that accounting can be held against, each for all of so many slots."""
        slots = max(1, min(slots, outcome.most_slots))
        kinds = [kind for kind in Use._fields if self._enforces_rss or kind != "rss"]
        return [
            limit._replace(amount=limit.amount * (1 if limit.name[2:] == "rt" else slots))
            for limit in outcome.limits
            if limit.name[2:] in kinds
        ]

    def watch(self, owner: str, number: int, outcome: Outcome, limits: list[NewLimit], use: Use | None) -> None:
        """Look at one job."""
        fatal = None
        for limit in limits if use else ():
            if limit.amount < (used := getattr(use, limit.name[2:])) < 2**63:
                fatal = limit.name
                self._rules[limit.rule]["would_have_died"] += 1
                self._users[owner]["would_have_died"] += 1
                if self._wants_example(limit.rule, "would_have_died", owner):
                    words = (
                        f"used {format_amount(fatal, used)}, and {fatal} allows {format_amount(fatal, limit.amount)}"
                    )
                    self._add_example(limit.rule, "would_have_died", owner, number, words)
                break
        if self._rows is not None and (outcome.refusal or outcome.changes):
            changes = [] if outcome.refusal else [each for s in outcome.steps if not s.warn_only for each in s.changes]
            row = {"job_id": number, "user": owner, "refusal": outcome.refusal, "changes": changes}
            self._rows.append(row | {"would_have_died_at": fatal})

    def add(self, first: Entry, outcome: Outcome, jobs: int) -> None:
        """Count so many jobs that are like the first."""
        owner, example, is_moved = first.owner, first.job_id, outcome.shuts_out(first.queue)
        counts = {"jobs": True, "refused": outcome.refusal, "changed": outcome.changes, "moved": is_moved}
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

    def _wants_example(self, rule: str, result: str, owner: str) -> bool:
        """Each is of another user."""
        return len(examples := self._examples[rule, result]) < _EXAMPLES and owner not in examples

    def _add_example(self, rule: str, result: str, owner: str, number: int, words: str) -> None:
        self._examples[rule, result][owner] = {"job_id": number, "user": owner, "result": result, "detail": words}
