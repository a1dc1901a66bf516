"""A hook and a qmaster whose answers are behind."""

from types import SimpleNamespace

import pytest
from histories import details

from sgetools.gridengine.job_details import TaskDetails
from sgetools.gridengine.task_key import TaskKey
from sgetools.hooks import own_job, provision

CONTEXT = SimpleNamespace(home=None, spool=SimpleNamespace(job_id=7, task=TaskKey(7, 1)))
WAITING = details()
STARTED = WAITING._replace(tasks={1: TaskDetails(start_time=1)})
RUNNING, ENDED = (SimpleNamespace(task=TaskKey(job, 1)) for job in (5, 6))


@pytest.fixture
def answers(monkeypatch):
    """The last is given for good."""
    left = []
    monkeypatch.setattr(own_job, "_ASK_EVERY", 0.01)
    monkeypatch.setattr(own_job, "read_installation", lambda home: SimpleNamespace(cell=None))
    monkeypatch.setattr(own_job, "fetch_many_details", lambda *_: left.pop(0) if left[1:] else left[0])
    return left


def test_it_asks_until_its_task_has_started(answers):
    answers += [{}, {7: WAITING}, {7: STARTED}, {}]
    assert own_job.fetch_with_own(CONTEXT, 60) == {7: STARTED}


def test_only_a_share_that_a_fresh_answer_lacks_is_taken(answers):
    answers += [{5: WAITING, 7: WAITING}, {5: STARTED, 7: STARTED}]
    assert provision._ended_for_qmaster(CONTEXT, [RUNNING, ENDED]) == [ENDED]


def test_no_share_is_taken_while_the_answers_stay_behind(answers, monkeypatch):
    monkeypatch.setattr(own_job, "_CATCHES_UP_WITHIN", 0.05)
    answers.append({5: WAITING, 7: WAITING})
    assert provision._ended_for_qmaster(CONTEXT, [RUNNING, ENDED]) == []
