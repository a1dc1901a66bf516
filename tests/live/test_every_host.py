"""What a job gets on hosts that are not its master, and in a login that the engine gives no variables."""

import contextlib
import json
import os
import random
import shutil
import time

import pytest
from sick_hosts import SickSite
from support import CHECKOUT, PYTHON, key_values, needs_root, wait_until

from sgetools.sandbox.tour import SGETOOLS

pytestmark = needs_root
# The kernel holds each lock for as long as the process lives, so a refusal means a shared device.
USE = """#!/bin/sh
n=3; for id in $(echo "$CUDA_VISIBLE_DEVICES" | tr , ' '); do
    n=$((n + 1)); eval "exec $n>>{locks}/$(hostname).$id"; flock -n $n || echo "$JOB_ID shares $id" >>{locks}/faults
done
[ $((n - 3)) = "${{SGE_GRANTED_card:-0}}" ] || echo "$JOB_ID got [$CUDA_VISIBLE_DEVICES]" >>{locks}/faults
echo "$JOB_ID $(hostname)" >>{locks}/uses; sleep $1
"""
ONCE = "#!/bin/sh\nmkdir /tmp/once.$JOB_ID.$SGE_TASK_ID 2>&- || exit 0; echo not yet; exit 1"
OTHER_HOST = "$(awk 'NR > 1 {host = $1} END {print host}' $PE_HOSTFILE)"


@contextlib.contextmanager
def make_site():
    with SickSite(hosts=2, slots=8, profile=os.environ.get("PROFILE", "quick")) as site:
        site.hurry()
        site.use_sh()
        site.add_complex("card", "card", "INT", capacity=3)
        site.add_pe("one", allocation_rule=1)
        site.add_pe("two", allocation_rule=2)
        site.set_up()
        site.usual = '[devices.card]\nids = [0, 1, 2]\nvariables = "CUDA_VISIBLE_DEVICES"\n'
        site.with_scratch = f'[scratch]\nroot = "{site.scratch}"\n'
        site.write(site.home / "sgetools.toml", site.usual + site.with_scratch)
        yield site
        assert not site.queues_in_error()


def across(site, script, options="", **keywords):
    return site.submit(script, f"-S /bin/sh -pe one 2 -q all.q -masterq all.q@{site.node1} {options}", **keywords)


def await_released(site):
    def held():
        leases = (site.execd_spool(host).glob("sgetools/[ds][ec][vr]*/*") for host in site.hosts)
        return [path for own in leases for path in own] + os.listdir(site.scratch)

    wait_until(lambda: not held(), "devices and scratch to be released", 60)


def seen(site, job, name):
    return key_values((site.home_of(site.alice) / f"{name}.{job}").read_text())


def test_a_task_gets_its_own_hosts_share(site):
    holder = site.submit("echo $CUDA_VISIBLE_DEVICES; sleep 99", f"-l card=1 -q all.q@{site.node2}")
    assert "0\n" in site.await_output(holder)
    script = f"""env >master.$JOB_ID; qrsh -inherit -V {site.node2} 'env >first.$JOB_ID'
qrsh -inherit {site.node2} 'touch $SGE_SCRATCH_DIR/x && env >second.$JOB_ID'
qrsh -inherit {site.node2} '{" ".join(SGETOOLS)} resource scratch >total.$JOB_ID'
qrsh -inherit {site.node1} 'env >home.$JOB_ID'"""
    job = site.drained(across(site, script, "-pe mpi 3 -l card=1,scratch=1M,gpu=1,h_rt=999"))
    site.run(["qdel", str(holder)])
    master, first, second, home = (seen(site, job, name) for name in ("master", "first", "second", "home"))
    names = ("CUDA_VISIBLE_DEVICES", "SGE_GRANTED_card", "SGE_GRANTED_scratch", "SGE_GRANTED_gpu", "SGE_RES_scratch")
    assert [[each[name] for name in names] for each in (master, home, first, second)] == [
        *[["0,1", "2", str(2 << 20), "1", "1M"]] * 2,
        *[["1", "1", str(1 << 20), "0", "1M"]] * 2,
    ]
    assert master["SGE_SCRATCH_DIR"] == home["SGE_SCRATCH_DIR"] != first["SGE_SCRATCH_DIR"] == second["SGE_SCRATCH_DIR"]
    assert home["SGE_DEADLINE"] == first["SGE_DEADLINE"] == master["SGE_DEADLINE"]
    assert home["SGE_ABORT_REASON_FILE"] == first["SGE_ABORT_REASON_FILE"] == master["SGE_ABORT_REASON_FILE"]
    assert "SGETOOLS_SHORTAGE" not in first and list(seen(site, job, "total")) == [str(1 << 20)]
    await_released(site)


