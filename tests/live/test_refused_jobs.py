"""What the user of a job that the prolog does not let start is told, for each kind of client."""

import contextlib
import re

import pytest
from support import Site, needs_root, wait_until

SHORTAGE = '[hooks]\nmax_requeues = 0\n[devices.gpu]\nids = [0]\nvariables = "V"\n'
CAUSE = "it needs 2 gpu, and node1 has 1 of 1 free"


@contextlib.contextmanager
def make_site():
    with Site() as site:
        own = site.write("own-prolog", f"#!/bin/sh\ntouch {site.home_of(site.alice)}/prolog-ran.$JOB_ID\n", 0o755)
        site.configure(prolog=own)
        site.install()
        site.write(site.home / "sgetools.toml", SHORTAGE)
        yield site
        assert not site.queues_in_error()


@needs_root
@pytest.mark.parametrize(
    "client", ["qrsh -l gpu=2 touch ran", "qrsh -now n -pty n -l gpu=2 touch ran", "qrsh -l gpu=2", "qlogin -l gpu=2"]
)
def test_an_interactive_job_is_told_at_its_terminal(site, client):
    done = site.interactive(client)
    job = re.search(rf"sgetools: job (\d+) was not started: {CAUSE}\.", done.stderr)[1]
    site.await_state(site.finish(job), "")
    (answer,) = site.why(job)
    assert done.returncode == 1 and answer["message"] == f"Never started: {CAUSE}."
    assert not list(site.home_of(site.alice).glob("*ran*"))


@needs_root
@pytest.mark.spoils_the_cell
def test_so_is_one_that_would_log_in_through_another_daemon(site):
    site.configure(rsh_daemon="/bin/true", rsh_command="/bin/true")
    done = site.interactive("qrsh -now n -l gpu=2 touch ran")
    assert done.returncode and CAUSE in done.stderr
    site.await_state(re.search(r"job (\d+) was not", done.stderr)[1], "")


def test_a_batch_jobs_error_state_gives_the_cause(site):
    job = site.submit("true", "-l gpu=2")
    site.await_state(job, "Eqw")
    assert CAUSE in site.run(["qstat", "-j", str(job)]).stdout and site.why(job)[-1]["fix"] == f"qmod -cj {job}"
    site.run(["qdel", str(job)])


def test_a_drmaa_job_is_removed_and_nothing_says_that_it_waits(site):
    with site.settings(SHORTAGE.replace("max_requeues = 0", "max_requeues = 1")):
        done = site.run([*site.drmaa, "-N job -l gpu=2", "/bin/true"], user=site.alice)
    job = site.finish(done.stderr.split()[1], 2)
    wait_until(lambda: not site.state(job), "the job to be removed")
    assert (
        done.stdout != "exited 0\n"
        and CAUSE in site.errors(job)
        and "removed if it came through DRMAA" in site.errors(job)
    )
    first, answer = site.why(job)
    assert "goes back to the queue" in first["message"]
    assert CAUSE in answer["message"] and "no longer in the queue" in answer["advice"] and "fix" not in answer
