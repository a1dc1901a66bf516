"""`report --efficiency` beside qacct, its advice followed, sampled GPUs, and pruning."""

import collections
import contextlib
import os
import re
import time

import pytest
from support import SGETOOLS, Site, needs_root, python, wait_until

pytestmark = needs_root
SMI = """#!/bin/sh
case $1 in *utilization*) echo "0, GPU-a, 80"; echo "1, GPU-b, 20"; echo "2, GPU-c, [N/A]" ;; esac
"""


def busy(seconds, mebibytes=60):
    spin = f"sum(iter(lambda: time.process_time() < {seconds}, False))"
    return python(f"import time; held = bytearray({mebibytes} << 20); {spin}; time.sleep(6)")


@contextlib.contextmanager
def make_site():
    with Site(hosts=2, slots=8, profile=os.environ.get("PROFILE", "quick")) as site:
        site.hurry()
        site.use_sh()
        site.install()
        yield site


def test_the_totals_are_qaccts(site):
    task = site.write("task", f"#!/bin/sh\n{busy(0.5)}", 0o755)
    jobs = {
        site.submit(busy(0.4), "-t 1-3 -l h_vmem=1G,h_rt=600"): 3,
        site.submit(busy(0.4), "-pe smp 3 -l gpu=2", user="bob"): 1,
        site.submit(
            f"qrsh -inherit {site.hosts[1]} {task} & {task}; wait", "-pe mpi 2 -masterq *@node1", user="bob"
        ): 2,
        site.submit("sleep 99", "-l h_rt=3"): 1,
        site.submit("exit 3"): 1,
    }
    for job, records in jobs.items():
        site.finish(job, records)
    theirs = collections.defaultdict(collections.Counter)
    for text in re.split("(?m)^=+$", site.run(["qacct", "-j", "*"]).stdout)[1:]:
        record = dict(line.split(None, 1) for line in text.splitlines() if len(line.split()) > 1)
        cpu, ran = (float(record[key].strip().rstrip("s")) for key in ("cpu", "ru_wallclock"))
        theirs[record["owner"].strip()].update(cpu_seconds=cpu)
        if record.get("pe_taskid", "NONE").strip() == "NONE":
            theirs[record["owner"].strip()].update(jobs=1, core_seconds=ran * int(record["slots"]))
    if not site.is_ocs:  # Its qacct does not say which records are of parallel tasks.
        task_record = next(fields for fields in site.accounted(list(jobs)[2]) if fields[1].startswith("node2"))
        theirs["bob"].subtract(jobs=1, core_seconds=2 * (int(task_record[10]) - int(task_record[9])))
    rows = {row["user"]: row for row in site.json("report", "--efficiency")["rows"]}
    assert rows.keys() == theirs.keys() and rows["bob"]["jobs"] == 2 and rows["bob"]["cpu_seconds"] >= 1
    for user, row in rows.items():
        assert {key: row[key] for key in theirs[user]} == pytest.approx(dict(theirs[user]), abs=0.51)
    summed = (line.split() for line in site.run(["qacct", "-o"]).stdout.splitlines()[2:])
    assert {words[0]: float(words[4]) for words in summed} == pytest.approx(
        {user: row["cpu_seconds"] for user, row in rows.items()}, abs=0.51
    )
    assert rows["bob"]["gpu_seconds"] >= 12 and rows["bob"]["jobs_without_gpu"] == 1
    assert site.json("report", "--by", "user,day")["total"]["core_seconds"] == pytest.approx(
        sum(row["core_seconds"] for row in rows.values()), abs=1
    )


