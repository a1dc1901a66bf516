"""A list from qstat that is older than the files."""

from histories import T, entry, file, listed, timeless
from hypothesis import given
from hypothesis import strategies as st

from sgetools.history.facts import Facts
from sgetools.history.overtaken import up_to_date


def codes(listed_at, *facts):
    return [line.code for line in up_to_date(Facts(7, *facts), T + listed_at).listed]


def test_a_job_that_waited_has_ended_unless_it_was_sent_back():
    ends = ([entry()], [entry(25, 99)], [entry(times=(0, 1, 2))])
    assert [codes(5, entries, [], [], [listed("qw")]) for entries in ends] == [[], ["qw"], ["qw"]]


def test_a_job_that_ran_waits_again_once_accounting_says_so():
    killed, running = [file("deleted")], [listed("r", 10)]
    assert (codes(65, [timeless()], killed, [], running), codes(65, [], killed, [], running)) == (["Rq"], ["r"])
    assert codes(71, [timeless()], killed, [], [listed("Rr", 71)]) == ["Rr"]


@given(st.integers(1, 4), st.sets(st.integers(1, 30)))
def test_a_line_without_some_tasks_has_the_others(step, gone):
    line = listed("qw", tasks=[range(2, 15, step), range(20, 22)])
    left = line.without(gone)
    assert list(left.task_numbers() if left else []) == [task for task in line.task_numbers() if task not in gone]
