"""Jobs whose epilog cannot start, hangs before it starts, or is not installed: on a real cell."""

import contextlib

import pytest
from support import Site, needs_root, wait_until

from sgetools.sandbox.tour import start_watcher

SETTINGS = '[devices.gpu]\nids = [0]\nvariables = "V"\n[scratch]\nroot = "{root}"\n'
HOOK = """#!/bin/sh
kept=$(ls ${{SGE_SCRATCH_DIR:-/no}} 2>/dev/null) reason=$(grep -s ^reason= "$SGE_ABORT_REASON_FILE")
echo said by the hook
echo "$SGE_EXIT_STATUS,$SGE_ABORT_LIMIT,$SGE_GRANTED_gpu,$kept,$reason" >> {directory}/hook.$JOB_ID"""


@contextlib.contextmanager
def make_site():
    with Site() as site:
        site.install()
        (site.directory / "scratch").mkdir(0o755)
        site.write(site.home / "sgetools.toml", SETTINGS.format(root=site.directory / "scratch"))
        site.write(site.home / "epilog.d/10-note", HOOK.format(directory=site.directory), 0o755)
        site.watcher = start_watcher(site, "node1")
        yield site
        assert not site.queues_in_error()


@contextlib.contextmanager
def without_watcher(site):
    site.watcher.stop()
    yield
    site.watcher = start_watcher(site, "node1")


def folder(site, name):
    site.run(["mkdir", name], user=site.alice)
    return site.home_of(site.alice) / name


def hook_saw(site, job):
    path = site.directory / f"hook.{job}"
    wait_until(lambda: path.exists() and path.read_text(), "the epilog hook", 20)
    return path.read_text()


def await_all_released(site):
    held = lambda: [*site.execd_spool().glob("sgetools/devices/*"), *site.directory.glob("scratch/*")]  # noqa: E731
    wait_until(lambda: not held(), "devices and scratch to be released", 20)


@pytest.mark.parametrize("status, reason", [(0, "completed"), (3, "exit_status")])
def test_a_job_that_removes_its_directory_leaves_the_queue(site, status, reason):
    work = folder(site, f"work{status}")
    job = site.submit(f"touch $SGE_SCRATCH_DIR/kept; rm -r {work}; exit {status}", f"-wd {work} -l gpu=1,scr=1K")
    dependent = site.submit("echo ran", f"-hold_jid {job}")
    assert site.await_output(dependent) == "ran\n" and not site.state(job)
    assert [(answer["reason"], answer["exit_status"]) for answer in site.why(site.finish(job))] == [(reason, status)]
    assert [row["reason"] for row in site.json("jobs") if row["job_id"] == job] == [reason]
    assert hook_saw(site, job) == f"{status},,1,kept,{'reason=exit_status' * bool(status)}\n"
    await_all_released(site)


def test_only_the_task_that_ran_is_removed(site):
    work = folder(site, "shared")
    job = site.finish(site.submit(f"rm -r {work}", f"-wd {work} -t 1-2 -tc 1"), 2)
    wait_until(lambda: [row["task_id"] for row in site.why(job) if "state" in row] == [2], "task 1 to be removed")
    first, second = site.why(job)
    assert (first["reason"], second["reason"], second["fix"]) == ("completed", "start_failed", f"qmod -cj {job}.2")
    site.run(["qdel", str(job)])


def test_a_job_that_asks_for_the_error_state_stays_in_it(site):
    work = folder(site, "asks")
    job, later = site.submit(f"rm -r {work}; exit 100", f"-wd {work}"), folder(site, "later")
    hook_saw(site, job)
    site.await_state(site.finish(site.submit(f"sleep 3; rm -r {later}", f"-wd {later}")), "")
    assert site.state(job) == "Eqw"
    site.run(["qdel", str(job)])


def test_while_the_watcher_is_away_why_says_not_to_run_it_again(site):
    work = folder(site, "unwatched")
    with without_watcher(site):
        job = site.finish(site.submit(f"rm -r {work}", f"-wd {work}"))
        wait_until(lambda: not site.spool(job).exists(), "the spool directory to go")
        (answer,) = site.why(job)
        assert (answer["reason"], answer["fix"], site.state(job)) == ("completed", f"qdel {job}", "Eqw")
    site.await_state(job, "")


