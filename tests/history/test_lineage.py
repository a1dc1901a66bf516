"""Which facts belong to one job, where several have had its number."""

import pytest
from histories import T, details, entry, event, file, listed, logged, timeless

from sgetools.history.facts import Facts
from sgetools.history.lineage import split

DAY, YEAR = 86400, 365 * 86400
LATER = (YEAR, YEAR + 10, YEAR + 70)


def sizes(facts):
    """How many facts each job got."""
    return [len(own.entries) + len(own.files) + len(own.events) + len(own.listed) for own in split(facts)]


ONE_JOB = {
    "tasks of an array": Facts(7, [entry(task=1), entry(times=(0, DAY, DAY + 5), task=2)]),
    "a rerun, with times": Facts(7, [entry(25, 137), entry(times=(72, DAY, DAY + 5))]),
    "a rerun, with no times": Facts(7, [timeless(written=900), entry(times=(70, DAY, DAY + 5))]),
    "a rerun at the end of the file": Facts(7, [timeless()], listed=[listed("Rq", 70)], details=details(70)),
    "an array whose submission a rerun has reset": Facts(
        7, [entry(task=1), timeless(written=DAY + 9, task=2), entry(times=(DAY, DAY + 1, DAY + 9), task=2)]
    ),
    "a rerun that is not yet accounted": Facts(7, files=[file("deleted")], listed=[listed("Rq", 72)]),
    "a failed start, written before an entry that ended earlier": Facts(
        7, [timeless(26, written=5, submission_time=T + 30)], listed=[listed("Eqw", 30)], details=details(30)
    ),
    "the same with no submission time": Facts(7, [timeless(26, written=5)], listed=[listed("Eqw", 30)]),
    "an error that was cleared": Facts(7, [entry(28, times=(0, 10, 10)), entry(times=(0, DAY, DAY + 5))]),
    "parallel tasks of a running job": Facts(
        7,
        [entry(times=(20, 20, 30), pe_task="1.n2"), entry(times=(900, 900, 950), pe_task="2.n2")],
        listed=[listed("r", 10)],
        details=details(),
    ),
    "an array that runs, known only from the list": Facts(
        7, [entry(task=1)], listed=[listed("r", DAY, [range(2, 3)])]
    ),
    "a rerun that runs, known only from the list": Facts(7, [entry(25, 137)], listed=[listed("Rr", DAY)]),
    "a job that is listed for a moment after its end": Facts(7, [entry()], listed=[listed("r", 10)]),
    "a file from a log line": Facts(7, [entry(26)], [file("start_failed", (None, None, 72), owner=None)]),
    "a logged deletion": Facts(7, [entry(100, 137)], events=[logged("deleted", 72)]),
    "a late event": Facts(7, [entry()], events=[event("removed", 900, submission_time=0)]),
    "the host's entry after a qdel -f": Facts(7, [entry(), timeless(21)]),
}  # fmt: skip
TWO_JOBS = {
    "far apart": (Facts(7, [entry(), entry(times=LATER)]), [1, 1]),
    "within a second": (Facts(7, [entry(), entry(times=(70, 70, 71))]), [1, 1]),
    "of two owners": (Facts(7, [entry(25, 137), entry(owner="bea")]), [1, 1]),
    "an array and a plain job": (Facts(7, [entry(task=2), entry()]), [1, 1]),
    "after an array with a failed task": (
        Facts(7, [entry(0, 1, task=1), entry(task=2), entry(times=LATER, task=3)]), [2, 1],
    ),
    "after a job that was deleted in error state": (Facts(7, [entry(28), entry(times=(80, 90, 99))]), [1, 1]),
    "after a job that was rescheduled and deleted": (Facts(7, [timeless(written=99), entry(times=LATER)]), [1, 1]),
    "the newer one rescheduled": (Facts(7, [entry(), timeless(written=DAY), entry(times=(900, 950, DAY))]), [1, 2]),
    "the newer one waits": (
        Facts(7, [entry(0, 1)], [file("exit_status")], listed=[listed("qw", YEAR)], details=details(YEAR)), [2, 1],
    ),
    "the newer one runs, known only from the list": (Facts(7, [entry(0, 1)], listed=[listed("r", DAY)]), [1, 1]),
    "the newer one has only a file": (Facts(7, [entry()], [file("signal", LATER)]), [1, 1]),
    "the older one has only a file": (Facts(7, [entry(times=LATER)], [file("signal")]), [1, 1]),
    "the newer one was deleted while it waited": (
        Facts(7, [entry()], events=[event("deleted", YEAR + 5, submitted=YEAR)]), [1, 1],
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", ONE_JOB)
def test_one_job(name):
    assert split(ONE_JOB[name]) == [ONE_JOB[name]]


@pytest.mark.parametrize("name", TWO_JOBS)
def test_two_jobs(name):
    facts, expected = TWO_JOBS[name]
    older, newer = split(facts)
    assert sizes(facts) == expected and (older.listed, older.details) == ((), None) and newer.listed == facts.listed


def test_no_facts_are_no_job():
    assert split(Facts(7)) == []
