"""The page's rounds, on a home without a cell."""

from sgetools.home.places import Home
from sgetools.views.page import rounds


def test_a_refresh_that_fails_is_named_beside_the_last_round_until_one_succeeds(tmp_path, monkeypatch):
    def fail(*_):
        raise OSError("Stale file handle")

    monkeypatch.setattr(rounds, "INTERVAL", 0)
    monkeypatch.setattr(rounds, "_QUICK", 60)
    page = rounds.Rounds(None, Home(str(tmp_path)))
    first = page.current()
    with monkeypatch.context() as broken:
        broken.setattr(rounds, "describe_cluster", fail)
        stale = page.current()
    assert stale.cluster is first.cluster
    assert stale.problems[0].startswith("The refresh failed: Stale file handle. The queue is shown as it was at ")
    assert page.current().problems == first.problems