def test_two_host_and_single_host_jobs_never_share_or_lose_a_device(site):
    locks, generator = site.directory / "locks", random.Random(1)
    locks.mkdir()
    locks.chmod(0o777)
    use = site.write("use", USE.format(locks=locks), 0o755)
    both = f"qrsh -inherit -V {OTHER_HOST} {use} $1 & {use} $1; wait"
    kinds = [
        (both, "-pe one 2 -l card=1"),
        (both, "-pe two 4 -l card=1"),
        (both, "-pe one 2"),
        (f"{use} $1", "-l card=1"),
    ]
    jobs = [
        site.submit(script, f"-S /bin/sh -q all.q {options}", arguments=[f"{generator.random():.1f}"])
        for script, options in generator.choices([*kinds, (f"{use} $1", "-l card=2")], k=40)
    ]
    killed = across(site, both, "-l card=1", arguments=["999"])
    wait_until(lambda: (locks / "uses").exists() and (locks / "uses").read_text().count(f"{killed} ") >= 2, "it", 300)
    site.run(["qdel", str(killed)])
    jobs += [site.submit(f"{use} 0", f"-l card=3 -q all.q@{host}") for host in (site.node1, site.node2)]
    for job in jobs:
        site.drained(job)
    assert not (locks / "faults").exists(), (locks / "faults").read_text()
    uses = (locks / "uses").read_text().splitlines()
    assert {int(line.split()[0]) for line in uses} == {*jobs, killed} and len(set(uses)) > len(jobs) + 15
    await_released(site)
    assert [site.health(host)["health"] for host in site.hosts] == ["ok", "ok"]


@pytest.mark.spoils_the_cell
def test_a_share_that_execd_keeps_after_its_jobs_end_is_given_out_again(site):
    go, spool = site.directory / "go", site.execd_spool("node2")
    job = across(site, f"qrsh -inherit {site.node2} true; echo up; until [ -e {go} ]; do sleep 0.2; done", "-l card=3")
    wait_until(lambda: "up" in site.output(job), "the job")
    site.watchers[1].stop()
    saved = site.directory / "saved.tar"  # The engine does this only now and then, so its files are put back.
    site.run(["tar", "-C", spool, "--format=posix", "-cf", saved, f"active_jobs/{job}.1/sgetools.lock", "jobs"])
    go.touch()
    site.drained(job)
    wait_until(lambda: not site.spool(job, host="node2").exists(), "execd to let go")
    site.run(["tar", "-C", spool, "-xf", saved])
    assert list(spool.glob(f"sgetools/dev*/{job}.1.*.0"))
    next_one = site.finish(site.submit("echo =$CUDA_VISIBLE_DEVICES", f"-l card=3 -q all.q@{site.node2}"))
    assert "=0,1,2" in site.output(next_one) and not site.errors(next_one)


def test_a_share_in_which_no_task_runs_is_not_taken_from_a_job_that_does(site):
    with site.settings(f'{site.usual}hosts = {{ "node2*" = [0, 1] }}\n[health]\nmax_share = 0'):
        job = across(site, f"qrsh -inherit {site.node2} true; echo up; sleep 99", "-l card=2")
        wait_until(lambda: "up" in site.output(job), "the job")
        other = site.submit("true", f"-l card=1 -q all.q@{site.node2}")
        assert "has 0 of 2 free" in site.await_records(other)[0]["message"]
        site.run(["qdel", str(job), str(other)])
        await_released(site)
    site.sgetools("hosts", "--resume", "node2")
    site.await_health("ok")


@pytest.mark.parametrize(("step", "reason"), [("prolog", "start_failed"), ("epilog", "rescheduled")])
def test_a_job_that_is_sent_back_gets_its_hosts_again(site, step, reason):
    with site.programs({f"{step}.d/once": ONCE}, f'[{step}.once]\non_failure = "requeue"'):
        plain, array = across(site, "true"), across(site, "true", "-t 2-3")
        site.finish(site.drained(plain), 2), site.finish(site.drained(array), 4)
    attempts = site.why(plain) + site.why(array)
    assert [each["reason"] for each in attempts] == [reason, "completed"] * 3, "\n".join(map(str, attempts))
    assert "not yet" in site.errors(plain)


