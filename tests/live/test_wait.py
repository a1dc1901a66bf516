"""`sgetools wait`, `status` and `why` on several jobs, on a real cell."""

import contextlib
import json
import time

import pytest
from support import SGETOOLS, Site, needs_root, wait_until

from sgetools.sandbox.tour import set_up


@contextlib.contextmanager
def make_site():
    with Site() as site:
        set_up(site)
        yield site


def status(site, job, user=None):
    return site.sgetools("status", job, user=user or site.alice).stdout.removesuffix("\n")


def test_it_blocks_until_all_end_and_exits_with_0_only_if_all_completed(site):
    good, array, bad = site.submit("sleep 3"), site.submit("true", "-t 1-9:2"), site.submit("sleep 9", "-l h_rt=1")
    code, shown = site.said("wait", good, f"{array}.1-9:2")
    assert code == 0 and not site.state(good)
    assert f"Job {good} (job): completed" in shown and f"Job {array} (job), 5 tasks: completed" in shown
    code, shown = site.said("wait", good, bad)
    assert code == 1 and "ran past its limit h_rt" in shown and "qsub -l h_rt=" in shown
    done = site.sgetools("wait", good, bad, "--json", user=site.alice, check=False)
    assert [each["reason"] for each in json.loads(done.stdout)] == ["completed", "limit_exceeded"]


def test_the_timeout_leaves_the_jobs_alone(site):
    job = site.submit("true", "-h")
    code, shown = site.said("wait", job, "--timeout", "2s")
    assert code == 124 and str(job) in shown and site.state(job) == "hqw"
    assert site.said("wait", job, "--timeout", "soon")[0] == 2
    site.run(["qdel", str(job)])
    assert site.said("wait", job)[0] == 1


def test_some_tasks_can_be_waited_for(site):
    job = site.submit("[ $SGE_TASK_ID = 2 ] || sleep 100", "-t 1-3")
    assert site.said("wait", f"{job}.2")[0] == 0 and site.state(job) == "r"
    assert [status(site, name) for name in (f"{job}.2", f"{job}.3", job)] == ["success", "running", "running"]
    site.run(["qdel", str(job)])


def test_a_job_in_error_ends_the_wait_and_so_does_one_that_waits_for_it(site):
    broken = site.submit("true", "-o nowhere/out")
    second = site.submit("true", f"-hold_jid {broken}")
    third = site.submit("true", f"-hold_jid {second}")
    code, shown = site.said("wait", third)
    assert code == 1 and f"waits for job {second}, which waits for job {broken}, which is in error" in shown
    code, shown = site.said("wait", broken, "--retry", 2)
    assert code == 1 and "mkdir -p" in shown and "reruns" not in shown
    assert (status(site, broken), status(site, second)) == ("failed", "running")
    site.run(["qdel", str(third), str(second), str(broken)])


@pytest.mark.parametrize("options", ["-l gpu=9", "-pe smp 99 -t 1-3", "-l offered_nowhere=1", "-l arch=sol-sparc64"])
def test_a_job_that_can_never_start_ends_the_wait(site, options):
    if "offered_nowhere" in options:
        site.add_complex("offered_nowhere", "on", "INT")
    job = site.submit("true", options)
    code, shown = site.said("wait", job, "--timeout", 30)
    assert code == 1 and "can never start" in shown and site.state(job) == "qw"
    site.run(["qdel", str(job)])


def test_a_job_that_merely_cannot_start_now_is_waited_for(site):
    reservation = site.run(["qrsub", "-a", "203001010000", "-d", "600"], user=site.alice).stdout.split()[3]
    site.run(["qmod", "-d", "all.q"])
    options = ["", "-l mem_free=1M", "-l arch=lx*", "-a 203001010000", f"-ar {reservation}", "-t 1-4 -tc 1", "-l gpu=4"]
    jobs = [site.submit("true", each) for each in options]
    code, shown = site.said("wait", *jobs, "--timeout", 8)
    site.run(["qdel", *map(str, jobs)])
    site.run(["qmod", "-e", "all.q"])
    assert code == 124 and "never" not in shown


def test_a_job_that_nobody_knows_is_no_success(site):
    code, shown = site.said("wait", 999999)
    assert code == 1 and "neither in the queue nor in accounting" in shown
    assert status(site, 999999) == "failed"


