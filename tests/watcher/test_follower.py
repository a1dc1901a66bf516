"""Following execd's log."""

from support import CAPTURES

from sgetools.watcher.follower import LogFollower


def test_a_read_between_the_lines_of_a_failed_start_loses_nothing(tmp_path):
    (path := tmp_path / "messages").touch()
    follower, events = LogFollower(str(path), None), []
    for line in (CAPTURES / "soge-8.1.9/execd-messages").read_text().splitlines(keepends=True):
        with path.open("a") as file:
            file.write(line)
        events += follower.new_events()
    causes = {event.job_id: event.text for event in events if event.kind == "shepherd_failed"}
    assert list(causes) == [15, 16, 17] and "can't chdir" in causes[16]
