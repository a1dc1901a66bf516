"""Policies, plugins and a site's own JSV, behind a real qmaster."""

import contextlib
import json
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import CHECKOUT, IS_ROOT, PYTHON, Site, wait_until

from sgetools.sandbox import SandboxError

SITES_JSV = """#!/bin/sh
while read -r command name value; do
    case "$command $name" in
    "START ") echo "SEND ENV"; echo STARTED; wish= ;;
    "ENV ADD") case $value in "WISH "*) wish=${value#* } ;; esac ;;
    "PARAM l_hard") hard=$value ;;
    "BEGIN ") case $wish in
        more) echo "PARAM l_hard scr=7G"; echo "ENV ADD SAW $hard"; echo "RESULT STATE CORRECT" ;;
        no) echo "RESULT STATE REJECT not 100% sure" ;;
        never) echo "RESULT STATE REJECT surely not" ;;
        junk) echo "PARAM R maybe"; echo "RESULT STATE CORRECT" ;;
        crash) exit 1 ;;
        *) echo noise >&2; echo "RESULT STATE ACCEPT" ;;
        esac ;;
    "PARAM "* | "QUIT ") ;;
    *) echo "ERROR got unknown command" ;;
    esac
done
"""
PLUGIN = """import os, sys, time, warnings
print("loading")
def verify(job):
    job.hard["scratch"] = "5G"
    print("RESULT STATE REJECT"); os.write(1, b"\\n\\n"); os.write(2, b"oh\\n"); warnings.warn("hm")
    if job.name == "raises": raise KeyError("x")
    if job.name == "exits": os._exit(3)
    if job.name == "invalid": job.parameters["R"] = "maybe"
    if job.name == "reads": job.env["COPY"] = job.env["ORIGINAL"]
    while job.name == "hangs":
        try: time.sleep(100)
        except BaseException: pass
"""
EVERYTHING = """from datetime import datetime
from sgetools.jsv import ParallelRequest
def verify(job):
    job.name, job.account, job.cwd, job.stdout, job.stdin = "renamed", "acc", "/var", "/dev/null", "node1:/dev/zero"
    job.priority, job.job_share, job.task_concurrency, job.mail_events = -5, 7, 2, "ea"
    job.reserve = job.notify = job.merge_stderr = job.rerun = True
    job.start_time = job.start_time.replace(year=2036)
    job.mail_to, job.context, job.soft_queues, job.waits_for = ("x@y",), ("k=v",), ("all.q",), ("other",)
    job.pe = ParallelRequest("smp", 2, 3)
    job.soft["arch"] = "lx*"
    job.parameters["t_max"] = "9"
"""


@contextlib.contextmanager
def make_site():
    with Site(slots=64) as site:
        site.configure(jsv_url=site.write("sites-jsv", SITES_JSV, 0o755))
        site.add_queue("gpu.q", seq_no=9)
        site.install()
        yield site


def example(site, name):
    return site.settings((CHECKOUT / f"examples/policies/{name}.toml").read_text())


def restart_jsvs(site):
    later = site.last_restart = max(time.time(), getattr(site, "last_restart", 0)) + 2
    os.utime(site.home / "jsv", (later, later))


def qmaster_log(site):
    return (site.qmaster_spool / "messages").read_text(errors="replace")


@pytest.mark.skipif(not IS_ROOT, reason="the one user could be the policy's exempt admin")
def test_the_university_policy(site):
    with example(site, "university"):
        job = site.held("-pe smp 4")
        assert job["hard"] == {"h_vmem": "2G", "h_rt": "3600", "s_rt": "3300"}
        assert (job["env"]["OMP_NUM_THREADS"], job["env"]["SGE_RES_s_rt"]) == ("4", "3300")
        assert site.held(user="root")["hard"] == {}
        refusal = site.refusal("-l h_vmem=200G -pe smp 4")
        assert "rule memory: h_vmem=200G is more than allowed. Ask for -l h_vmem=128G" in refusal
        qrsh = ["qrsh", "-now", "n", "-l", "h_rt=24::", "echo $SGE_RES_h_rt"]
        assert site.run(qrsh, user=site.alice).stdout == "28800\n"
        tried = json.loads(site.sgetools("policy", "try", "--json", "--", "-pe", "smp", "4", user=site.alice).stdout)
        assert tried["requests"] == job["hard"] and tried["variables"].items() <= job["env"].items()


def test_the_gpu_policy(site):
    with example(site, "gpu"):
        job = site.finish(site.submit("env", "-l gpu=2 -pe smp 4"))
        assert site.environment(job)["QUEUE"] == "gpu.q"
        assert site.granted(job) == site.debits(job) and site.granted(job)["scratch"] == 100 << 30
        assert "Add -l gpu=1" in site.refusal("-q gpu.q")
        assert f"job {job} of {site.alice}: rule projects would refuse it" in qmaster_log(site)


