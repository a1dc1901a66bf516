"""Jobs that can never start, on a real cell with `schedd_job_info` off."""

import contextlib
import json
import urllib.request

import pytest
from support import needs_root, wait_until
from unlike_queues import unlike_site

pytestmark = needs_root
# Options, the word, words of the message, and the first way out.
CASES = {
    "a host's resource": ("-l gpu=9", "resource", "no host or queue offers more than gpu=4", "with -l gpu=3"),
    "a host's slots": ("-pe smp 64", "slots", "64 slots of smp, and the most that it can have is", "with -pe smp"),
    "an environment's slots": ("-pe small 4", "slots", "the most that it can have is 3 in all", "-pe small 3"),
    "its allocation rule": ("-pe four 6", "slots", "only in multiples of 4", "-pe four 4"),
    "per slot": ("-pe smp 4 -l scr=30G", "resource", "which makes 120G of scratch", "-l scratch=25G"),
    "a default": ("-P lab -q lab.q -pe smp 4", "resource", "seat=2 by default", "-l seat=1"),
    "a time": ("-l h_rt=300:0:0 -q all.q,long.q", "resource", "more than h_rt=100:00:00", "-l h_rt=100:00:00"),
    "a forced resource": ("-q special.q", "resource", "request special, a forced resource", "-l special=TRUE"),
    "an access list": ("-q staff.q", "access", "only the users of the access list staff", "without -q"),
    "a barring list": ("-q exam.q", "access", "shuts out the users of the access list students", "without -q"),
    "an environment's list": ("-pe closed 2", "access", "parallel environment closed admits only", "-pe"),
    "a project": ("-q lab.q", "access", "admits only the project lab or secret", "-P lab"),
    "a barred project": ("-q all.q -P lab", "access", "shuts out the project lab", "without -P"),
    "a quota": ("-l gpu=4", "quota", "the quota gpus/1 allows gpu=3", "-l gpu=3"),
    "a quota on slots": ("-pe mpi 10", "quota", "the quota mpi/each allows slots=9", "-pe mpi 9"),
    "together": ("-l gpu=1,h_rt=2:0:0 -q all.q,long.q", "resource", "offers together", "-l h_rt=1:00:00"),
    "a word": ("-l arch=sol*", "resource", "which no host or queue offers", "without -l arch"),
    "more than a host has": ("-l mem_free=9999G", "resource", "offers more than mem_free=", "-l mem_free="),
    "no batch queue": ("-q login.q", "queue", "takes batch jobs", "without -q"),
}  # fmt: skip


@contextlib.contextmanager
def make_site():
    with unlike_site(profile="bare") as site:
        site.install()
        wait_until(lambda: site.run(["qhost", "-F", "mem_free"]).stdout.count("mem_free") == 2, "load reports", 60)
        yield site


@pytest.mark.parametrize("case", CASES)
def test_why_says_what_stands_in_the_way_and_what_would_fit(site, case):
    options, word, cause, way = CASES[case]
    job = site.submit("true", options)
    answers = [site.json("why", job, user=user)[-1] for user in site.users]
    view = site.json("job", job)
    site.run(["qdel", str(job)])
    for answer in answers:
        assert (answer["reason"], answer["can_run"], answer["waiting_for"]) == ("pending", False, word)
        assert cause in answer["message"] and way in answer["advice"] and "expected_start" not in answer
    assert (view["can_run"], view["waiting_for"]) == (False, word)


def test_the_suggestion_runs(site):
    job = site.submit("true", "-pe smp 4 -l scr=30G")
    assert (suggestion := site.why(job)[-1]["suggestion"]) == {"scratch": 25 << 30}
    site.run(["qdel", str(job)])
    assert site.said("wait", site.submit("true", f"-pe smp 4 -l scratch={suggestion['scratch']}"))[0] == 0


def test_a_parallel_job_that_the_engine_overlooks_under_a_quota_is_told_to_name_its_queue(site):
    job = site.submit("true", options := "-pe smp 2 -l h_rt=50:0:0")
    site.finish(site.submit("true"))
    answer = site.why(job)[-1]
    site.run(["qdel", str(job)])
    assert (answer["waiting_for"], answer["can_run"]) == ("turn", True)
    site.finish(site.submit("true", f"{options} {answer['advice'].rpartition('with ')[2].rstrip('.')}"))


