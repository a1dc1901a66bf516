"""What only Open Cluster Scheduler has, on a real cell of it."""

import contextlib
import json
import re
import shutil
import subprocess

import pytest
from support import CAPTURES, Site, needs_root, python, wait_until

from sgetools.sandbox.tour import start_watcher

HOG = python("import time; x = bytes(range(256)) * (1 << 19); time.sleep(100)")  # 128M, all of it resident.
AUDITOR = """#include <fcntl.h>
#include <unistd.h>
unsigned la_version(unsigned version) { close(creat(getuid() ? "%s/user" : "%s/root", 0666)); return version; }"""


@contextlib.contextmanager
def make_site():
    with Site(hosts=2) as site:
        if not site.is_ocs:
            pytest.skip("this engine has no scopes, RSMAP or shepherd script")
        site.add_complex("card", "card", "RSMAP")
        for host, ids in (("node1", "a0 a1 a2 a3"), ("node2", "b0 b1 b2 b3")):
            site.run(["qconf", "-aattr", "exechost", "complex_values", f"card=4({ids})", host])
        site.add_pe("late", allocation_rule="$pe_slots", job_is_first_task="FALSE")
        site.add_pe("alone", allocation_rule="$pe_slots", ign_sreq_on_mhost="TRUE")
        site.add_pe("forks", allocation_rule="$pe_slots", master_forks_slaves="TRUE")
        site.configure(shepherd_cmd=site.write("own-shepherd", own_shepherd(site), 0o755))
        site.install()
        for host in site.hosts:
            start_watcher(site, host)
        yield site
        assert not site.queues_in_error()


def own_shepherd(site):
    return f'#!/bin/bash\necho WRAPPED=yes >> environment\nexec {next(site.root.glob("bin/*"))}/sge_shepherd "$@"\n'


def in_use(site, host, name):
    """What the engine has taken of a consumable."""
    left = re.search(rf"{name}=([\d.]+)", site.run(["qhost", "-F", name, "-h", host]).stdout)[1]
    return 4 - float(left)


@needs_root
@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_jobs_loader_variables_reach_the_job_and_not_root(site):
    marks = site.directory / "marks"
    marks.mkdir()
    marks.chmod(0o777)
    source, library = site.write("audit.c", AUDITOR % (marks, marks)), site.directory / "audit.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True, umask=0o022)
    job = site.finish(site.submit("echo $SGE_GRANTED_lic", f"-v LD_AUDIT={library}"))
    assert site.output(job) == "1\n" and [path.name for path in marks.iterdir()] == ["user"]


def test_install_refuses_without_a_static_env(site):
    assert (
        "not linked statically" in site.sgetools("install", "-y", "--env-program", "/usr/bin/env", check=False).stderr
    )
    site.run(["mv", "/usr/local/bin/busybox", "/usr/local/bin/away"])
    done = site.sgetools("install", "-y", check=False)
    site.run(["mv", "/usr/local/bin/away", "/usr/local/bin/busybox"])
    assert done.returncode == 0 if shutil.which("busybox") else "apt install busybox-static" in done.stderr


def test_the_sites_shepherd_cmd_is_kept_and_a_hosts_own_is_refused(site):
    assert site.environment(site.finish(site.submit("env")))["WRAPPED"] == "yes"
    site.run(["qconf", "-Mconf", site.write("local/node2", "gid_range 21000-21999\nshepherd_cmd NONE\n")])
    assert "node2 has a shepherd_cmd of its own" in site.sgetools("install", "-y", check=False).stderr
    assert "engine" in [finding["check"] for finding in site.findings()]
    site.run(["qconf", "-Mconf", site.write("local/node2", "gid_range 21000-21999\n")])
    site.configure(loglevel="log_warning")  # For the wait.


@pytest.mark.parametrize("pe, cards", [("smp", 3), ("late", 4), ("alone", 1)])
def test_scoped_requests_are_granted_what_the_engine_debits(site, pe, cards):
    scopes = "-scope master -l card=1,lic=5 -scope slave -l card=1"
    job = site.submit("env; sleep 100", f"-q all.q@node1 -pe {pe} 3 {scopes}")
    wait_until(lambda: site.granted(job), "the job to start")
    site.await_state(job, "r")
    assert site.granted(job) == site.debits(job) and site.granted(job)["card"] == in_use(site, "node1", "card") == cards
    shown = {each["name"]: each["used"] for each in site.json("hosts", "node1")["hosts"][0]["consumables"]}
    assert (
        shown["card"] == {each["name"]: each["granted"] for each in site.json("job", job)["resources"]}["card"] == cards
    )
    site.run(["qdel", str(job)])
    site.await_state(job, "")


def test_the_schedule_file_gives_the_same_total(site):
    with site.settings('[hooks]\nsource = "schedule"'):
        job = site.finish(site.submit("env", "-pe smp 3 -scope master -l scr=4G -scope slave -l scr=1G"))
    assert site.granted(job)["scratch"] == 6 << 30


@pytest.mark.parametrize("options, ids", [("", "a0"), ("-pe mpi 4", "a0,a1"), ("-pe mpi 2 -scope slave", "")])
def test_a_job_gets_the_ids_of_its_own_host(site, options, ids):
    place = "-scope master -q all.q@node1 -scope global" if options else "-q all.q@node1"
    with site.settings('[devices.card]\nvariables = "CARDS"'):
        job = site.finish(site.submit('echo "[$CARDS]"', f"{place} {options} -l card=1"))
    assert site.output(job) == f"[{ids}]\n"
    site.await_state(job, "")