@pytest.mark.spoils_the_cell
def test_a_job_that_the_engine_keeps_off_its_hosts_is_told_a_way_out(site):
    site.write(site.home / "send-back", "", 0o755)  # As on a host that may not run qmod.
    site.configure(load_report_time="00:00:08")  # A report that comes soon enough frees the host by chance.
    for _ in range(5):
        with site.programs({"prolog.d/once": ONCE}, '[prolog.once]\non_failure = "requeue"'):
            job = site.finish(across(site, "true"))
            time.sleep(12)
        if site.state(job) == "Rq":
            break
    assert f"qresub {job}, and then qdel {job}" in site.why(job)[-1]["advice"]
    copy = int(site.run(["qresub", str(job)], user=site.alice).stdout.split()[2])
    site.run(["qdel", str(job)], user=site.alice)
    assert site.why(site.finish(copy))[-1]["reason"] == "completed"


@pytest.mark.skipif(not shutil.which("mpirun"), reason="needs Open MPI")
def test_open_mpi_ranks_have_their_hosts_devices(site):
    holder = site.submit("echo up; sleep 99", f"-l card=2 -q all.q@{site.node2}")
    wait_until(lambda: "up" in site.output(holder), "the holder")
    rank = "sh -c 'echo rank $(hostname -s) $CUDA_VISIBLE_DEVICES'"
    job = site.drained(across(site, f"mpirun --bind-to none {rank}", "-l card=1"))
    site.run(["qdel", str(holder)])
    ranks = sorted(line for line in site.output(job).splitlines() if line.startswith("rank"))
    assert ranks == ["rank node1 0", "rank node2 2"], site.errors(job)


@pytest.mark.parametrize("trouble", ["python", "home", "scratch", "devices"])
def test_whatever_fails_the_task_starts_and_has_no_device_of_another_job(site, trouble):
    troubles = {
        "python": site.without_python,
        "home": lambda: site.emptied(site.home / "lib"),
        "scratch": lambda: site.emptied(site.scratch),
        "devices": lambda: site.settings(f'{site.usual}hosts = {{ "node2*" = [] }}\n{site.with_scratch}'),
    }
    go = site.directory / f"go-{trouble}"
    script = f"echo up; until [ -e {go} ]; do sleep 0.2; done; qrsh -inherit -V {site.node2} 'env >task.$JOB_ID'"
    job = across(site, script, "-l card=1,scratch=1M")
    wait_until(lambda: "up" in site.output(job), "the job")
    with troubles[trouble]():
        go.touch()
        site.drained(job)
    task = seen(site, job, "task")
    assert task["CUDA_VISIBLE_DEVICES"] == ("0" if trouble == "scratch" else "")
    assert bool(task["SGE_SCRATCH_DIR"]) == (trouble == "devices")
    assert {"scratch": "Read-only", "devices": "it needs 1 card"}.get(trouble, "") in task.get("SGETOOLS_SHORTAGE", "")
    await_released(site)
    site.sgetools("hosts", "--resume", "node2")
    site.await_health("ok")
    site.await_closed([])


def test_an_enforced_device_opens_to_every_task_of_its_job(site):
    opened = site.write("opened", "", 0o666)  # On a busy machine qrsh can lose a short output.
    script = f"""for host in {site.node1} {site.node2}; do
qrsh -inherit $host 'for id in 0 1 2; do cat {site.cards}/$id 2>&- && echo $id; done >>{opened}; true'; done"""
    settings = f'{site.usual}enforce = true\nfiles = "{site.cards}/{{id}}"'
    with site.emptied(site.cards, "rw"), site.settings(settings):
        site.on_node2("sh", "-c", f"cd {site.cards}; touch 0 1 2")
        site.drained(across(site, script, "-pe mpi 3 -l card=1"))
        await_released(site)
        assert site.on_node2("sh", "-c", f"stat -c %U%a {site.cards}/*").stdout.split() == ["root600"] * 3
    assert opened.read_text().split() == ["0", "1", "0"]


