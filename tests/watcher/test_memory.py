"""What the watcher keeps across its own restarts."""

import json
import os
import re
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from sgetools.diagnosis.evidence import AttemptSetup, Evidence, Limit, Peaks
from sgetools.diagnosis.rules import diagnose
from sgetools.gridengine.execd_log import ExecdEvent
from sgetools.home.places import NodeState
from sgetools.watcher import memory
from sgetools.watcher.follower import Position
from sgetools.watcher.jobs import ProcessSample, TrackedJob
from sgetools.watcher.snapshot import SnapshotMaker


@given(st.data())
def test_any_damage_to_the_memory_is_noticed_or_harmless(tmp_path_factory, data):
    node = NodeState(str(tmp_path_factory.mktemp("spool")))
    os.mkdir(node.path)
    attempt = AttemptSetup(7, 1, 5, "node1", limits={"h_rt": Limit(3)})
    job = TrackedJob(attempt, Peaks(pids=(1,), series=((1, 2, 3),)), [ExecdEvent(1, "limit", 7, 1, "", 0, 0, "", "")])
    memory.save(node, Position(1, 2), jobs := {"/spool/active_jobs/7.1": job})
    assert memory.load(node) == (Position(1, 2), jobs)
    text = Path(node.watcher_memory).read_text()
    place = data.draw(st.sampled_from(list(re.finditer(r'"[^"]*"|\d+|false|\[[^][]*]', text))))
    other = data.draw(st.sampled_from(["null", '"x"', "-1", "[]", "{}", "1e999", "[[1]]"]))
    Path(node.watcher_memory).write_text(text[: place.start()] + other + text[place.end() :])
    position, loaded = memory.load(node)
    for each in loaded.values():
        each.add_sample([ProcessSample(1, 1, "sh", "running", 1, 1, 1)], 10)
        assert json.loads(SnapshotMaker().make([each]))["jobs"]
        assert diagnose(Evidence(each.attempt, 9, events=each.events))
    assert position is None or position.offset >= 0
