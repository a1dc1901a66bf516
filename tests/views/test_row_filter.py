"""The page's filter, on rows made from plain values."""

import contextlib

import pytest
from histories import entry
from hypothesis import given
from hypothesis import strategies as st

from sgetools.errors import SgetoolsError
from sgetools.history.facts import Facts
from sgetools.history.reconcile import reconcile
from sgetools.views.job_row import row_of
from sgetools.views.page.row_filter import RowFilter

TIMED_OUT = {"failed": 37, "status": 137, "category": "-l h_rt=60"}
JOBS = {
    1: [entry(name="Blast")],
    2: [entry(0, 1, task=1), entry(0, 1, task=2), entry(**TIMED_OUT, task=3, host="n2.example.org")],
    3: [entry(**TIMED_OUT, owner="bea", queue="long.q", project="moon")],
}
JOBS = {job: [each._replace(job_id=job) for each in entries] for job, entries in JOBS.items()}
ROWS = [row_of(reconcile(Facts(job, entries))[0]) for job, entries in JOBS.items()]
CASES = {
    "blast": [1],
    "bea,1": [1, 3],
    "reason:h_rt": [2, 3],
    "Reason: h_rt host:n1": [3],
    "reason:h_rt and host:n2": [2],
    "reason:exit_status host:n2": [],
    "reason:completed | project:moon": [1, 3],
    "queue:long.* or job:<2": [1, 3],
    "state:failed until:2023-11-01": [],
    "state:completed,held since:2023-11-01": [1],
    "user:an": [],
}


@pytest.mark.parametrize(("text", "jobs"), CASES.items())
def test_what_passes(text, jobs):
    assert [row["job_id"] for row in RowFilter(text).select(ROWS)] == jobs


@given(st.lists(st.sampled_from([*CASES, " ", " or ", ",", ":", "*", "[", "since:", "job:", "priority:1"]), max_size=5))
def test_any_text_is_refused_or_read_and_a_search_would_miss_nothing(pieces):
    with contextlib.suppress(SgetoolsError):
        wanted = RowFilter(" ".join(pieces))
        assert all(any(map(wanted.may_pass, JOBS[row["job_id"]])) for row in wanted.select(ROWS))