def test_retry_mends_what_it_can_as_often_as_it_may(site):
    script = "echo $SGE_TASK_ID >>tries$JOB_NAME; case $SGE_TASK_ID in 2) sleep 5 ;; 3) exit 7 ;; esac"
    job = site.submit(script, "-t 1-4 -l h_rt=2 -N mixed")
    code, shown = site.said("wait", job, "--retry", 3)
    assert code == 1 and f"reruns 1 task of job {job}" in shown and "exit_status 7" in shown
    assert sorted((site.home_of(site.alice) / "triesmixed").read_text().split()) == ["1", "2", "2", "3", "4"]
    assert site.said("wait", f"{job}.2", "--retry", 3)[0] == 0  # It follows the rerun that there is.
    hopeless = site.submit("head -c 100G /dev/zero >big", "-l h_fsize=1K")
    with site.settings('[[rule]]\nname = "small"\nmax = { h_fsize = "1K" }\n'):
        code, shown = site.said("wait", hopeless, "--retry", 3)
    assert code == 1 and "reruns" not in shown
    with site.settings('[[signature]]\ncause = "busy"\ntext = "no licence"\nmessage = "x"\nretryable = true\n'):
        site.finish(site.submit("true"))  # By then the watcher has the setting.
        code, shown = site.said("wait", site.submit("echo no licence >&2; exit 1"), "--retry", 2)
    assert code == 1 and shown.count("reruns job") == 2


def test_its_requests_do_not_grow_with_the_jobs(site):
    def requests(count):
        jobs = [site.submit("true", "-l gpu=9") for _ in range(count)]
        jobs += [site.submit("sleep 9", "-l h_rt=1") for _ in range(count)]
        jobs += [site.submit("true", "-o nowhere/out") for _ in range(count)]
        for job in jobs[count:]:
            site.finish(job)
        with site.counted_clients() as calls:
            began = time.monotonic()
            assert site.said("wait", *jobs)[0] == 1
            looks = time.monotonic() - began + 1
        with site.counted_clients() as of_why:
            assert {each["job_id"] for each in site.json("why", *jobs)} == set(jobs)
        site.run(["qdel", "-u", site.alice])
        assert calls.count("qalter") == 1 and calls.count("qstat") <= looks + 4 and len(calls) <= looks + 25
        return len(of_why)

    assert requests(12) == requests(1)


def test_a_terminal_gets_a_progress_bar(site):
    job = site.submit("sleep $SGE_TASK_ID", "-t 1-4")
    on_a_terminal = [SGETOOLS[0], "-c", "import pty, sys; pty.spawn(sys.argv[1:])", *SGETOOLS, "wait", str(job)]
    shown = site.run(on_a_terminal, user=site.alice, env={"TERM": "xterm"}).stdout
    assert "tasks ended" in shown and "/4" in shown and "completed" in shown


@pytest.mark.spoils_the_cell
def test_it_outlasts_a_qmaster_that_is_away(site):
    job = site.submit("sleep 6")
    site.await_state(job, "r")
    site.stop_qmaster()
    log = site.write("wait.log", "")
    waiting = site.spawn([*SGETOOLS, "wait", str(job)], user=site.alice, log=log)
    wait_until(lambda: "The wait goes on" in log.read_text(), "the warning")
    assert status(site, job) in ("running", "success")
    site.start_qmaster()
    wait_until(lambda: "completed" in log.read_text(), "the wait to end", 150)
    assert waiting.wait() == 0


@pytest.mark.spoils_the_cell
def test_status_is_right_between_qstat_and_accounting(site):
    site.configure(reporting_params="accounting=true reporting=false flush_time=01:00:00")
    scripts = {"true": "success", "exit 1": "failed", "kill -9 $$": "failed"}
    jobs = {site.submit(script): word for script, word in scripts.items()}
    jobs[site.submit("[ $SGE_TASK_ID != 3 ]", "-t 1-4")], jobs[site.submit("true", "-t 1-4")] = "failed", "success"
    for job, word in jobs.items():
        while (now := status(site, job)) == "running":
            pass
        assert now == word and not site.state(job) and not site.accounted(job)
    assert site.said("wait", *(job for job, word in jobs.items() if word == "success"))[0] == 0
    assert site.why(min(jobs))[0]["reason"] == "completed"
    states = {row["job_id"]: row["state"].replace("completed", "success") for row in site.json("jobs")}
    assert {job: states[job] for job in jobs} == jobs


@pytest.mark.spoils_the_cell
def test_a_job_that_was_deleted_while_it_waited_has_failed_once_accounting_has_had_its_time(site):
    site.configure(reporting_params="accounting=true reporting=false flush_time=00:00:01")
    job = site.submit("true", "-h")
    assert status(site, job) == "running"
    site.run(["qdel", str(job)])
    assert status(site, job) == "running"
    wait_until(lambda: status(site, job) == "failed", "the status to change", 20)


@needs_root
def test_why_with_no_job_explains_the_callers_failures(site):
    bob = site.users[1]
    assert "No job of yours has failed" in site.said("why", user=bob)[1] and site.json("why", user=bob) == []
    jobs = [site.submit(script, user=bob) for script in ("exit 4", "true", "kill -SEGV $$")]
    site.finish(site.submit("exit 5"))
    assert site.said("wait", *jobs)[0] == 1  # Another user may wait for them too.
    assert {each["job_id"] for each in site.json("why", user=bob)} == {jobs[0], jobs[2]}
    code, shown = site.said("why", jobs[0], 999999, jobs[1])
    assert code == 1 and "exit_status 4" in shown and "completed" in shown and "999999 is not in the queue" in shown
