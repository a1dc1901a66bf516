"""Install, submit, get killed at a limit, ask why: on a real cell."""

import contextlib
import os
import shutil
import subprocess

import pytest
from support import IS_ROOT, SGETOOLS, Site, key_values, needs_root, wait_until

from sgetools.sandbox.tour import TWO_HOGS, set_up


@contextlib.contextmanager
def make_site():
    with Site() as site:
        set_up(site)
        yield site


def killed(site, script, options):
    job = site.finish(site.submit(f"echo $SGE_ABORT_REASON_FILE; {script}", options))
    wait_until(lambda: not site.spool(job).exists(), "the spool directory to go")
    with open(site.output(job).strip()) as file:
        return job, key_values(file.read()), os.fstat(file.fileno())


def test_h_rt(site):
    job, record, status = killed(site, "sleep 600", "-l scratch=88G,h_rt=3")
    expected = {"format": "1", "job_id": str(job), "reason": "limit_exceeded", "limit": "h_rt", "limit_value": "3"}
    expected |= {"confidence": "observed", "signal": "SIGKILL", "exit_status": "137", "owner": site.alice}
    assert record.items() >= (expected | {"host": "node1", "queue": "all.q"}).items()
    assert int(record["used"]) >= 3 and "task_id" not in record
    assert (
        record["message"] == f"Killed after 0:00:{int(record['used']):02} because it ran past its limit h_rt=0:00:03."
    )
    assert (status.st_mode & 0o777, status.st_uid) == (0o644, site.common.stat().st_uid)
    assert site.errors(job).splitlines() == [
        f"sgetools: job {job}: {record['message']}",
        "sgetools: Ask for more: qsub -l h_rt=" + site.errors(job).split("qsub -l h_rt=")[1].split()[0],
        f"sgetools: details: sgetools why {job}",
    ]
    (answer,) = site.why(job)
    assert {key: str(answer[key]) for key in record} == record and answer["limit_value"] == 3
    assert record["message"] in " ".join(site.sgetools("why", job, user=site.users[-1]).stdout.split())


@needs_root
def test_h_vmem(site):
    job, record, _ = killed(site, TWO_HOGS, "-l h_vmem=200M")
    assert (record["limit"], record["limit_value"], record["confidence"]) == ("h_vmem", str(200 << 20), "observed")
    assert float(record["used"]) > 200 << 20
    assert "over its limit h_vmem=200M" in site.errors(job) and "qsub -l h_vmem=400M" in site.errors(job)
    assert site.why(job)[0]["limit"] == "h_vmem"


@needs_root
@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace to hold execd up")
def test_the_demos_hungry_job_is_killed_by_an_execd_that_is_slow_to_scan(site):
    other = site.submit("echo up; exec sleep 100")  # execd scans only while it has a job.
    site.await_output(other)
    pid = (site.execd_spool("node1") / "execd.pid").read_text().strip()
    log = site.write("strace.log", "")
    delay = site.spawn(["strace", "-p", pid, "-P", "/proc", "-e", "inject=openat:delay_enter=1500000"], log=log)
    try:
        wait_until(lambda: log.read_text().count("DELAYED") > 1, "execd to be held up")
        assert killed(site, TWO_HOGS, "-l h_vmem=200M")[1]["limit"] == "h_vmem"
    finally:
        delay.stop()
        site.run(["qdel", str(other)])


def test_a_job_that_succeeds_leaves_no_file_and_no_lines(site):
    job = site.finish(site.submit("true", "-l h_rt=100"))
    assert not site.records(job) and not site.errors(job)


def test_the_demo(engine):
    done = subprocess.run(
        [*SGETOOLS, "demo", "--shell"], input="qconf -sql\n", capture_output=True, text=True, timeout=240, check=True
    )
    assert "SGE_GRANTED_scratch=377957122048" in done.stdout
    assert "exit_status 137" in done.stdout and "reason=limit_exceeded limit=h_rt" in done.stdout
    assert "limit=h_vmem" in done.stdout or not IS_ROOT
    mended = done.stdout.split("$ sgetools why ")[1].split("$ sgetools rerun ")[1].split("$ sgetools wait ")[1]
    assert "(alloc.sh): completed" in mended
    assert done.stdout.endswith("all.q\n")