def test_a_host_that_may_not_remove_it_says_so(site):
    work = folder(site, "denied")
    job = site.submit(f"until [ -e go ]; do sleep 0.2; done; rm -r {work}", f"-wd {work}")
    site.await_state(job, "r")
    site.run(["qconf", "-ds", "node1"])
    assert "no submit hosts" in site.sgetools("install", "--dry-run").stderr
    (work / "go").touch()
    wait_until(lambda: any("stays in error" in each["problem"] for each in site.findings()), "doctor to say so")
    site.run(["qconf", "-as", "node1"])
    site.await_state(job, "")


@pytest.mark.parametrize("reader", ["cat pipe", "head -1 pipe", "exec 3<pipe; sleep 100"])
def test_output_to_a_fifo_frees_the_device_with_no_watcher(site, reader):
    pipe = folder(site, reader.split()[0]) / "pipe"
    site.run(["mkfifo", pipe], user=site.alice)
    hook = (site.home / "epilog.d/10-note").rename(site.home / "epilog.d/10-note.disabled")
    with without_watcher(site):
        site.spawn(["sh", "-c", reader], user=site.alice, cwd=pipe.parent, log=pipe.with_name("read"))
        job = site.finish(site.submit("echo first; sleep 1; exec yes", f"-j y -o {pipe} -l gpu=1,h_rt=3"))
        await_all_released(site)
    hook.rename(hook.with_suffix(""))
    assert site.records(job) and ("sleep" in reader or pipe.with_name("read").read_text().startswith("first\n"))


def test_a_job_that_turns_its_output_into_a_fifo_ends(site):
    job = site.finish(site.submit("rm $SGE_STDOUT_PATH; mkfifo $SGE_STDOUT_PATH", "-l gpu=1"))
    assert site.accounted(job)[0][11:13] == ["0", "0"]
    await_all_released(site)


@pytest.mark.spoils_the_cell
def test_with_no_epilog_the_watcher_does_its_work(site):
    assert "--no-epilog" not in site.install("--no-epilog").stderr
    assert "/epilog" not in site.run(["qconf", "-sq", "all.q"], env={"SGE_SINGLE_LINE": "1"}).stdout
    assert "stays as it is" in site.install().stdout
    assert "hooks" not in [finding["check"] for finding in site.findings()]
    killed = site.submit("touch $SGE_SCRATCH_DIR/kept; exec sleep 100", "-l gpu=1,scr=1K,h_rt=2")
    after = site.submit("sleep 1; echo $V", f"-l gpu=1 -hold_jid {killed}")
    assert hook_saw(site, killed) == "137,h_rt,1,kept,reason=limit_exceeded\n" and hook_saw(site, after) == "0,,1,,\n"
    assert "ran past its limit h_rt" in site.errors(killed) and "sgetools why" in site.errors(killed)
    wait_until(lambda: site.output(after) == "0\nsaid by the hook\n", "the hook's output", 10)
    await_all_released(site)


@pytest.mark.spoils_the_cell
def test_the_epilog_and_the_watcher_each_read_the_output_alone(site):
    def check():
        warned, failed = site.submit("sh -c 'kill -SEGV $$'; true"), site.submit("no-such-command")
        assert hook_saw(site, warned) == "0,,,,\n" and hook_saw(site, failed).startswith("127,")
        assert "SIGSEGV" in site.why(site.finish(warned))[0]["warning"] and "may be missing" in site.errors(warned)
        assert site.why(site.finish(failed))[0]["cause"] == "command_not_found"

    with without_watcher(site):
        check()
    site.install("--no-epilog")
    check()


@pytest.mark.spoils_the_cell
def test_a_watcher_that_was_away_catches_up(site):
    site.install("--no-epilog")
    with without_watcher(site):
        job = site.finish(site.submit("exec sleep 100", "-l h_rt=1"))
        wait_until(lambda: not site.spool(job).exists(), "the spool directory to go")
    assert hook_saw(site, job) == ",h_rt,,,reason=limit_exceeded\n" and "h_rt" in site.errors(job)


@needs_root
@pytest.mark.spoils_the_cell
def test_the_watcher_writes_only_where_the_owner_may(site):
    site.install("--no-epilog")
    secret = site.write("secret", "", 0o600)
    job = site.submit(f"ln -sf {secret} $SGE_STDERR_PATH; ln -sf {secret} $SGE_STDOUT_PATH; sleep 1; kill $$")
    hook_saw(site, job)
    hook_saw(site, site.submit("true"))
    assert secret.read_text() == ""