@needs_root
def test_a_task_gets_the_ids_of_its_own_host(site):
    with site.settings('[devices.card]\nvariables = "CARDS"'):
        script = 'echo "[$CARDS]"; qrsh -inherit -V node2 \'echo "[$CARDS]"\''
        job = site.finish(site.submit(script, "-l card=1 -pe mpi 4 -masterq all.q@node1"), 2)
    assert site.output(job).split() == ["[a0,a1]", "[b0,b1]"]
    site.await_state(job, "")


@needs_root
@pytest.mark.parametrize("pe, slots", [("smp", 2), ("forks", 2), ("late", 3)])
def test_h_rss_counts_per_slot_and_the_advice_works(site, pe, slots):
    job = site.finish(site.submit(f"exec {HOG}", f"-pe {pe} 2 -l h_rss=40M"))
    (answer,) = site.why(job)
    assert (answer["limit"], answer["limit_value"], answer["limit_source"]) == ("h_rss", slots * 40 << 20, "request")
    advised = answer["advice"].rpartition(" ")[2]
    assert (
        site.why(site.finish(site.submit(f"timeout 4 {HOG}; true", f"-pe {pe} 2 -l {advised}")))[0]["reason"]
        == "completed"
    )


@needs_root
def test_a_summed_limit_is_still_the_jobs_own_request(site):
    (record,) = site.await_records(site.submit(python("bytearray(1 << 30)"), "-pe forks 2 -l h_vmem=100M"))
    assert (record["limit_value"], record["limit_source"]) == (str(200 << 20), "request")


def test_policy_try_takes_the_engines_options_and_agrees_with_it(site):
    options = "-pe mpi 2 -par 1 -dept defaultdepartment -btype host -bunit C -scope master -l scr=1G"
    with site.settings('[[rule]]\nname = "bind"\nbind_cores = "slots"'):
        tried = site.sgetools("policy", "try", "--", *options.split(), "-b", "y", "true").stdout
        assert "bamount" in tried and "SGE_RES_scratch=1G" in tried
        assert "No rule changes" in site.sgetools("policy", "try", "--", "-bamount", "1", "job").stdout
        assert "bamount=2" in site.held(options)["binding"]


@pytest.mark.spoils_the_cell
def test_doctor_knows_the_engines_word_for_qalter_l(site):
    def is_allowed(allowed):
        site.configure(jsv_allowed_mod=allowed)
        job = site.submit("true", "-h")
        altered = site.run(["qalter", "-l", "scr=1G", str(job)], check=False).returncode == 0
        site.run(["qdel", str(job)])
        with site.settings('[jsv]\nchain = "/bin/true"'):
            assert any("pass the policy" in finding["problem"] for finding in site.findings()) == altered
        return altered

    assert is_allowed("ac,h,global_l_hard") and not is_allowed("ac,h,l_hard")


@needs_root
@pytest.mark.spoils_the_cell
def test_a_job_without_a_group_can_open_its_own_device(site):
    """As under systemd, which this sandbox lacks: execd gives out no group if it does not measure jobs by one."""
    site.configure(execd_params="USAGE_COLLECTION=NONE")
    for id_ in "01":
        site.run(["chown", "root:root", site.write(f"dev/card{id_}", "")])
    text = f'[devices.gpu]\nids = [0, 1]\nvariables = "V"\nenforce = true\nfiles = "{site.directory}/dev/card{{id}}"'
    script = (
        f"grep ^add_grp $SGE_JOB_SPOOL_DIR/config; for id in 0 1; do cat {site.directory}/dev/card$id && echo $id; done"
    )
    with site.settings(text):
        holder = site.submit(f"{script}; echo up; sleep 100", "-q all.q@node1 -l gpu=1")
        wait_until(lambda: "up" in site.output(holder), "the job to start")
        other = site.finish(site.submit(script, "-q all.q@node1", user="bob"))
        site.run(["qdel", str(holder)])
        after = site.finish(site.submit(script, f"-q all.q@node1 -hold_jid {holder}"))
    assert site.output(holder) == "add_grp_id=0\n0\nup\n"
    assert site.output(other, user="bob") == site.output(after) == "add_grp_id=0\n"


@needs_root
@pytest.mark.spoils_the_cell
def test_min_uid_holds_for_users_and_not_for_the_hooks(site):
    roots = site.submit(f"touch {site.directory}/ran", "-h", user="root")
    site.configure(min_uid=1000, min_gid=1000)
    job = site.finish(site.submit("echo $SGE_GRANTED_lic; kill $$"))
    assert site.output(job) == "1\n" and "SIGTERM" in site.errors(job) and not site.queues_in_error()
    site.run(["qrls", str(roots)])
    site.finish(roots)
    site.run(["qdel", str(roots)])
    assert site.accounted(roots)[0][11] == "11" and not (site.directory / "ran").exists()
    site.run(["qmod", "-cq", "*"], check=False)


@pytest.mark.spoils_the_cell
def test_uninstall_gives_the_shepherd_back(site):
    site.sgetools("uninstall", "--yes")
    assert f"{site.directory}/own-shepherd" in site.run(["qconf", "-sconf"], env={"SGE_SINGLE_LINE": "1"}).stdout


@pytest.mark.parametrize("case", json.loads((CAPTURES / "ocs-9.1.4/site/jsv-answers.json").read_text()))
@pytest.mark.spoils_the_cell
def test_the_captured_refusals_are_the_engines(site, case):
    assert site.answer_with(case["line"], case["options"]) == case["refusal"]