def test_the_mpi_policy(site):
    site.run(["sh", "-c", "qconf -sp mpi | sed s/mpi/orte/ > orte && qconf -Ap orte"])
    with example(site, "mpi"):
        job = site.held("-l h_rt=60,mem_free=4G -pe orte 16")
        assert job["parallel_environment"].startswith("mpi") and job["reserve"] == "y" and job["hard"]["h_vmem"] == "5G"
        assert ("bamount=2" if site.is_ocs else "linear:2") in site.held("-l h_rt=60 -pe smp 2")["binding"]
        assert "-pe mpi 8" in site.refusal("-l h_rt=60 -pe mpi 6") and "-l h_rt=" in site.refusal("")


def test_try_and_check_submit_nothing_and_name_rules_and_mistakes(site):
    before = site.submit("true")
    draft = site.write("draft.toml", '[[rule]]\nname = "mem"\ndefault = { h_vmem = "2G" }\nmax = { gpu = 2 }')
    script = site.write("directives.sh", "#$ -l gpu=3\n")
    assert "mem\n  -l h_vmem: (none) -> 2G" in site.sgetools("policy", "try", "--file", draft, "--", "-cwd").stdout
    refused = site.sgetools("policy", "try", "--file", draft, "--", "qsub", script, check=False)
    assert refused.returncode == 1 and "rule mem: gpu=3" in refused.stdout
    assert site.submit("true") == before + 1
    assert "is good" in site.sgetools("policy", "check", draft).stdout
    site.write(draft, '[[rule]]\nname = "a"\nrequire = "h_rtt"\n[[rule]]\nname = "b"\nrefuze = "x"')
    checked = site.sgetools("policy", "check", draft, check=False)
    assert checked.returncode == 1 and "mean h_rt?" in checked.stderr and "mean refuse?" in checked.stderr
    site.write(draft, '[devices.gpus]\nvariables = "V"\n[[rule]]\nname = "a"\nqueues = "al.q"\npe = "smp"')
    complaints = site.sgetools("policy", "check", draft, check=False).stderr.splitlines()
    assert [line.split()[-1] for line in complaints] == ["gpu?", "all.q?"]


def test_a_broken_edit_leaves_the_last_good_policy_even_after_a_restart(site):
    log = site.write("decisions", "")
    with site.settings(f'[jsv]\nlog = "{log}"\n[[rule]]\nname = "time"\ndefault = {{ h_rt = 77 }}'):
        assert site.held()["hard"] == {"h_rt": "77"}
        site.write(site.home / "sgetools.toml", '[[rule]]\nname = "time"\ndefualt = { h_rt = 99 }')
        assert [site.held()["hard"] for _ in range(3)] == [{"h_rt": "77"}] * 3
        restart_jsvs(site)
        assert [site.held()["hard"] for _ in range(3)] == [{"h_rt": "77"}] * 3
    assert "defualt: unknown key" in qmaster_log(site)
    decisions = [json.loads(line) for line in log.read_text().splitlines()]
    assert [decision["rules"][0]["changes"] for decision in decisions] == [["-l h_rt: (none) -> 77"]] * 7


@pytest.mark.parametrize("on_error", ["accept", "reject"])
def test_a_plugin_cannot_corrupt_the_conversation(site, on_error):
    site.write(site.home / "plugin.py", PLUGIN)
    rule = f'[[rule]]\nname = "p"\npython = "plugin.py"\ntimeout = 1.5\non_error = "{on_error}"'
    with site.settings(f'[jsv]\nchain = ""\n{rule}'):
        for name in ("raises", "exits", "invalid", "hangs"):
            if on_error == "accept":
                assert site.held(f"-l scr=1G -N {name}")["env"]["SGE_RES_scratch"] == "1G"
            else:
                assert "rule p: it could not check this job" in site.refusal(f"-N {name}")
            assert site.held("-l gpu=1")["hard"] == {"gpu": "1", "scratch": "5G"}
        assert site.held("-N reads -v ORIGINAL=this")["env"]["COPY"] == "this"


def test_the_typed_attributes_reach_the_job(site):
    site.write(site.home / "everything.py", EVERYTHING)
    with site.settings('[[rule]]\nname = "all"\npython = "everything.py"\non_error = "reject"'):
        job = site.held("-a 203501020304 -t 1-2")
    expected = {"job_name": "renamed", "account": "acc", "cwd": "/var", "priority": "-5", "jobshare": "7"}
    expected |= {"reserve": "y", "notify": "TRUE", "merge": "y", "mail_list": "x@y", "context": "k=v"}
    expected |= {"job-array_tasks": "1-9:1", "soft_queue_list": "all.q"}
    expected["execution_time"] = "2036-01-02 03:04:00.000000" if site.is_ocs else "Wed Jan  2 03:04:00 2036"
    assert {key: job.get(key) for key in expected} == expected


