"""What an accounting entry says by itself."""

import pytest
from histories import entry
from hypothesis import given
from hypothesis import strategies as st

from sgetools.diagnosis.accounted import diagnosed_record, outcome_from, record_from
from sgetools.gridengine.accounting import Entry

H_RT = {"category": "-l h_rt=60"}
NO_USE = {"wallclock": 0, "cpu": 0, "max_rss": 0}


@pytest.mark.parametrize(
    "accounted, expected",
    [
        (entry(24, 137), "rescheduled"),
        (entry(25, 0), "rescheduled"),
        (entry(end_time=0), "completed"),
        (entry(25, 99), "exit_status 99"),
        (entry(21, 0, (None, None, None)), "host_failure"),
        (entry(19), "host_failure"),
        (entry(37, 137, **H_RT), "limit_exceeded h_rt"),
        (entry(37, 3, **H_RT), "limit_exceeded h_rt"),
        (entry(37, 137), "limit_exceeded"),
        (entry(37, 137, reservation=2), "reservation_ended"),
        (entry(37, 0, (0, 10, 900), **H_RT | NO_USE), "limit_exceeded h_rt"),
        (entry(0, 0, **NO_USE), "deleted"),
        (entry(100, 143, deleted_by="bea@login"), "deleted"),
        (entry(100, 143, deleted_by="execd@n1", **H_RT), "limit_exceeded h_rt"),
        (entry(46, 137), "limit_exceeded h_vmem"),
        (entry(52, 137), "out_of_memory"),
        (entry(100, 139), "signal SIGSEGV"),
        (entry(0, 139), "exit_status 139"),
        (entry(28), "start_failed"),
        (entry(15), "unknown"),
    ],
)
def test_outcomes(accounted, expected):
    assert record_from(accounted).outcome.label == expected


AMOUNTS = st.sampled_from((0, 29, 57.6, 58.4, 59, 60, 60.4, 61, 120, 200))
LIMITS = ("h_rt", "s_rt", "h_cpu", "s_cpu", "h_vmem", "s_vmem", "h_rss", "h_fsize", "s_fsize")


@given(
    st.sampled_from((0, 37, 100, 44)),
    st.sampled_from((0, 1, 137, 138, 152, 153)),
    st.dictionaries(st.sampled_from(LIMITS), st.sampled_from((30, 60)), max_size=3),
    st.lists(st.tuples(AMOUNTS, AMOUNTS, AMOUNTS, AMOUNTS, st.integers(1, 2)), min_size=8, max_size=20),
)
def test_the_remembered_outcome_is_the_true_one(failed, status, limits, uses):
    category = "-l " + ",".join(f"{name}={value}" for name, value in limits.items())
    for ran, cpu, vmem, rss, slots in uses:
        each = entry(failed, status, (0, 9, 9 + ran), cpu=cpu, max_vmem=vmem, max_rss=rss, slots=slots)
        each = each._replace(category=category)
        assert outcome_from(each) == record_from(each).outcome


def test_a_damaged_reservation_does_not_change_the_outcome_of_later_entries():
    for each in (entry(37, 139, reservation=-1), entry(37, 139)):
        assert outcome_from(each) == record_from(each).outcome


AMOUNTS = st.sampled_from([0, 0.4, 7, 40 << 20, 3 << 30])


@given(
    st.sampled_from([0, 1, 5.7, 4000]), AMOUNTS, AMOUNTS, AMOUNTS, st.sampled_from([0, 3]), st.sampled_from([0, 0.6])
)
def test_the_quick_record_of_a_success_is_the_diagnosed_one(ran, cpu, rss, vmem, task, fraction):
    start, texts = 1_700_000_100 + fraction, ("", "job", "ann", "", "all.q", "n1")
    entry = Entry(7, task, *texts, start - 9, start, start + ran, 0, 0, ran, cpu, rss, vmem, 2, "", "-l h_rt=5", 0, "")
    assert record_from(entry) == diagnosed_record(entry)