def test_the_suggested_request_serves_every_job_of_the_name(site):
    sizes = {"roomy": (60, 200, 330), "tight": (60, 420), "wide": (60, 120)}
    asked = {"roomy": "-l h_vmem=8G,h_rt=9::", "tight": "-l h_vmem=400M", "wide": "-pe smp 4 -l h_vmem=1G,scr=1G"}

    def run(options):
        jobs = [
            site.submit(busy(0.2, size), f"{options[name]} -N {name}_{size}") for name in sizes for size in sizes[name]
        ]
        return [site.why(site.finish(job))[-1]["reason"] for job in jobs]

    assert run(asked).count("limit_exceeded") == 1
    rows = {row["name"][:-2]: row for row in site.json("report", "--efficiency", "--by", "name", "-N", "*_*")["rows"]}
    assert rows["roomy"]["suggestion"]["h_vmem"] < 1 << 30 and rows["roomy"]["freed_byte_seconds"] > 1 << 36
    assert rows["tight"]["needed_more"] == 1 and rows["wide"]["suggested_slots"] == 1
    assert rows["wide"]["suggestion"]["scratch"] == 4 << 30 and rows["wide"]["freed_core_seconds"] > 30
    assert set(run({name: f"{asked[name]} {rows[name]['options']}" for name in sizes})) == {"completed"}
    with site.settings('[[rule]]\nname = "small"\nmax = { h_vmem = "500M" }'):
        said = site.said("report", "--efficiency", "--by", "name", "-N", "tight*", "--state", "failed")[1]
    assert "Not all that they need is to be had: the site's policy refuses it" in said


@pytest.mark.spoils_the_cell
def test_gpus_are_sampled_while_a_job_holds_them(site):
    path = f"{site.write('bin/nvidia-smi', SMI, 0o755).parent}:{os.environ['PATH']}"
    with site.settings(
        '[watcher]\ninterval = 1\n[devices.gpu]\nids = [0, 1, 2, 3]\nvariables = "CUDA_VISIBLE_DEVICES"'
    ):
        watcher = site.spawn(["env", f"PATH={path}", *SGETOOLS, "watch"], host="node1")
        job = site.finish(site.submit("sleep 10", "-l gpu=3 -q all.q@node1 -N trained"))
        wait_until(lambda: list(site.home.glob(f"records/gpus/*/{job}/{job}-*")), "the file on its GPUs")
        total = site.json("report", "--efficiency", "-N", "trained")["total"]
        assert "IDLE GPU-H" in site.said("report", "--efficiency")[1]
        watcher.stop()
    assert (total["gpu_efficiency"], total["jobs_without_gpu"]) == (0.5, 0)
    assert 30 <= total["gpu_seconds"] == pytest.approx(2 * total["idle_gpu_seconds"], abs=1)


def test_prune_removes_only_what_is_old_and_only_when_told(site):
    old, new = (site.finish(site.submit("exit 1")) for _ in range(2))
    wait_until(lambda: site.records(new) and list(site.home.glob(f"records/submissions/*/{new}-*")), "the records")
    aged = [*site.home.glob(f"records/jobs/*/{old}/*"), *site.home.glob(f"records/submissions/*/{old}-*")]
    for path in aged:
        os.utime(path, (time.time() - 20 * 86400,) * 2)
    assert "keep records for ever" in site.sgetools("prune").stdout and all(path.exists() for path in aged)
    assert "only root" in site.said("prune", "--older-than", "7d")[1]
    assert "is not an age" in site.said("prune", "--older-than", "6m")[1]
    planned = site.json("prune", "--older-than", "7d", "--dry-run")
    assert (planned["records"]["files"], planned["records"]["inodes"]) == (1, 2) and all(map(os.path.exists, aged))
    assert site.json("prune", "--older-than", "7d", user=site.superuser) == planned | {"dry_run": False}
    assert not any(path.exists() for path in aged) and site.records(new)
    assert site.why(old)[-1]["reason"] == "exit_status"


@pytest.mark.parametrize("options, words", [("size=1m", "room"), ("nr_inodes=100", "inodes")])
def test_doctor_warns_before_the_store_is_full(site, options, words):
    def warnings():
        return [each["problem"] for each in site.findings() if each["check"] == "store"]

    store = site.home / "records"
    site.run(["mount", "-t", "tmpfs", "-o", f"{options},mode=755", "store", store])
    assert not warnings()
    site.run(["sh", "-c", f"cd {store}; touch $(seq 94); head -c 1000000 /dev/zero >1"])
    found = warnings()
    site.run(["umount", "--lazy", store])
    assert len(found) == 1 and f"running out of {words}" in found[0]
