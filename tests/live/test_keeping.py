"""What is kept of a job, who can read it, and that keeping it never touches the job."""

import contextlib
import json
import os
import time
import urllib.request

import pytest
from support import IS_ROOT, SGETOOLS, Site, needs_root, python, wait_until

from sgetools.sandbox.tour import start_watcher

SECRET = "hunter2-secret"


@contextlib.contextmanager
def make_site():
    with Site() as site:
        site.install()
        site.watcher = start_watcher(site, "node1")
        yield site


def kept(site, job):
    """The submission's file if there is one, and then those of the runs."""
    return sorted(site.home.glob(f"records/submissions/*/{job}-*"))


def page(address, job, more=""):
    root, _, token = address.partition("?")
    return urllib.request.urlopen(f"{root}job/{job}?{token}{more}").read().decode()


def test_a_finished_job_shows_its_output_command_and_memory_from_anywhere(site):
    hold = python("import time; x = bytearray(60 << 20); time.sleep(4)")
    script = site.own_file("deep/down/run.sh", f"#!/bin/sh\necho said it; echo oops >&2; {hold}\n")
    qsub = ["qsub", "-terse", "-cwd", "-o", "out.$JOB_ID", "run.sh", "an argument"]
    job = site.finish(site.ended(int(site.run(qsub, user=site.alice, cwd=script.parent).stdout)))
    wait_until(lambda: len(kept(site, job)) == 1 and not site.spool(job).exists(), "the submission to go")
    wait_until(lambda: site.run(["qstat", "-j", str(job)], check=False).returncode, "qmaster to forget the job")
    for user in {site.alice, site.superuser}:
        view = site.json("job", job, user=user)
        assert [(tail["path"], tail["text"]) for tail in view["output"]] == [
            (f"{script.parent}/out.{job}", "said it\n"),
            (f"{script.parent}/run.sh.e{job}", "oops\n"),
        ]
        assert (view["properties"]["command"], view["properties"]["arguments"]) == ("run.sh", ["an argument"])
        assert max(rss for _, _, rss in view["memory_samples"]) > 60 << 20
    shown = page(site.serve(), job)
    assert "said it" in shown and "run.sh an argument" in shown and "<polyline" in shown


def test_a_success_leaves_no_environment_and_an_array_one_copy(site):
    good = site.ended(site.submit("sleep 3", f"-v TOKEN={SECRET}"))
    array = site.ended(site.submit("exit 1", f"-t 1-30 -v TOKEN={SECRET}"))
    wait_until(lambda: not os.listdir(site.execd_spool() / "sgetools/private-outbox"), "the outbox to empty")
    assert [SECRET in path.read_text() for path in kept(site, good)] == [False]
    submission, runs = kept(site, array)
    assert submission.read_text().count(SECRET) == 1 and SECRET not in runs.read_text()
    assert {json.loads(line)["task"] for line in runs.read_text().splitlines()} == set(range(1, 31))
    assert "exit 1" in site.said("job", array, "--script")[1]


@needs_root
def test_nobody_else_can_read_it_by_command_page_or_file(site):
    bob = site.users[1]
    job = site.submit(f": {SECRET}; exit 1", f"-v TOKEN={SECRET} -o {SECRET}.out", arguments=[SECRET])
    site.finish(site.ended(job))
    wait_until(lambda: site.run(["qstat", "-j", str(job)], check=False).returncode, "qmaster to forget the job")
    wait_until(lambda: len(kept(site, job)) == 2, "the files")
    assert site.json("job", job)["properties"]["environment"]["TOKEN"] == SECRET
    commands = [["job", job, *more] for more in ([], ["--env"], ["--json"], ["--script"])]
    commands += [["rerun", job, "--dry-run"], ["why", job, "--json"], ["wait", job], ["tasks", job], ["jobs", "--all"]]
    for is_manager in (False, True):
        if is_manager:
            site.run(["qconf", "-am", bob])
        address = site.serve(bob)
        seen = [site.said(*command, user=bob)[1] for command in commands]
        assert SECRET not in "".join([*seen, page(address, job), page(address, job, "&format=json")])
    site.run(["qconf", "-dm", bob])
    search = ["grep", "-rl", SECRET, site.home, site.execd_spool() / "sgetools"]
    finders = [user for user in (site.alice, bob, site.admin) if site.run(search, user=user, check=False).stdout]
    assert finders == [site.alice]
    assert site.run(["touch", kept(site, job)[0].with_name("9-9")], user=bob, check=False).returncode
    assert site.run(["rm", "-f", kept(site, job)[0]], user=bob, check=False).returncode


