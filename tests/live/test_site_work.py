"""Scratch directories, site hooks and the three sources of granted values, on a real cell."""

import contextlib
import os
import shutil

import pytest
from support import CHECKOUT, Site, key_values, needs_root, wait_until

from sgetools.sandbox.tour import start_watcher


@contextlib.contextmanager
def make_site():
    with Site(hosts=2) as site:
        site.install()
        site.scratch = site.directory / "scratch"
        site.scratch.mkdir()
        site.scratch.chmod(0o1777)
        site.with_scratch = f'[scratch]\nroot = "{site.scratch}"\n'
        yield site
        assert not site.queues_in_error()


@contextlib.contextmanager
def hooks(site, scripts, settings=""):
    paths = [site.write(site.home / name, text, 0o755) for name, text in scripts.items()]
    with site.settings(settings):
        yield
    for path in paths:
        path.unlink()


def await_clean(site):
    wait_until(lambda: not os.listdir(site.scratch), "the scratch directories to go", 30)


def test_each_task_has_a_private_directory_with_a_quota(site):
    log = site.write("quotas", "", 0o666)
    quota = site.write("set-quota", f'#!/bin/sh\necho "$@" >> {log}\n', 0o755)
    with site.settings(f'{site.with_scratch}quota_command = ["{quota}", "{{bytes}}", "{{path}}"]'):
        job = site.finish(site.submit('stat -c "%n %U %a" $SGE_SCRATCH_DIR', "-t 1-2 -l scr=1M -pe smp 2"), 2)
        without = site.finish(site.submit('echo "[$SGE_SCRATCH_DIR]"', "-v SGE_SCRATCH_DIR=/etc"))
    seen = [site.output(job, task).split() for task in (1, 2)]
    assert [rest for _, *rest in seen] == [[site.alice, "700"]] * 2 and site.output(without) == "[]\n"
    assert sorted(log.read_text().splitlines()) == sorted(f"{2 << 20} {path}" for path, *_ in seen)
    await_clean(site)


def test_links_planted_in_scratch_harm_nothing(site):
    site.run(["sh", "-c", "mkdir -p precious/sub; echo mine > precious/sub/file"], user=site.alice)
    plant = "cd $SGE_SCRATCH_DIR; ln -s ~/precious a; ln ~/precious/sub/file b"
    plant += "; mkdir -p c/d; ln -s ~ c/d/e; chmod 0 c/d c ."
    swap = "rmdir $SGE_SCRATCH_DIR; ln -s ~/precious $SGE_SCRATCH_DIR"
    with site.settings(site.with_scratch):
        for script in (plant, swap):
            assert site.errors(site.finish(site.submit(script, "-l scr=1K"))) == ""
    await_clean(site)
    assert (site.home_of(site.alice) / "precious/sub/file").read_text() == "mine\n"


@needs_root
def test_a_mount_is_not_entered_and_the_watcher_removes_what_no_epilog_did(site):
    site.run(["sh", "-c", "mkdir -p mounted; echo mine > mounted/file"], user=site.alice)
    script = "cd $SGE_SCRATCH_DIR; mkdir m; touch junk; pwd; sleep 100"
    with site.settings(f"[watcher]\ninterval = 1\n{site.with_scratch}"):
        job = site.submit(script, "-r n -l scr=1K,h=node1")
        path = site.await_output(job).strip()
        site.run(["mount", "--bind", site.home_of(site.alice) / "mounted", f"{path}/m"])
        watcher = start_watcher(site, "node1")
        site.kill_shepherd(job, and_job=True)
        wait_until(lambda: os.listdir(path) == ["m"], "all but the mount to go")
        site.run(["umount", f"{path}/m"])
        await_clean(site)
        watcher.stop()
    assert (site.home_of(site.alice) / "mounted/file").exists()


def test_slow_removal_does_not_hold_the_slot(site):
    gate = site.directory / "gate"
    slow = site.write("slow-release", f"#!/bin/sh\nuntil [ -e {gate} ]; do sleep 0.1; done\n", 0o755)
    with site.settings(f'{site.with_scratch}release_command = ["{slow}"]'):
        site.finish(site.submit("touch $SGE_SCRATCH_DIR/x", "-l scr=1K"))
        assert os.listdir(site.scratch)
        gate.touch()
        await_clean(site)


@pytest.mark.spoils_the_cell
@pytest.mark.parametrize("fault", ['root = "/no/such"', 'root = "{root}"\nquota_command = ["/bin/false"]'])
def test_a_job_never_runs_without_its_scratch(site, fault):
    with site.settings(f"[hooks]\nmax_requeues = 0\n[scratch]\n{fault.format(root=site.scratch)}"):
        job = site.finish(site.submit("echo ran", "-l scr=1K"), 2)
        assert not site.output(job) and "scratch" in site.why(job)[0]["message"] and site.state(job) != "Eqw"
    wait_until(lambda: "ran" in site.output(job), "the job to run, now that the settings are mended")
    await_clean(site)


