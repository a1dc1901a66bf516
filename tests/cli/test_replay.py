"""`policy replay` on accounting files, with no cell."""

import gzip
import json
import os
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from policies import rules
from support import CAPTURES, ENGINES, SGETOOLS

from sgetools.gridengine.category import parse_category
from sgetools.gridengine.past_jobs import PastJobs

END = 1_700_000_000


def line(job, owner="alice", category="NONE", task=0, failed=0, status=0, ran=100, vmem=1 << 30, slots=1, **more):
    own = {"queue": "all.q", "name": "job", "pe_task": "NONE", "end": END + job} | more
    times = f"{own['end'] - ran - 9}:{own['end'] - ran}:{own['end']}"
    return (
        f"{own['queue']}:node1:users:{owner}:{own['name']}:{job}:sge:0:{times}:{failed}:{status}:{ran}:1:1:900.0:"
        f"{'0:' * 14}NONE:physics:NONE:{slots}:{task}:{ran}:1:0:{category}:0.0:{own['pe_task']}:{vmem}.0:0:0\n"
    )


def run(*arguments):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SGE")}
    command = [*SGETOOLS, "policy", "replay", *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.fixture
def replay(tmp_path):
    def replay(text, lines, *options):
        (tmp_path / "draft.toml").write_text(text)
        (tmp_path / "accounting").write_text("".join(lines))
        done = run(tmp_path / "draft.toml", "--accounting", tmp_path / "accounting", "--json", *options)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return replay


def counts(row):
    return [row[key] for key in ("refused", "changed", "would_have_died")]


def test_each_job_counts_once_by_rule_and_by_user(replay):
    text = rules(
        'unless = { user = "root" }\nmax = { h_vmem = "8G" }',
        'default = { h_vmem = "1G" }\ncap = { h_rt = "1:00:00" }',
        'when = { tasks = "> 2" }\nrefuse = "large"\nwarn_only = true',
    )
    history = [
        *(line(job, owner, "-l h_vmem=9G") for job, owner in ((1, "alice"), (2, "bob"), (3, "root"), (4, "bob"))),
        *(line(job, vmem=size << 29) for job, size in ((5, 1), (6, 3), (7, 3))),
        line(8, vmem=3 << 29, status=1),
        line(9, category="-pe smp 2", slots=2, vmem=3 << 29),
        line(9, category="-pe smp 2", slots=2, vmem=9 << 30, pe_task="1.node1"),
        *(line(10, "bob", "-l h_rt=9999,h_vmem=2G", task=task, ran=task * 1500) for task in (1, 2, 3)),
        *(line(11, "bob", "-l h_vmem=9G", failed=failed) for failed in (25, 25, 0)),
        line(12, "bob", "-l h_vmem=9G", failed=26),
    ]
    view = replay(text, history, "--list")
    draft = view["draft"]
    assert (view["jobs"], counts(draft), view["in_force"]) == (12, [5, 6, 3], None)
    assert [counts(row) for row in draft["rules"]] == [[5, 0, 0], [0, 6, 3], [1, 0, 0]]
    assert {row["user"]: counts(row) for row in draft["users"]} == {
        "bob": [4, 1, 1],
        "alice": [1, 5, 2],
        "root": [0] * 3,
    }
    assert {row["job_id"]: row["would_have_died_at"] for row in draft["listed"] if row["would_have_died_at"]} == {
        6: "h_vmem",
        7: "h_vmem",
        10: "h_rt",
    }
    assert [(each["job_id"], each["user"]) for each in draft["rules"][0]["examples"]] == [(1, "alice"), (2, "bob")]
    assert any("array's size" in text for text in view["unknown"])
    del draft["listed"]
    assert replay(text, history)["draft"] == draft


def test_names_times_departments_and_queues(replay):
    text = rules(
        'when = { job_name = "x*" }\nrefuse = "{user}"',
        'when = { after = 2023-11-20, department = "physics" }\nrefuse = "late"',
        'when = { queue = "long.q" }\nrefuse = "closed"',
    )
    history = [
        line(1, name="x1"),
        line(2),
        line(3, queue="long.q"),
        line(4, end=END + 10**6),
        line(5, "bob", name="x1"),
    ]
    draft = replay(text, history, "--list")["draft"]
    assert [row["refusal"] for row in draft["listed"]] == ["rule r1: alice", "", "", "rule r2: late", "rule r1: bob"]
    assert (draft["changed"], draft["moved"]) == (2, 1)
    assert replay(text, history, "--since", "2023-11-20")["jobs"] == 1


@pytest.mark.parametrize("engine", ENGINES)
def test_real_files_as_they_are_and_compressed(engine, tmp_path):
    source, draft = next((CAPTURES / engine).glob("accounting*")), tmp_path / "draft.toml"
    draft.write_text(rules('max = { scratch = "100G / slots" }', "cap = { h_rt = 300 }"))
    (packed := tmp_path / "accounting.gz").write_bytes(gzip.compress(source.read_bytes().replace(b"\n", b"\r\n")))
    done = run(draft, "--accounting", source)
    assert "scratch=88G is more" in done.stdout.replace("94489280512", "88G") and "h_rt: 600 -> 300" in done.stdout
    assert run(draft, "--accounting", packed).stdout == done.stdout


def test_what_is_missing_or_wrong_is_named(tmp_path):
    (accounting := tmp_path / "accounting").write_text(line(1) + "cut short\n")
    (draft := tmp_path / "draft.toml").write_text(rules("mx = { h_rt = 1 }"))
    assert "Did you mean max?" in run(draft, "--accounting", accounting).stderr
    assert "Name a draft" in run("--accounting", accounting).stderr
    draft.write_text("")
    assert "skipped 1 accounting record" in run(draft, "--accounting", accounting).stderr


def test_the_categories_of_both_engines():
    old = "-U staff -q a.q,b.q -masterq a.q -l h_rt=5 -soft -q c.q -l x=1 -pe mp* 2-4,8 -I y"
    new = "-scope global -hard -l h_rt=5 -scope slave -hard -l x=2 -scope global -soft -q c.q -pe smp 3"
    assert parse_category(old) == {
        **{"q_hard": "a.q,b.q", "masterq": "a.q", "l_hard": "h_rt=5", "q_soft": "c.q", "l_soft": "x=1"},
        **{"pe_name": "mp*", "pe_min": "2", "pe_max": "4", "I": "y"},
    }
    assert [parse_category(f"-pe smp {slots}")["pe_max"] for slots in ("1,4", "1,4-6", "16,2,4")] == ["4", "1", "4"]
    assert parse_category(new) == {
        **{"l_hard": "h_rt=5", "slave_l_hard": "x=2", "q_soft": "c.q"},
        **{"pe_name": "smp", "pe_min": "3", "pe_max": "3"},
    }


RECORDS = st.builds(
    line,
    st.integers(1, 6),
    st.sampled_from(["alice", "bob"]),
    st.sampled_from(["NONE", "-l h_rt=5"]),
    st.integers(0, 2),
    st.sampled_from([0, 0, 25, 100]),
)


@given(st.lists(RECORDS, max_size=12), st.text(":-lpe 0129", max_size=12))
def test_the_quick_way_counts_as_the_slow_one_does(lines, category):
    def counted(text):
        kinds = PastJobs(lambda alike: None, by_name=False, moments=()).read([text.encode()], 0, 2e9)
        return sorted((alike.first.job_id, alike.tasks, alike.jobs) for alike in kinds)

    assert counted("".join(lines)) == counted("".join(lines).replace("\n", ":NONE\n"))
    assert isinstance(parse_category(category), dict)
