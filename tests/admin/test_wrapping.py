"""Our entry script in a queue's setting, and the site's commands behind it, with no cell."""

import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgetools.admin.launcher import is_static
from sgetools.admin.wrapping import unwrap, wrap
from sgetools.gridengine.attributes import join_overrides
from sgetools.gridengine.hook_commands import expand, relayed_variables
from sgetools.gridengine.host_names import parse_aliases
from sgetools.home.installation import Setting

SCRIPT = "/home/prolog"
OURS = f"root@/usr/bin/env -i {SCRIPT}"
commands = st.sampled_from(["NONE", "/site/a", "root@/site/b $job_id x=1", "/site/c $stdout_path"])


@given(commands, st.dictionaries(st.sampled_from(["n1", "n2.example.org", "@gpus"]), commands), st.lists(commands))
def test_a_setting_is_restored_with_no_record_of_it(default, overrides, inherited):
    original = join_overrides({"": default} | overrides)
    assert unwrap(wrap(original, OURS, inherited), [SCRIPT], []) == original


def test_the_setting_does_not_grow_with_the_hosts():
    assert wrap("NONE", OURS, [f"/site/for-host-{number} $job_id" for number in range(1000)]) == OURS


@pytest.mark.parametrize("edit, original", [("", "NONE,[n1=/own]"), (",[n3=/new]", "NONE,[n1=/own],[n3=/new]")])
def test_a_copy_of_what_the_first_release_wrote_loses_the_clusters_and_the_hosts_commands(edit, original):
    first = Setting("old.q", "prolog", "NONE,[n1=/own]", f"{OURS} /cluster,[n1={OURS} /own],[n2={OURS} /local]")
    assert unwrap(first.installed + edit, [SCRIPT], [first]) == original


@given(st.lists(st.text("ab/.:$", min_size=1), min_size=1, max_size=3))
def test_a_relayed_path_is_split_as_the_shepherd_splits_it(words):
    command = "/site/hook $job_id $stdout_path x$stderr_path"
    assert relayed_variables([command]) == ["stderr_path:$stderr_path", "stdout_path:$stdout_path"]
    relayed = f"stderr_path:/e stdout_path:{' '.join(words)}".split()
    assert expand(command, {"job_id": "7", "stdout_path": "/dir"}, relayed) == ["/site/hook", "7", *words, "x/e"]


def test_host_aliases_as_people_write_them():
    text = "# a comment\r\nn1-ib  N1,n1.example.org # another\r\n\n\tn2-ib;n2\nalone\n"
    assert parse_aliases(text) == {"n1": "n1-ib", "n1.example.org": "n1-ib", "n2": "n2-ib"}


@given(st.binary(max_size=200))
def test_only_a_program_without_a_loader_is_static(tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "program"
    path.write_bytes(b"#!/bin/sh\n" + data)
    assert not is_static(str(path)) and not is_static(shutil.which("env"))
