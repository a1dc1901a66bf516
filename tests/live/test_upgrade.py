"""A cell that was installed from the first release is upgraded in place, with jobs running and waiting."""

import contextlib
import json
import os
import subprocess

import pytest
from support import CHECKOUT, SGETOOLS, Site, key_values, needs_root, wait_until

from sgetools.sandbox.tour import start_watcher

pytestmark = [needs_root, pytest.mark.spoils_the_cell]
FIRST_RELEASE = "ed67444"
CONFIGURATION = "qconf -sconf; qconf -sconf node2; qconf -sc; qconf -sq all.q"


@contextlib.contextmanager
def make_site():
    archive = subprocess.run(["git", "-C", CHECKOUT, "archive", FIRST_RELEASE], capture_output=True)
    if archive.returncode:
        pytest.skip("needs the project's git history")
    with Site(hosts=2) as site:
        if site.is_ocs:
            pytest.skip("the first release was for 8.1.9 only")
        (source := site.directory / "first-release").mkdir()
        subprocess.run(["tar", "-xC", source], input=archive.stdout, check=True)
        site.old = {"env": {"PYTHONPATH": str(source)}}
        site.configure(prolog=site.write("own-prolog", "#!/bin/sh\necho OWN=ran\n", 0o755))
        site.add_complex("card", "card", "INT", capacity=2)
        site.before = site.run(["sh", "-c", CONFIGURATION]).stdout
        site.sgetools("install", "--yes", **site.old)
        (scratch := site.directory / "scratch").mkdir()
        devices = '[devices.gpu]\nids = [0, 1, 2, 3]\nvariables = "GPUS"\n'
        devices += '[devices.card]\nids = [0, 1]\nvariables = "CARDS"\n'
        site.write(site.home / "sgetools.toml", f'{devices}[scratch]\nroot = "{scratch}"\n[watcher]\ninterval = 1\n')
        site.watchers = {host: site.spawn([*SGETOOLS, "watch"], host=host, **site.old) for host in site.hosts}
        wait_until(lambda: len(list(site.home.glob("records/hosts/*.json"))) == 2, "the watchers")
        assert not list(site.home.glob("lib/*/sgetools/node"))
        yield site


def on_each_host(site, script, options):
    return [site.submit(script, f"{options} -q all.q@{host}") for host in site.hosts]


def renew_watcher(site, host):
    site.watchers[host].stop()
    site.watchers[host] = start_watcher(site, host)


def test_no_job_is_lost_or_misjudged_and_uninstall_restores_the_cell(site):
    go = site.directory / "go"
    hold = f"env; touch $SGE_SCRATCH_DIR/x; until [ -e {go} ]; do sleep 0.2; done; rm $SGE_SCRATCH_DIR/x"
    old_ends = [site.submit("sleep 99", "-l h_rt=2"), site.submit("exit 3"), site.submit("true", "-o /no/such/out")]
    running = on_each_host(site, hold, "-l gpu=2,scratch=1M")
    failing = on_each_host(site, f"{hold}; exit 4", "-l scratch=1M")
    waiting = on_each_host(site, hold, "-h -l gpu=2,scratch=1M -pe smp 2")
    wait_until(lambda: all("GPUS" in site.output(job) for job in running + failing), "the jobs to run")
    old_files = [site.await_records(site.finish(job)) for job in old_ends]
    old_answers = [json.loads(site.sgetools("why", job, "--json", **site.old).stdout)[-1] for job in old_ends]

    # node1 gets its new watcher before the hooks, and node2 long after them.
    renew_watcher(site, "node1")
    timed_out = on_each_host(site, "echo up; sleep 99", "-l h_rt=15")
    list(map(site.await_output, timed_out))
    assert "sgetools install" in json.dumps(site.findings())
    site.install()
    site.run(["qrls", *map(str, waiting)])
    timed_out += on_each_host(site, "sleep 99", "-l h_rt=2")
    plain = on_each_host(site, "true", "")
    wait_until(lambda: all("GPUS" in site.output(job) for job in waiting), "the waiting jobs to run")
    seen = [site.environment(job) for job in running + waiting]
    assert [each["GPUS"] for each in seen] == ["0,1", "0,1", "2,3", "2,3"]
    assert [(each["SGE_GRANTED_scratch"], each["OWN"]) for each in seen[2:]] == [(str(2 << 20), "ran")] * 2
    list(map(site.finish, timed_out))
    go.touch()

    fates = {"completed": running + waiting + plain, "exit_status": failing, "limit_exceeded": timed_out}
    for reason, job in ((reason, site.finish(job)) for reason, jobs in fates.items() for job in jobs):
        assert [each["reason"] for each in site.why(job)] == [reason] and len(site.accounted(job)) == 1
        assert len(site.records(job)) == (reason != "completed")
    assert [site.records(job) for job in old_ends] == old_files
    for job, then in zip(old_ends, old_answers):
        now = site.why(job)[-1]
        assert then.keys() - now.keys() <= {"peak_rss", "largest_process"}  # A short job's were the shepherd's.
        assert all(now.get(key) == then.get(key) for key in ("reason", "limit", "path"))

    # The first release knew nothing of a parallel job's share of another host.
    task = site.write(
        "task", '#!/bin/sh -e\ncd "$SGE_SCRATCH_DIR/."; touch x; sleep 4; rm x && echo CARDS=$CARDS\n', 0o755
    )
    script = f"qrsh -inherit node2 {task} >one.$JOB_ID; sleep 3; qrsh -inherit node2 {task} >two.$JOB_ID"
    job = site.finish(site.submit(script, "-pe mpi 2 -q all.q -masterq all.q@node1 -l card=1,scratch=1M"), 3)
    told = [key_values((site.home_of(site.alice) / f"{name}.{job}").read_text()) for name in ("one", "two")]
    assert told == [{"CARDS": "0"}] * 2, site.errors(job)

    assert any("node2" in finding["problem"] and "watcher" in finding["problem"] for finding in site.findings())
    renew_watcher(site, "node2")
    wait_until(lambda: not os.listdir(site.directory / "scratch"), "the scratch to go")
    assert [site.environment(site.finish(job))["GPUS"] for job in on_each_host(site, "env", "-l gpu=4")] == [
        "0,1,2,3"
    ] * 2
    assert not site.queues_in_error()
    site.sgetools("uninstall", "--yes")
    assert site.run(["sh", "-c", CONFIGURATION]).stdout == site.before
