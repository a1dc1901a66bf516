"""Jobs that cannot start now, and jobs on hold, on a real cell with `schedd_job_info` off."""

import contextlib
import time

import pytest
from support import Site, needs_root, wait_until


@contextlib.contextmanager
def make_site():
    with Site(slots=4) as site:
        site.configure_scheduler(schedd_job_info="false", params="none", max_reservation=0)
        yield site


@pytest.fixture(autouse=True)
def empty_queue(site):
    yield
    site.run(["qdel", "-u", "*"], check=False)
    wait_until(lambda: not site.run(["qstat", "-u", "*"]).stdout, "the queue to empty")


def running(site, options="", **keywords):
    job = site.submit("sleep 900", options, **keywords)
    site.await_state(job, "r")
    return job


def waiting(site, job, word):
    """Its answer, once the scheduler has had the time to start it if it could."""
    time.sleep(2.5)
    answer = site.why(job)[-1]
    assert (answer["reason"], answer["waiting_for"], answer.get("can_run")) == ("pending", word, True), answer
    summary = site.json("jobs", "--state", "pending,held", "--summary")
    assert word in summary["by_reason"] and not summary["never"]
    return answer


def test_slots_with_the_jobs_ahead_and_a_bound_from_h_rt(site):
    first, second = running(site, "-pe smp 2 -l h_rt=500"), running(site, "-l h_rt=300")
    ahead, job, larger = (site.submit("true", f"-pe smp {count}") for count in (2, 2, 4))
    site.run(["qalter", "-p", "9", str(ahead)])
    site.configure_scheduler(weight_priority=100)
    answer = waiting(site, job, "slots")
    assert "2 slots on one host, and can have 1 now" in answer["message"] and "-pe smp 1" in answer["advice"]
    assert answer["jobs_ahead"] in (1, 2) and site.why(ahead)[-1]["jobs_ahead"] == 0
    assert answer["start_is_estimate"] and "Estimate" in answer["message"]
    assert abs(answer["expected_start"] - site.why(second)[-1]["start_time"] - 300) < 2
    assert abs(site.why(larger)[-1]["expected_start"] - site.why(first)[-1]["start_time"] - 500) < 2


def test_no_estimate_without_a_limit(site):
    running(site, "-pe smp 4")
    answer = waiting(site, site.submit("true"), "slots")
    assert "are full" in answer["message"] and "expected_start" not in answer


@pytest.mark.spoils_the_cell
def test_the_start_that_the_scheduler_has_reserved(site):
    site.configure_scheduler(params="MONITOR=1", max_reservation=8)
    holder = running(site, "-pe smp 3 -l h_rt=1000")
    answer = waiting(site, site.submit("true", "-pe smp 4 -R y -l h_rt=60"), "slots")
    assert not answer["start_is_estimate"] and "has reserved" in answer["message"]
    assert 0 <= answer["expected_start"] - site.why(holder)[-1]["start_time"] - 1000 <= 65
    assert waiting(site, site.submit("true", "-l h_rt=5000"), "turn")["confidence"] == "inferred"


@pytest.mark.parametrize(
    ("held", "asked", "words"),
    [
        ("-l gpu=3", "-l gpu=2", "gpu=2, and at most gpu=1 is free"),
        ("-l lic=99999", "-pe smp 2", "lic=1 by default for each of 2 slots"),
        ("-l scr=102000G", "-l scr=500G", "at most scratch=400G is free"),
    ],
)
def test_a_consumable_in_use(site, held, asked, words):
    running(site, f"{held} -l h_rt=100")
    answer = waiting(site, site.submit("true", asked), "resource")
    assert words in answer["message"] and answer["expected_start"] > time.time()


def test_a_load_value(site):
    total = site.run(["qconf", "-se", site.engine_name()], env={"SGE_SINGLE_LINE": "1"}).stdout.split("mem_total=")[1]
    wait_until(lambda: "mem_free" in site.run(["qhost", "-F", "mem_free"]).stdout, "a load report", 60)
    answer = waiting(site, site.submit("true", f"-l mem_free={total.split('.')[0]}M"), "resource")
    assert "at most mem_free=" in answer["message"] and "expected_start" not in answer


@pytest.mark.spoils_the_cell
def test_a_host_that_another_job_has_for_itself(site):
    site.add_resource("exclusive excl BOOL EXCL YES YES 0 1000")
    site.run(["qconf", "-aattr", "exechost", "complex_values", "exclusive=true", site.engine_name()])
    plain = running(site)
    assert "exclusive" in waiting(site, alone := site.submit("sleep 900", "-l excl"), "resource")["message"]
    site.run(["qdel", str(plain)])
    site.await_state(alone, "r")
    assert "for itself" in waiting(site, site.submit("true"), "resource")["message"]


@needs_root
def test_a_quota_that_its_owners_jobs_have_used_up(site):
    site.add_quota("each", "users {*} to slots=2")
    running(site, "-pe smp 2 -l h_rt=200")
    answer = waiting(site, site.submit("true"), "quota")
    running(site, user=site.users[1])
    site.run(["qconf", "-drqs", "each"])
    assert "each/1 allows slots=2, and 2 is in use" in answer["message"] and answer["start_is_estimate"]


def test_tc_and_its_advice(site):
    job = running(site, "-t 1-3 -tc 1")
    answer = waiting(site, job, "task_limit")
    assert "-tc 1" in answer["message"]
    site.run(answer["advice"].partition(" lets")[0].replace("N", "3").split(), user=site.alice)
    wait_until(lambda: [each["reason"] for each in site.why(job)] == ["running"] * 3, "all to run")