def test_hooks_run_in_order_in_a_clean_environment(site):
    scripts = {
        "prolog.d/10-a": "#!/bin/sh\nenv; id -un; echo ADDED=1 SGE_X=2 | tr ' ' '\\n' > $SGETOOLS_ENV_FILE",
        "prolog.d/20-b": "#!/bin/sh\nid -un; echo ADDED=2 >> $SGETOOLS_ENV_FILE",
        "prolog.d/20-b~": "#!/bin/sh\necho backup",
        "prolog.d/30-slow": "#!/bin/sh\nsleep 100",
        "epilog.d/10-c": '#!/bin/sh\necho "$SGE_ABORT_REASON $SGE_ABORT_LIMIT"',
        "epilog.d/20-d": "#!/bin/sh\ngrep ^limit= $SGE_JOB_SPOOL_DIR/abort_reason",
    }
    with hooks(site, scripts, '[prolog.20-b]\nuser = "owner"\n[prolog.30-slow]\ntimeout = 0.2'):
        job = site.finish(site.submit("echo job $ADDED; sleep 100", "-l scr=1K,h_rt=1 -v MINE=1,PATH=/evil:/bin"))
    lines = site.output(job).splitlines()
    assert lines[-5:] == [site.superuser, site.alice, "job 2", "limit_exceeded h_rt", "limit=h_rt"]
    seen = key_values("\n".join(lines[:-5]))
    assert seen["SGE_GRANTED_scratch"] == "1024" and "MINE" not in seen and "evil" not in seen["PATH"]
    assert "30-slow took longer than 0.2 s" in site.errors(job)


@pytest.mark.parametrize("effect, failed", [("ignore", ["0"]), ("requeue", ["25", "30"]), ("error", ["30"])])
def test_a_failing_hook_has_its_stated_effect(site, effect, failed):
    settings = f'[hooks]\nmax_requeues = 1\n[prolog.check]\non_failure = "{effect}"'
    with hooks(site, {"prolog.d/check": "#!/bin/sh\nexit 7"}, settings):
        job = site.finish(site.submit("echo ran", "-l h=node1"), len(failed))
    assert [record[11] for record in site.accounted(job)] == failed
    assert bool(site.output(job)) == (effect == "ignore") and "hook check exited with status 7" in site.errors(job)
    assert ("Do not submit it again" in site.errors(job)) == (effect == "requeue")
    assert ("own request, tell the admins" in site.errors(job)) == (effect != "ignore")
    site.run(["qdel", str(job)], check=False)


def test_a_required_hook_that_is_missing_or_open_to_users_stops_the_job(site):
    with site.settings('[prolog.check]\non_failure = "error"'):
        missing = site.finish(site.submit("echo ran"))
        path = site.write(site.home / "prolog.d/check", "#!/bin/sh\necho ran", 0o777)
        writable = site.finish(site.submit("echo ran"))
        path.unlink()
    assert "is missing" in site.errors(missing) and "may change it" in site.errors(writable)
    assert site.output(missing) == site.output(writable) == ""
    site.run(["qdel", str(missing), str(writable)])


def test_the_example_hooks(site):
    scripts = {f"{path.parent.name}/{path.name}": path.read_text() for path in CHECKOUT.glob("examples/*log.d/*")}
    settings = '[hooks]\nmax_requeues = 0\n[prolog.10-enough-space]\non_failure = "requeue"\n'
    with hooks(site, scripts, settings + '[epilog.10-keep-reason]\nuser = "owner"'):
        job = site.finish(site.submit("echo $OMP_NUM_THREADS; exit 1", "-pe smp 3"))
        huge = site.finish(site.submit("echo ran", f"-l scr={shutil.disk_usage('/var/tmp').free + (1 << 40)}"))
    assert site.output(job) == "3\n" and not site.output(huge) and "bytes free" in site.errors(huge)
    assert (site.home_of(site.alice) / "aborted-jobs").read_text().split()[:2] == [str(job), "exit_status"]
    site.run(["qdel", str(huge)])


def test_the_three_sources_agree(site):
    seen = {}
    for source in ("jsv", "schedule", "qstat"):
        with site.settings(f'[hooks]\nsource = "{source}"'):
            script = "env; grep ^source= $SGE_JOB_SPOOL_DIR/sgetools"
            jobs = [site.submit(script, f"-l scr=88G,gpu=2 {pe}") for pe in ("", "-pe smp 2-4", "-pe mpi 4")]
            variables = [site.environment(site.finish(job)) for job in jobs]
        assert [found["source"] for found in variables] == [source] * 3
        seen[source] = [{k: v for k, v in found.items() if k.startswith(("SGE_RES", "SGE_GRA"))} for found in variables]
    assert seen["jsv"] == seen["schedule"] == seen["qstat"]
    assert [found["SGE_GRANTED_scratch"] for found in seen["jsv"]] == [str(n * 88 << 30) for n in (1, 4, 2)]


@pytest.mark.parametrize("source", ["jsv", "schedule", "qstat"])
def test_every_source_follows_qalter(site, source):
    with site.settings(f'[hooks]\nsource = "{source}"'):
        job = site.submit("env", "-h -l scr=1G")
        site.run(["qalter", "-l", "gpu=3", "-h", "U", str(job)], user=site.alice)
        assert site.granted(site.finish(job)) == site.debits(job) and "SGE_RES_scratch" not in site.environment(job)
