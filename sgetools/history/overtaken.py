"""Bringing qstat's lines up to date where they are older than the files and the accounting beside them."""

from __future__ import annotations

from collections import Counter

from sgetools.gridengine.failures import EXIT_TO_ERROR
from sgetools.gridengine.job_list import ListedJob
from sgetools.history.attempt import Attempt
from sgetools.history.facts import Facts


def up_to_date(facts: Facts, listed_at: float) -> Facts:
    """Tasks that waited then may have ended since, and tasks that ran may wait again."""
    filed = [Attempt.of(file.record) for file in facts.files if not file.record.pe_task_id]
    accounted = [Attempt(entry) for entry in facts.entries if not entry.pe_task]
    latest = {each.entry.task.number: each for each in (*filed, *accounted) if each.entry.end_time >= listed_at - 1}
    ended = [
        task
        for task, each in latest.items()
        if each.entry.start_time >= listed_at - 1
        and not (each.may_run_again or each.entry.exit_status == EXIT_TO_ERROR)
    ]
    # A host takes a rescheduling for a deletion, and its entry may have no times.
    unexplained = Counter(each.entry.task.number for each in filed)
    unexplained.subtract(each.entry.task.number for each in accounted if each.entry.requeued)

    def now(line: ListedJob) -> ListedJob | None:
        if not line.has_started:
            return line.without(ended)
        last = latest.get(task := next(line.task_numbers()))
        if not last or (last.entry.start_time or last.entry.end_time) < line.start_time - 1:
            return line
        waits_again = last.may_run_again or (last.outcome.reason == "deleted" and unexplained[task] <= 0)
        return line._replace(code="Rq", queue="", host="", start_time=0) if waits_again else line

    return facts._replace(listed=list(filter(None, map(now, facts.listed))))
