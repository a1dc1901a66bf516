"""A job on hold: who holds it, who can release it, and the chain of jobs that it waits for."""

from __future__ import annotations

from collections.abc import Callable

from sgetools.errors import SgetoolsError
from sgetools.gridengine.job_list import ListedJob
from sgetools.history.one_job import find_job, with_holds
from sgetools.views.waiting.cell_state import CellState, predecessors_of
from sgetools.views.waiting.wait import Wait

_HELD_BY = {"user": "qhold or qsub -h", "operator": "an operator", "system": "a manager"}
_MOST_SHOWN = 6


def explain_hold(state: CellState, line: ListedJob, name: str, explain: Callable[[ListedJob], Wait]) -> Wait:
    """`name` is the job or the task as qrls takes it, and `explain` tells why a job that is not held waits."""
    holds, (chain, advice) = _holders_of(line), _chain(state, line, explain)
    if holds:
        message = f"Held by {holds}{f', and it {chain}' * bool(chain)}."
    else:
        message = f"Held: it {chain}." if chain else "Held."
    if by_admins := [kind for kind in line.holds if kind != "user"]:
        who = "a manager" if "system" in by_admins else "an operator or a manager"
        advice = f"Ask the admins. Only {who} can release this hold, with qrls -h {''.join(k[0] for k in by_admins)}."
        advice += f" {line.owner} can release the other." * ("user" in line.holds)
    elif line.holds:
        advice = f"{line.owner} or a manager can release the hold. {advice}".strip()
    fix = f"qrls {name}" * (line.holds == ("user",))
    return Wait("dependency" if chain else "hold", message, advice, fix=fix)


def _holders_of(line: ListedJob) -> str:
    return " and by ".join(_HELD_BY[kind] for kind in line.holds)


def _chain(state: CellState, line: ListedJob, explain: Callable[[ListedJob], Wait]) -> tuple[str, str]:
    """Return the way to the root that is least likely to end by itself, and advice on that root."""
    if not (first := predecessors_of([line])):
        return "", ""
    before: dict[int, int] = dict.fromkeys(first, 0)
    waiting = list(first)
    for job in waiting:  # It grows, breadth first.
        for earlier in predecessors_of(state.listing.get(job, ())):
            if earlier not in before:
                before[earlier] = job
                waiting.append(earlier)
    roots = [(job, each) for job in waiting for each in state.listing.get(job, ()) if not each.waits_for]
    root, root_line = min(roots, key=lambda pair: _rank(state, pair[1]), default=(first[0], None))
    path = [root]
    while before[path[0]]:
        path.insert(0, before[path[0]])
    steps = [f"job {job}" for job in path]
    steps[0] += f" (one of {len(first)})" * (len(first) > 1)
    if len(steps) > _MOST_SHOWN:
        steps[2:-1] = [f"{len(steps) - 3} more in a row, the last of them"]
    end, advice = _root_in_words(state, root_line, explain) if root_line else ("", "")
    return f"waits for {', which waits for '.join(steps)}".replace("them, which waits", "them waiting") + end, advice


def _rank(state: CellState, line: ListedJob) -> int:
    if line.state == "pending" and state.empty_room and not state.empty_room.fit(state.request_of(line, None)).fits:
        return 1
    return {"error": 0, "held": 2, "pending": 3, "suspended": 4}.get(line.state, 5)


def _root_in_words(state: CellState, line: ListedJob, explain: Callable[[ListedJob], Wait]) -> tuple[str, str]:
    see = f"See sgetools why {line.job_id}."
    if line.has_started:
        return f", which is {line.state} on {line.host}", ""
    if line.state == "error":
        return f", which is in error{_error_of(state, line)}", see
    if line.state == "held":
        holders = _holders_of(with_holds([line], state.sources.qmaster.held([line.owner]))[0])
        return ", which is held" + f" by {holders}" * bool(holders), see
    wait = explain(line)
    return f", which {wait.message.removeprefix('It ').partition('. ')[0].rstrip('.')}", see * (wait.can_run is False)


def _error_of(state: CellState, line: ListedJob) -> str:
    number = next(line.task_numbers())
    try:
        attempts = find_job(state.sources, line.job_id, number if line.tasks else None).ended.get(number, ())
    except SgetoolsError:
        return ""
    if not attempts:
        return ""
    record = attempts[-1].record
    cause = state.sources.site_words.cause_of(record)
    return f" because {cause.wording}" if cause else f" ({record.verdict.message.rstrip('.')})"