@pytest.mark.spoils_the_cell
def test_a_share_is_released_without_a_watcher(site):
    for watcher in site.watchers:
        watcher.stop()
    (site.execd_spool("node2") / "sgetools/watcher.json").unlink()
    job = site.drained(across(site, f"qrsh -inherit {site.node2} 'env >task.$JOB_ID'", "-l card=1,scratch=1M"))
    assert seen(site, job, "task")["SGE_SCRATCH_DIR"]
    await_released(site)


def test_host_groups_stand_wherever_hosts_are_named(site):
    site.qconf_add("-Ahgrp", group_name="@inner", hostlist=site.node2)
    site.qconf_add("-Ahgrp", group_name="@gpu", hostlist="@inner")
    with site.settings(f'{site.usual}hosts = {{ "@gpu" = ["a", "b", "c"] }}'):
        jobs = [site.submit("echo =$CUDA_VISIBLE_DEVICES", f"-l card=1 -q all.q@{h}") for h in (site.node1, site.node2)]
        assert [f"={id_}\n" in site.output(site.finish(job)) for job, id_ in zip(jobs, "0a")] == [True, True]
    assert [row["host"] for row in site.json("hosts", "@gpu")["hosts"]] == [site.node2]
    assert {row["job_id"] for row in site.json("jobs", "--host", "@gpu")} & set(jobs) == {jobs[1]}
    assert "Did you mean @gpu?" in site.said("hosts", "@gpus")[1]
    with site.settings(f'{site.usual}hosts = {{ "@gpus" = [] }}'):
        assert "no host group @gpus. Did you mean @gpu?" in site.said("policy", "check")[1]


def test_a_subordinate_queue_does_not_make_its_host_suspended(site):
    site.add_queue("under.q")
    site.add_queue("over.q", subordinate_list="under.q=1")
    job = site.submit("sleep 99", f"-q over.q@{site.node1}")
    wait_until(lambda: any(queue["state"] == "suspended" for queue in site.health("node1")["queues"]), "suspension")
    assert site.health("node1")["state"] == "ok"
    site.run(["qdel", str(job)])
    site.drained(job)
    site.run(["qconf", "-dq", "over.q", "-dq", "under.q"])


def test_hooks_are_told_the_project_the_environment_and_the_name(site):
    site.add_project("moon")
    hook = '#!/bin/sh\necho "told [$SGE_JOB_PROJECT] [$PE] [$JOB_NAME]"'
    with site.programs({"prolog.d/tell": hook, "epilog.d/tell": hook}, ""):
        jobs = [
            site.submit("true", "-P moon -pe s* 2", arguments=["x\nacct_project=sun"]),
            site.submit("true", "-v PE=x"),
        ]
        told = [[line for line in site.output(site.finish(job)).splitlines() if "told" in line] for job in jobs]
    assert told == [["told [moon] [smp] [job]"] * 2, ["told [] [] [job]"] * 2]


@pytest.mark.parametrize("client", ["qlogin", "qrsh"])
@pytest.mark.parametrize("shell", ["sh", "csh"])
def test_a_login_gets_its_variables_from_the_example_profile(site, client, shell):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    example = (CHECKOUT / f"examples/profile.{shell}").read_text().replace("/opt/sge", str(site.root))
    example = example.replace("5 sgetools env", f"60 {' '.join(SGETOOLS)} env")
    profile = site.write(
        f"profile.{shell}", f"{example}env >login.$JOB_ID\n{PYTHON} -m sgetools resource card >>card\n"
    )
    site.own_file(".bash_profile", f"{shell} {profile}; exit\n")
    hook = '#!/bin/sh\necho "ODD=it\'s \\$HOME! a  b" >>$SGETOOLS_ENV_FILE'
    with site.programs({"prolog.d/odd": hook}, site.usual + site.with_scratch):
        site.interactive(f"{client} -now n -l card=2,scratch=1M -q all.q@{site.node2}")
    home = site.home_of(site.alice)
    (home / ".bash_profile").unlink()
    (path,) = home.glob("login.*")
    login = key_values(path.read_text())
    path.unlink()
    assert (login["CUDA_VISIBLE_DEVICES"], login["SGE_GRANTED_scratch"]) == ("0,1", str(1 << 20))
    assert login["ODD"] == "it's $HOME! a  b" and (home / "card").read_text().endswith("2\n")
    assert (
        site.sgetools("env", user=site.alice).stdout == "" and json.loads(site.sgetools("env", "--json").stdout) == {}
    )
