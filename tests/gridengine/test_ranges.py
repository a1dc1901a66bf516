"""Task ranges, for a person and for qsub."""

from hypothesis import given
from hypothesis import strategies as st

from sgetools.gridengine.ranges import format_ranges, parse_ranges, ranges_for_qsub


@given(st.sets(st.integers(1, 40), min_size=1))
def test_ranges_hold_exactly_their_tasks(numbers):
    assert [task for tasks in parse_ranges(format_ranges(numbers)) for task in tasks] == sorted(numbers)


@given(st.sets(st.integers(0, 20)), st.integers(1, 10))
def test_each_range_for_qsub_has_the_arrays_step(places, step):
    numbers = sorted(3 + place * step for place in places)
    ranges = [tasks for text in ranges_for_qsub(numbers, step) for tasks in parse_ranges(text)]
    assert [task for tasks in ranges for task in tasks] == numbers and {tasks.step for tasks in ranges} <= {step}