def test_a_held_job_is_told_too(site):
    job = site.submit("true", "-h -l gpu=9")
    answer = site.why(job)[-1]
    site.run(["qdel", str(job)])
    assert (answer["can_run"], answer["waiting_for"]) == (False, "hold") and "fix" not in answer
    assert "can never start" in answer["message"] and "Held by" in answer["message"]


def test_the_engine_decides_what_our_bounds_cannot(site):
    job = site.submit("true", "-l cpu_type=[[:digit:]]*")
    ours, theirs = (site.json("why", job, user=user)[-1] for user in (site.users[1], site.alice))
    site.run(["qdel", str(job)])
    assert "can_run" not in ours and theirs["can_run"] is False and "Grid Engine says" in theirs["message"]


def test_the_summary_and_the_page_count_by_reason_and_list_them(site):
    def submit_some(count):
        made = [site.submit("true", options) for options in ("-l gpu=9", "-h", "-a 203001010000") for _ in range(count)]
        made += [site.submit("true", f"-l scr={200 + n}G", user=site.users[1]) for n in range(count)]
        with site.counted_clients() as calls:
            summary = site.json("jobs", "--state", "pending,held", "--summary", user=site.superuser)
        return made, summary, len(calls)

    few, _, calls = submit_some(1)
    more, summary, more_calls = submit_some(8)
    assert summary["by_reason"] == {"never": 18, "hold": 9, "start_time": 9} and more_calls == calls
    assert [few[0], *more[:8]] in [each["job_ids"] for each in summary["never"]]
    assert site.json("jobs", "--state", "pending", "--summary")["pending"] == 18
    shown = site.said("jobs", "--state", "pending", "--summary")[1]
    assert "9 never" in shown and f"Jobs {few[0]}, {more[0]}," in shown and "more than gpu=4" in shown
    rows = {row["job_id"]: row for row in site.json("jobs", "--state", "pending")}
    assert [(rows[job]["can_run"], rows[job]["waiting_for"]) for job in few[:3:2]] == [
        (False, "resource"),
        (True, "start_time"),
    ]
    root, _, token = site.serve().partition("?")
    front, job = (urllib.request.urlopen(f"{root}{path}?{token}").read().decode() for path in ("", f"job/{few[0]}"))
    assert "18 can never start" in front and f'/job/{few[0]}?{token}">{few[0]}</a>' in front.split('id="waiting"')[1]
    assert "no host or queue offers more than gpu=4" in job
    assert (
        json.load(urllib.request.urlopen(f"{root}?{token}&format=json"))["waiting"]["by_reason"] == summary["by_reason"]
    )
    site.run(["qdel", "-u", "*"])


@pytest.mark.spoils_the_cell
def test_the_jsv_refuses_them_in_the_same_words_if_the_site_wants(site):
    said = {case: site.why(site.submit("true", options))[-1] for case, (options, *_) in CASES.items()}
    site.run(["qdel", "-u", "*"])

    def is_refused(options):
        return site.run(["qsub", "-h", *options.split(), "-b", "y", "true"], user=site.alice, check=False).returncode

    with site.settings("[jsv]\nrefuse_impossible = true\n"):
        wait_until(lambda: all(is_refused("-l gpu=9") for _ in range(8)), "every JSV to have the configuration")
        for case in CASES.keys() - {"no batch queue", "more than a host has"}:  # -now y looks the same to a JSV.
            words = f"{said[case]['message']} {said[case]['advice'].partition('. Delete')[0]}"
            assert words in site.refusal(CASES[case][0]), case
        fitting = (
            "",
            "-l gpu=3",
            "-pe smp 6",
            "-P lab -q lab.q",
            "-l special -pe mpi 9",
            "-q all.q@node2",
            "-l h=node2",
        )
        assert not any(map(is_refused, fitting))
        site.run(["qconf", "-mattr", "exechost", "complex_values", "scratch=900G", site.engine_name("node1")])
        wait_until(lambda: not is_refused("-l scr=800G"), "the JSV to learn of more room", 30)
    assert not is_refused("-l gpu=9")
