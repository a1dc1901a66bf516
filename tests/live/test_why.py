"""`sgetools why` for jobs that have no abort-reason file, or many."""

import contextlib

import pytest
from support import Site, wait_until

from sgetools.sandbox.tour import set_up


@contextlib.contextmanager
def make_site():
    with Site() as site:
        site.older = site.finish(site.submit("sleep 100", "-l h_rt=1"))
        set_up(site)
        yield site


def text(site, *arguments):
    return site.sgetools("why", *arguments, user=site.users[-1]).stdout


def test_a_job_older_than_the_install(site):
    (answer,) = site.why(site.older)
    assert (answer["limit"], answer["confidence"]) == ("h_rt", "inferred") and "path" not in answer
    assert "no abort-reason file" in site.sgetools("why", site.older, "--path", check=False).stderr


def test_running_held_pending_and_deleted_before_the_start(site):
    running = site.submit("echo up; sleep 100")
    held, waiting = site.submit("true", f"-hold_jid {running}"), site.submit("true", "-l gpu=9")
    site.await_state(running, "r")
    assert [(a["reason"], a["host"]) for a in site.why(running)] == [("running", "node1")]
    assert f"waits for job {running}" in text(site, held)
    assert "no host or queue offers more than gpu=4" in site.why(waiting)[0]["message"]
    site.run(["qdel", str(held), str(waiting), str(running)], user=site.alice)
    wait_until(lambda: site.why(waiting)[0]["reason"] == "deleted", "the deletion to be reported")
    assert site.why(waiting)[0]["message"] == f"Deleted by {site.alice} before it started."


def test_a_job_in_error_has_the_full_text_and_the_command_that_clears_it(site):
    folder = site.home_of(site.alice) / ("long" * 20)
    job = site.finish(site.submit("true", f"-wd {folder}"))
    site.await_state(job, "Eqw")
    (answer,) = site.why(job)
    assert answer["reason"] == "start_failed" and str(folder) in answer["error"] and answer["fix"] in text(site, job)
    site.run(["mkdir", folder], user=site.alice)
    site.run(answer["fix"].split(), user=site.alice, check=False)  # It exits 1 on success.
    site.finish(job, 2)
    assert [answer["reason"] for answer in site.why(job)] == ["start_failed", "completed"]
    assert "attempt 2 of 2: completed" in text(site, job)


def test_a_large_array_is_grouped_by_reason(site):
    job = site.finish(site.submit("exit $((SGE_TASK_ID % 3 == 0))", "-t 1-12"), 12)
    shown = " ".join(text(site, job).split())
    assert "4 tasks: exit_status 1 tasks 3-12:3" in shown and "8 tasks: completed tasks 1-2,4-5,7-8,10-11" in shown
    assert [answer["task_id"] for answer in site.why(job)] == list(range(1, 13))
    assert site.why(f"/some/where/job.sh.o{job}.6") == site.why(f"{job}.6") == [site.why(job)[5]]
    assert text(site, f"{job}.6", "--path").strip() == site.why(job)[5]["path"]


def test_a_sites_advice_is_in_why_and_in_the_error_output(site):
    with site.settings('[advice]\nh_rt = "Use long.q for more than {limit_value}."\nlink = "https://hpc.example/a"'):
        job = site.finish(site.submit("sleep 100", "-l h_rt=1"))
        advice = "Use long.q for more than 0:00:01. (see https://hpc.example/a)"
        assert site.why(job)[0]["advice"] == advice and advice in site.errors(job)


@pytest.mark.parametrize(
    "job, complaint", [("99999", "not in the queue"), ("banana", "not a job"), ("1.x", "not a job")]
)
def test_what_is_no_job(site, job, complaint):
    done = site.sgetools("why", job, check=False)
    assert (done.returncode, done.stdout) == (1, "") and complaint in done.stderr and "Traceback" not in done.stderr


def test_between_qstat_and_accounting(engine):
    with Site() as site:
        site.configure(reporting_params="accounting=true reporting=false flush_time=01:00:00")
        job = site.submit("echo done")
        site.await_output(job)
        site.await_state(job, "")
        assert not site.accounted(job) and "not yet accounted" in site.why(job)[0]["message"]


@pytest.mark.spoils_the_cell
def test_history_works_with_qmaster_down(site):
    site.stop_qmaster()
    done = site.sgetools("why", site.older, user=site.alice)
    assert "limit_exceeded h_rt" in done.stdout and "qmaster cannot be reached" in done.stderr
