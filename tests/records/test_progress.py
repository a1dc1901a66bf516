"""A job's progress, kept in its context."""

from hypothesis import given
from hypothesis import strategies as st

from sgetools.records.progress import Progress, context_for, read_progress
from sgetools.system.text import printable


@given(st.integers(0, 100), st.text(max_size=50), st.none() | st.integers(1, 75000))
def test_progress_survives_a_context_that_cannot_quote(percent, message, task):
    context = dict(item.split("=") for item in context_for(Progress(percent, message), task, 100.5).split(","))
    assert read_progress(context, task) == (percent, printable(message).strip())
    assert read_progress(context, task, 100.9) and not read_progress(context, task, 101)
    assert read_progress(context, (task or 0) + 64) is None
