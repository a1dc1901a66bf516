"""A spool directory whose file server has another time."""

import os
import time

import pytest

from sgetools.gridengine.spool_clock import measure_the_clock, modified_ms


@pytest.mark.parametrize(("ahead", "correction"), [(40, 40), (-40, -40), (1, 0)])
def test_later_files_get_this_hosts_time_and_earlier_ones_keep_theirs(tmp_path, monkeypatch, ahead, correction):
    (tmp_path / "sgetools").mkdir()
    (file := tmp_path / "config").touch()
    server, real_time = int(time.time()), time.time
    monkeypatch.setattr(time, "time", lambda: real_time() - ahead)
    measure_the_clock(str(tmp_path)), measure_the_clock(str(tmp_path))
    for stamp, by_the_host in ((server - 1, server - 1), (server + 9, server + 9 - correction)):
        os.utime(file, (stamp, stamp))
        assert modified_ms(str(file), str(tmp_path)) == 1000 * by_the_host
