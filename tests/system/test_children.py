"""Child processes: what they inherit, and what is left when they fail."""

import os
import time

import psutil
import pytest

from sgetools.system import children
from sgetools.system.children import Errand
from sgetools.system.privileges import Account
from sgetools.watcher.courier import Courier

ME = Account(os.getuid(), os.getgid())


def test_a_child_can_run_errands_while_its_parent_has_one_that_will_not_die(monkeypatch):
    undying = children.fork(lambda: time.sleep(60))
    monkeypatch.setattr(children, "_abandoned", [undying])
    try:
        assert Errand(lambda: Errand(lambda: b"done", ME).result(20), ME).result(20) == b"done"
    finally:
        os.kill(undying, 9)
        os.waitpid(undying, 0)


def test_a_child_holds_none_of_its_parents_files(tmp_path):
    with open(tmp_path / "lock", "w") as lock, pytest.raises(OSError, match="Bad file descriptor"):
        Errand(lambda: os.fstat(lock.fileno()), ME).result(20)


def test_a_host_that_cannot_fork_costs_the_watcher_nothing(monkeypatch):
    def refuse():
        raise BlockingIOError("no more processes")

    courier, before = Courier("test", ME, patience=20), psutil.Process().num_fds()
    with monkeypatch.context() as patch:
        patch.setattr(os, "fork", refuse)
        assert not courier.ask(lambda: b"answer", 20) and courier.trouble == "no more processes"
    assert courier.ask(lambda: b"answer", 20) == b"answer" and not courier.trouble
    assert psutil.Process().num_fds() <= before