@needs_root
@pytest.mark.spoils_the_cell
def test_it_needs_none_of_roots_rights_over_files(site):
    """That is what NFS takes from root."""
    squashed = ["setpriv", "--bounding-set=-dac_override,-dac_read_search,-fowner,-chown"]
    site.watcher.stop()
    site.spawn([*squashed, *SGETOOLS, "watch"], log=(log := site.write("squashed.log", "")))
    wait_until(lambda: "watching" in log.read_text(), "the watcher")
    site.configure_queue(epilog="NONE")
    job = site.ended(site.submit("sleep 2; exit 1", f"-v TOKEN={SECRET}"))
    wait_until(lambda: len(kept(site, job)) == 2, "the files")
    assert site.run([*squashed, "cat", kept(site, job)[0]], check=False).returncode
    assert "sleep 2" in site.run([*squashed, *SGETOOLS, "job", str(job), "--script"]).stdout


@pytest.mark.spoils_the_cell
def test_the_epilog_keeps_it_where_no_watcher_runs(site):
    site.watcher.stop()
    (site.execd_spool() / "sgetools/watcher.json").unlink()
    good, bad = site.ended(site.submit("echo fine", "-o elsewhere")), site.ended(site.submit("exit 1"))
    assert (len(kept(site, good)), len(kept(site, bad))) == (1, 2)
    assert site.json("job", good)["output"][0]["text"] == "fine\n" and site.json("rerun", bad)


@pytest.mark.parametrize("trouble", ["full", "hung"])
@pytest.mark.spoils_the_cell
def test_a_store_that_fails_touches_no_job_and_gets_it_later(site, trouble):
    if not (site.can_hang if trouble == "hung" else IS_ROOT):
        pytest.skip("needs root and FUSE")
    site.ended(site.submit("true"))
    with getattr(site, trouble)(site.home / "records/submissions"):
        good, bad = (site.finish(site.submit(f"echo ran; exit {code}")) for code in (0, 1))
    assert [site.accounted(job)[0][11:] for job in (good, bad)] == [["0", "0"], ["0", "1"]]
    assert site.output(good) == "ran\n" and not site.errors(good) and not site.queues_in_error()
    wait_until(lambda: len(kept(site, bad)) == 2, "the delivery", 90)
    assert site.json("rerun", bad)


@needs_root
def test_an_owner_who_closes_their_file_holds_up_nobody(site):
    job = site.submit("[ $SGE_TASK_ID = 1 ] || sleep 5", "-t 1-2")
    wait_until(lambda: len(kept(site, job)) == 2, "the first run")
    site.run(["chmod", "0", kept(site, job)[1]], user=site.alice)
    site.finish(job, 2)
    wait_until(lambda: not os.listdir(site.execd_spool() / "sgetools/private-outbox"), "the outbox to empty")
    assert kept(site, job)[1].read_text().count("\n") == 1


def test_it_asks_qmaster_nothing(site):
    with site.counted_clients() as calls:
        job = site.finish(site.submit("sleep 1; exit 1"))
        wait_until(lambda: len(kept(site, job)) == 2, "the files")
    assert calls == []


def test_it_is_pruned_and_rerun_says_so(site):
    old, new = site.ended(site.submit("exit 1")), site.ended(site.submit("exit 1"))
    wait_until(lambda: len(kept(site, old) + kept(site, new)) == 4, "the files")
    for path in kept(site, old):
        os.utime(path, (time.time() - 3 * 86400,) * 2)
    with site.settings("[submissions]\nkeep_days = 2\n"):
        wait_until(lambda: not kept(site, old), "the pruning")
    assert len(kept(site, new)) == 2 and site.records(old)
    assert "nothing was kept" in site.said("rerun", site.finish(old))[1]


def test_a_file_that_its_owner_has_damaged_is_named(site):
    job = site.finish(site.ended(site.submit("exit 1")))
    wait_until(lambda: len(kept(site, job)) == 2 and not site.spool(job).exists(), "the files")
    for path in kept(site, job):
        path.write_text(path.read_text()[:-40])
    assert "it is damaged" in site.said("rerun", job)[1]
    assert site.json("job", job)["reason"] == "exit_status"