def test_the_sites_own_jsv_runs_behind_ours(site):
    with site.settings('[[rule]]\nname = "first"\ndefault = { gpu = 1 }'):
        job = site.held("-v WISH=more", arguments=["two\nlines"])
        assert (job["env"]["SAW"], job["env"]["SGE_RES_scratch"], job["hard"]) == ("gpu=1", "7G", {"scratch": "7G"})
        assert "not 100 percent sure" in site.refusal("-v WISH=no")
        for wish in ("junk", "crash"):
            assert "could not check this job" in site.refusal(f"-v WISH={wish}")
            assert site.held("-l scr=3G")["env"]["SGE_RES_scratch"] == "3G"


def test_a_whole_jsv_of_ones_own_on_either_side(site):
    own = site.write("own-jsv", f"#!{PYTHON}\n{(CHECKOUT / 'examples/rule.py').read_text()}", 0o755)
    assert site.held(f"-jsv {own} -l h_vmem=128G")["env"]["SGE_RES_h_rt"] == "43200"
    assert "may run for 12:00:00" in site.refusal(f"-jsv {own} -l h_vmem=128G,h_rt=20::")
    site.configure(jsv_url=own)
    try:
        assert site.held("-l h_vmem=256G", arguments=["a\nBEGIN\nb"])["hard"]["h_rt"] == "21600"
    finally:
        site.configure(jsv_url=site.home / "jsv")


@pytest.mark.parametrize("ahead", ["true", "false"])
def test_imitating_the_protocol_gains_nothing_and_touches_no_other_job(site, ahead):
    forgeries = [
        "PARAM l_hard gpu=4",
        "PARAM N x",
        "BEGIN",
        "START",
        "QUIT",
        "PARAM l_hard =",
        "PARAM ar x",
        "y" * 70000,
    ]
    generator = random.Random(4)
    cases = [
        (
            number,
            generator.random() < 0.7,
            "\n".join(["a", *generator.choices(forgeries[:-1], k=3), generator.choice(forgeries)]),
        )
        for number in range(1, 61)
    ]

    def submit(case):
        number, requests, argument = case
        is_honest = number % 2
        try:
            job = site.held(
                f"-l scr={number}K" if requests or is_honest else "", arguments=[] if is_honest else [argument]
            )
        except SandboxError:
            assert not is_honest
            return
        injected = {name: job["env"].get(f"SGE_RES_{name}") for name in ("scratch", "gpu")}
        assert injected == {name: job["hard"].get(name) for name in injected}
        assert not is_honest or job["hard"] == {"scratch": f"{number}K"}

    with site.settings(f'[jsv]\nchain = ""\nanswer_ahead = {ahead}'), ThreadPoolExecutor(4) as pool:
        list(pool.map(submit, cases))
    assert "unknown command" not in qmaster_log(site) and "no response" not in qmaster_log(site)


@pytest.mark.spoils_the_cell
def test_without_python_rules_are_not_skipped_and_the_sites_jsv_still_runs(site):
    site.write(site.home / "jsv", (site.home / "jsv").read_text().replace(PYTHON, "/no/such/python"), 0o755)
    with site.settings('[[rule]]\nname = "r"\nreserve = true'):
        restart_jsvs(site)
        assert "policy cannot be applied" in site.refusal("")
    restart_jsvs(site)
    # With nothing in between, a % in a refusal can crash Open Cluster Scheduler's qmaster.
    wait_until(lambda: "sure" in site.refusal("-v WISH=never"), "the site's JSV to answer", 10)


@pytest.mark.parametrize("timeout, first", [(30, 13), (6, 60)])
@pytest.mark.spoils_the_cell
def test_the_sites_jsv_has_the_time_and_the_second_try_that_qmaster_gave_it(site, timeout, first):
    once = f"mkdir /tmp/asked{timeout} 2>/dev/null && sleep {first}"
    answer = f"START) echo STARTED ;; BEGIN) {once}; echo RESULT STATE ACCEPT ;;"
    slow = site.write("slow-jsv", f"#!/bin/sh\nwhile read -r line; do case $line in {answer} esac; done\n", 0o755)
    site.configure(qmaster_params=f"jsv_timeout={timeout}", jsv_url=slow)
    site.install()
    restart_jsvs(site)
    assert site.held("-l scr=1G")["env"]["SGE_RES_scratch"] == "1G"
