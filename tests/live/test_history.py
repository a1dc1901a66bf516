"""Histories that are easy to misread, on a real cell. Each test has a cell of its own, since most of them damage it."""

import time

import pytest
from support import Site, needs_root, wait_until

from sgetools.sandbox.tour import set_up

WAIT = "echo up; sleep 600"


@pytest.fixture
def site(engine):
    with Site(hosts=2) as site:
        set_up(site)
        yield site


def running(site, script=WAIT, options="", task=None):
    job = site.submit(script, options)
    site.await_output(job, task)
    site.await_state(job, "r")
    return job


def gone(site, job, records=1):
    site.finish(job, records)
    site.await_state(job, "")
    return job


def from_accounting(site, *arguments):
    return site.json(*arguments, "--accounting", site.journals("accounting")[0])


def test_rerunning_the_failed_ranges_does_the_same_work_again(site):
    script = "echo $SGE_TASK_ID+$SGE_TASK_STEPSIZE; case $SGE_TASK_ID in 41|61|71) exit 1;; esac"
    job = gone(site, site.submit(script, "-t 1-100:10"), 10)
    ranges = site.json("tasks", job, "--failed", "--ranges")
    assert len(ranges) == 2 and ranges == from_accounting(site, "tasks", job, "--failed", "--ranges")
    lone, pair = (gone(site, site.submit(script, f"-t {text}"), count) for text, count in zip(ranges, (1, 2)))
    assert [site.output(lone, 41), site.output(pair, 61), site.output(pair, 71)] == ["41+10\n", "61+10\n", "71+10\n"]
    assert len(site.accounted(lone)) == 1 and site.json("tasks", lone, "--failed", "--ranges") == ranges[:1]


def test_a_number_that_comes_round_again_is_another_job(site):
    old = gone(site, site.submit("exit $((SGE_TASK_ID == 2))", "-t 1-3"), 3)
    site.stop_qmaster()
    (site.qmaster_spool / "jobseqnum").write_text(f"{old - 1}\n")
    site.start_qmaster()
    assert site.submit("true", "-h -t 1-3") == old
    rows = [row for row in site.json("jobs") if row["job_id"] == old]
    assert [row["task_states"] for row in rows] == [{"failed": 1, "completed": 2}, {"held": 3}]
    assert [answer["reason"] for answer in site.why(old) + site.why(f"{old}.2")] == ["pending"] * 4


def test_a_finished_parallel_job_keeps_its_hosts(site):
    spread, local = site.submit("cat $PE_HOSTFILE", "-pe mpi 4"), site.submit("true", "-pe smp 3")
    shares = [line.split()[:2] for line in site.output(gone(site, spread)).splitlines()]
    assert [slots for _, slots in shares] == ["2", "2"]

    def shown(job):
        return [[share["host"], str(share["slots"])] for share in site.json("job", job)["allocations"]]

    wait_until(lambda: shown(spread) == shares, "the allocation file")
    assert shown(gone(site, local)) == [[site.accounted(local)[0][1], "3"]]
    assert from_accounting(site, "job", spread)["allocations"] == [{"host": shares[0][0], "slots": None}]


def test_with_qmaster_down_what_may_be_in_the_queue_is_unknown(site):
    plain, array = running(site), site.submit("[ $SGE_TASK_ID -le 3 ] || sleep 600", "-t 1-20 -tc 1")
    site.finish(array, 3)
    site.stop_qmaster()
    for view in (site.json("job", array), *(row for row in site.json("jobs") if row["job_id"] == array)):
        assert (view["state"], view["percent"], view["task_states"]) == ("unknown", None, {"completed": 3})
    assert "may have more tasks" in site.sgetools("why", array).stderr
    for job in (plain, f"{array}.9"):
        (answer,) = site.why(job)
        assert answer["reason"] == "unknown" and "qmaster cannot be asked" in answer["message"]


def test_an_array_that_is_deleted_is_known_from_accounting_alone(site):
    job = site.submit(WAIT, "-t 1-8 -l gpu=1")  # Each host has four.
    for task in range(1, 9):
        site.await_output(job, task)
    site.run(["qdel", str(job)], user=site.alice)
    gone(site, job, 8)
    assert {answer["reason"] for answer in from_accounting(site, "why", job)} == {"deleted"}
    assert [(row["reason"], row["jobs"]) for row in from_accounting(site, "report")["rows"]] == [("deleted", 8)]