@pytest.mark.spoils_the_cell
def test_maxujobs_and_max_aj_instances(site):
    site.configure(max_aj_instances=1)
    assert "max_aj_instances" in waiting(site, running(site, "-t 1-3"), "task_limit")["message"]
    site.configure_scheduler(maxujobs=1)
    assert "maxujobs is 1" in waiting(site, site.submit("true"), "job_limit")["message"]


def test_a_start_time(site):
    answer = waiting(site, site.submit("true", "-a 203001020304"), "start_time")
    assert answer["expected_start"] == time.mktime((2030, 1, 2, 3, 4, 0, 0, 0, -1)) and not answer["start_is_estimate"]


@pytest.mark.spoils_the_cell
def test_a_calendar_that_has_closed_the_queue_or_will(site):
    soon = time.localtime(time.time() + 7200).tm_hour
    site.qconf_add("-Acal", calendar_name="shut", year="NONE", week="mon-sun=off")
    site.qconf_add("-Acal", calendar_name="soon", year="NONE", week=f"mon-sun={soon}:10-{soon}:20=off")
    site.configure_queue(calendar="shut")
    assert "closed by a calendar" in waiting(site, first := site.submit("true"), "calendar")["message"]
    site.run(["qdel", str(first)])
    site.configure_scheduler(max_reservation=8)
    site.configure_queue(calendar="soon")
    answer = waiting(site, site.submit("true", "-l h_rt=9:0:0"), "calendar")
    assert answer["confidence"] == "inferred" and "shorter h_rt" in answer["advice"]
    running(site, "-l h_rt=600")


def test_its_own_reservation_and_another_that_is_in_its_way(site):
    start = int(time.time()) + 7200
    qrsub = ["qrsub", "-a", time.strftime("%Y%m%d%H%M.%S", time.localtime(start)), "-d", "600", "-pe", "smp", "4"]
    reservation = site.run(qrsub, user=site.alice).stdout.split()[3]
    own, other = site.submit("true", f"-ar {reservation} -l h_rt=60"), site.submit("true", "-l h_rt=3:0:0")
    assert waiting(site, own, "reservation")["expected_start"] == start
    answer = waiting(site, other, "reservation")
    assert answer["expected_start"] == start + 600 and "h_rt that ends before" in answer["advice"]
    running(site, "-l h_rt=600")
    site.run(["qrdel", reservation], user=site.alice)


def test_a_queue_that_is_disabled(site):
    site.run(["qmod", "-d", "all.q"])
    answer = waiting(site, site.submit("true", "-pe smp 2"), "queue")
    site.run(["qmod", "-e", "all.q"])
    assert f"all.q@{site.engine_name()} is disabled" in answer["message"]


@pytest.mark.spoils_the_cell
def test_a_queue_that_is_overloaded_in_error_or_unreachable(site):
    site.configure_queue(load_thresholds="mem_free=99999G")
    wait_until(lambda: site.run(["qselect", "-qs", "a"], check=False).returncode == 0, "the alarm", 60)
    assert "is overloaded" in waiting(site, job := site.submit("true"), "queue")["message"]
    site.configure_queue(load_thresholds="NONE", prolog="/bin/false")
    wait_until(site.queues_in_error, "the error")
    assert "is in error" in waiting(site, job, "queue")["message"]
    site.configure(max_unheard=5, load_report_time=2)
    site.crash_host()
    wait_until(lambda: site.run(["qselect", "-qs", "u"], check=False).returncode == 0, "qmaster to notice")
    assert "is unreachable" in waiting(site, site.submit("true", "-pe smp 2"), "queue")["message"]


def test_a_chain_of_dependencies_is_followed_to_its_root(site):
    busy, root = running(site), site.submit("true", "-o nowhere/out")
    site.finish(root)
    middle = site.submit("true", f"-t 1-2 -hold_jid {root}")
    last = site.submit("true", f"-t 1-2 -hold_jid {busy} -hold_jid_ad {middle}")
    answer = waiting(site, last, "dependency")
    chain = (
        f"job {middle} (one of 2), which waits for job {root}, which is in error because the directory for its output"
    )
    assert chain in answer["message"] and f"sgetools why {root}" in answer["advice"]
    assert f"job {busy}, which is running on" in site.why(site.submit("true", f"-hold_jid {busy}"))[-1]["message"]


@pytest.mark.parametrize(
    ("options", "words"), [("-l gpu=9", "which can never start: it asks for gpu=9"), ("-h", "which is held by qhold")]
)
def test_a_long_chain_is_shortened(site, options, words):
    root = job = site.submit("true", options)
    for _ in range(12):
        job = site.submit("true", f"-hold_jid {job}")
    message = site.why(job)[-1]["message"]
    assert f"job {root}, {words}" in message and "9 more in a row" in message


def test_two_holds_are_both_named_with_who_can_release_them(site):
    job = site.submit("true", f"-h -hold_jid {running(site)}")
    site.run(["qhold", "-h", "o", str(job)])
    answer = waiting(site, job, "dependency")
    assert "Held by qhold or qsub -h and by an operator, and it waits for job" in answer["message"]
    assert "qrls -h o" in answer["advice"] and f"{site.alice} can release the other" in answer["advice"]