def test_a_whole_array_that_is_deleted_while_it_waits(site):
    job = site.submit("true", "-h -t 2-6:2")
    site.run(["qdel", str(job)], user=site.alice)
    wait_until(lambda: site.why(job)[0]["reason"] == "deleted", "the job log")
    (row,) = site.json("jobs")
    assert row["task_states"] == {"failed": len(site.why(job))} and site.json("report")["rows"] == []


def test_under_terminate_method_a_qdel_is_a_qdel_and_a_limit_a_limit(site):
    site.configure_queue(terminate_method="SIGTERM")
    jobs = [running(site, script) for script in ("echo up; exec sleep 600", f"trap 'exit 3' TERM; {WAIT}")]
    late = site.submit("trap 'exit 3' TERM; sleep 600", "-l h_rt=2")
    site.run(["qdel", *map(str, jobs)], user=site.alice)
    for job in jobs:
        wait_until(lambda job=job: site.why(gone(site, job))[0].get("by") == site.alice, "the job log")
    assert site.why(gone(site, late))[0]["limit"] == "h_rt"
    assert {row["reason"]: row["jobs"] for row in site.json("report")["rows"]} == {"deleted": 2, "limit_exceeded": 1}


def test_a_rescheduled_job_is_not_told_that_it_was_deleted(site):
    job = running(site, f"[ $RESTARTED = 0 ] || exit 0; {WAIT}")
    site.run(["qmod", "-rj", str(job)], check=False)
    assert [answer["reason"] for answer in site.why(gone(site, job, 2))] == ["rescheduled", "completed"]
    assert "qdel" not in site.errors(job)


def test_a_migration_is_no_crash(site):
    settings = "ckpt_name move\ninterface userdefined\nckpt_dir /tmp\nsignal none\nwhen x\n"
    commands = "".join(f"{name}_command none\n" for name in ("ckpt", "migr", "restart", "clean"))
    site.run(["qconf", "-Ackpt", site.write("checkpointing", settings + commands)])
    site.configure_queue(ckpt_list="move")
    job = running(site, f"[ $RESTARTED = 0 ] || exit 0; {WAIT}", "-ckpt move")
    site.run(["qmod", "-sj", str(job)])
    gone(site, job, 2)
    for answers in (site.why(job), from_accounting(site, "why", job)):
        assert [answer["reason"] for answer in answers] == ["rescheduled", "completed"]
    assert "qdel" not in site.errors(job) and site.records(job)[0]["reason"] == "rescheduled"


def test_at_log_err_a_limit_is_still_a_limit(site):
    site.configure(loglevel="log_err")
    assert site.await_records(site.submit("sleep 600", "-l h_rt=2"))[0]["limit"] == "h_rt"


@needs_root
def test_a_full_spool_disk_is_no_lost_host(site):
    active = site.execd_spool("node2") / "active_jobs"
    site.run(["mount", "-t", "tmpfs", "-o", "size=1m,mode=777", "small", active])
    time.sleep(2)  # The watcher finds the new directory at its next look.
    script = f"echo up; until [ -e go ]; do sleep 1; done; cat /dev/zero > {active}/filler"
    job = running(site, script, "-r n -q all.q@node2")
    (site.home_of(site.alice) / "go").touch()
    site.await_records(site.finish(job))
    answer = site.why(job)[0]
    assert answer["reason"] == "unknown" and "spool disk of node2 was full" in answer["message"]


def test_a_job_that_execd_cannot_start_says_why(site):
    with site.full(site.execd_spool("node2") / "active_jobs"):
        job = site.finish(site.submit("true", "-q all.q@node2"))
        answer = site.why(job)[0]
    assert answer["reason"] == "start_failed" and "can't create directory" in answer["message"]


def test_qmasters_log_says_why_a_job_did_not_start_where_no_watcher_runs(engine):
    with Site() as site:
        job = site.finish(site.submit("true", "-wd /no/such"))
        site.run(["qdel", str(job)])
        (answer,) = site.why(job)
        assert "/no/such" in answer["message"] and "path" not in answer
