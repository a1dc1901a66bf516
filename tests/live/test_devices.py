"""Devices under competition, on a real cell."""

import contextlib
import json
import os
import random
import time

import pytest
from support import IS_ROOT, Site, needs_root, wait_until

from sgetools.sandbox.tour import start_watcher

DEVICES = '[devices.gpu]\nids = ["0", "1", "2", "3"]\nvariables = ["CUDA_VISIBLE_DEVICES", "OTHER"]\n'
SHOW = 'echo "[${CUDA_VISIBLE_DEVICES-unset}]"'
# The kernel holds each lock for exactly as long as a process of the job lives, so a refusal means a shared device.
USE = """n=3; for id in $(echo "$CUDA_VISIBLE_DEVICES" | tr , ' '); do
    n=$((n + 1)); eval "exec $n<{locks}/$id"; flock -n $n || echo "$JOB_ID shares $id" >> {locks}/faults
done
[ $((n - 3)) = "${{SGE_RES_gpu:-0}}" ] || echo "$JOB_ID got $CUDA_VISIBLE_DEVICES" >> {locks}/faults
echo up; sleep $1"""


@contextlib.contextmanager
def make_site():
    with Site(slots=32) as site:
        site.install()
        site.write(site.home / "sgetools.toml", DEVICES)
        yield site
        assert not site.queues_in_error()


def leases(site):
    return list(site.execd_spool().glob("sgetools/devices/*"))


def plant_lease(site, name, text):
    path = site.write(site.execd_spool() / "sgetools/devices" / name, text)
    for directory in (path.parent, path.parent.parent):  # In a new cell no prolog has made them yet.
        os.chown(directory, path.stat().st_uid, path.stat().st_gid)
    return path


def holding(site, options):
    job = site.submit(f"{SHOW}; sleep 100", options)
    return job, site.await_output(job).strip()


def delete(site, *jobs):
    site.run(["qdel", *map(str, jobs)], check=False)
    for job in jobs:
        site.await_state(job, "")


def test_a_job_takes_and_frees_only_its_own(site):
    holder, held = holding(site, "-l gpu=2")
    assert held == "[0,1]"
    forged = {"CUDA_VISIBLE_DEVICES": "0", "A\nCUDA_VISIBLE_DEVICES": "1", "SGE_HGR_gpu": "0", "B\nJOB_ID": str(holder)}
    forged["C\nSGE_JOB_SPOOL_DIR"] = str(site.spool(holder))
    none, one = (site.finish(site.submit(SHOW, f"-V {options}", env=forged)) for options in ("", "-l gpu=1"))
    assert (site.output(none), site.output(one)) == ("[]\n", "[2]\n")
    assert site.output(site.finish(site.submit(SHOW, "-l gpu=2"))) == "[2,3]\n"
    delete(site, holder)
    assert not leases(site)


def test_a_shortage_requeues_a_bounded_number_of_times(site):
    with site.settings('[hooks]\nmax_requeues = 1\n[devices.gpu]\nids = ["0"]\nvariables = "CUDA_VISIBLE_DEVICES"'):
        job = site.finish(site.submit(SHOW, "-l gpu=2"), 2)
        wait_until(lambda: "E" in site.state(job), "the error state")
    assert not site.output(job) and not leases(site) and "it needs 2 gpu, and node1 has 1 of 1 free" in site.errors(job)
    assert [answer["reason"] for answer in site.why(job)] == ["start_failed"] * 2
    delete(site, job)


@pytest.mark.parametrize("options", ["-l gpu=1,h_vmem=8M", "-l gpu=0.5"])
def test_a_job_never_runs_without_its_device(site, options):
    job = site.finish(site.submit(SHOW, options))
    assert site.output(job) in ("", "[0]\n")  # The latter where root may lift the job's limits.
    assert site.output(job) or "sgetools:" in site.errors(job)
    delete(site, job)


def test_a_mistake_in_new_settings_stops_only_the_jobs_that_need_them(site):
    with site.settings(""):
        site.finish(site.submit("true"))
        site.write(site.home / "sgetools.toml", DEVICES.replace("ids", "idz"))
        plain, needy = site.finish(site.submit("echo ran")), site.finish(site.submit("echo ran", "-l gpu=1"))
        delete(site, needy)
    assert site.output(plain) and not site.output(needy) and "idz" in site.errors(needy)


def test_a_lease_from_before_a_reboot_is_reclaimed(site):
    plant_lease(site, "1.1.1.1", "another-boot\n0\nalice\ngpu=0\ngpu=1")
    assert site.output(site.finish(site.submit(SHOW, "-l gpu=4"))) == "[0,1,2,3]\n"


def test_stray_files_among_the_leases_stop_nothing(site):
    strays = [plant_lease(site, name, "a\nb\nc") for name in ("x", "1.1.1.1.bak")]
    plant_lease(site, "1.1.1.2", "boot\nno number\nalice")
    assert site.output(site.finish(site.submit(SHOW, "-l gpu=4"))) == "[0,1,2,3]\n"
    assert sorted(leases(site)) == sorted(strays)
    for stray in strays:
        stray.unlink()


@needs_root
@pytest.mark.parametrize("has_orphan", [False, True])
def test_another_job_with_a_dead_jobs_group_does_not_keep_its_device(site, has_orphan):
    site.configure(gid_range="20000-20003", execd_params="NONE")
    dead, _ = holding(site, "-r n -l gpu=2")
    group, pid = ((site.spool(dead) / name).read_text().strip() for name in ("addgrpid", "job_pid"))
    site.kill_shepherd(dead, and_job=not has_orphan)
    site.await_state(site.finish(dead), "")
    while (site.spool(heir := holding(site, "")[0]) / "addgrpid").read_text().strip() != group:
        delete(site, heir)
    assert site.output(site.finish(site.submit(SHOW, "-l gpu=2"))) == ("[2,3]\n" if has_orphan else "[0,1]\n")
    site.run(["sh", "-c", f"kill -9 -{pid}"], check=False)
    assert site.output(site.finish(site.submit(SHOW, "-l gpu=2"))) == "[0,1]\n"
    delete(site, heir)
    site.configure(gid_range="20000-20999", execd_params="ENABLE_ADDGRP_KILL=true")


@needs_root
def test_device_files_open_only_to_their_holder(site):
    for id_ in "01":
        site.write(f"dev/card{id_}", "", 0o666).touch()
        site.run(["chown", "root:root", site.directory / f"dev/card{id_}"])
    text = f'[devices.gpu]\nids = [0, 1]\nvariables = "V"\nenforce = true\nfiles = "{site.directory}/dev/card{{id}}"'
    script = f"for id in 0 1; do cat {site.directory}/dev/card$id 2>/dev/null && echo $id; done; true"
    with site.settings(text):
        assert [site.output(site.finish(site.submit(script, f"-l gpu={n}"))) for n in (0, 1, 0)] == ["", "0\n", ""]


@pytest.mark.spoils_the_cell
def test_200_jobs_compete_for_4_devices(site):
    locks = site.write("locks/faults", "", 0o666).parent
    for id_ in "0123":
        site.write(locks / id_, "")
    # Twice as many as exist, so that the prologs really compete; and orphans outlive their shepherds.
    site.run(["qconf", "-mattr", "exechost", "complex_values", "gpu=8", "node1"])
    site.configure(execd_params="NONE")
    site.configure_scheduler(max_reservation=0)
    site.write(site.home / "sgetools.toml", f"[hooks]\nmax_requeues = 1000\n{DEVICES}")
    generator, script = random.Random(5), USE.format(locks=locks)
    fates = {}
    for number in range(200):
        fate = ("qdel", "shepherd", "shepherd and job")[number % 3] if number % 16 == 0 else ""
        fate = "shepherd and job" if fate == "shepherd" and not IS_ROOT else fate  # No group would mark the orphans.
        size = generator.choice([0, 0, 1, 1, 1, 1, 2, 3])
        fates[site.submit(script, f"-r n -l gpu={size or bool(fate):d}", arguments=["3" if fate else "0.05"])] = fate
    doomed, deadline = {job: fate for job, fate in fates.items() if fate}, time.monotonic() + 300
    while doomed and time.monotonic() < deadline:
        for job in [job for job in doomed if site.output(job)]:
            if (fate := doomed.pop(job)) == "qdel":
                site.run(["qdel", str(job)], check=False)
            else:
                site.kill_shepherd(job, and_job=fate != "shepherd")
        time.sleep(0.05)
    wait_until(lambda: not site.run(["qstat", "-u", "*"]).stdout, "all jobs to end", 300)
    assert all(site.output(job) for job in fates) and (locks / "faults").read_text() == ""
    assert site.await_output(site.submit(SHOW, "-l gpu=4")) == "[0,1,2,3]\n"
    wait_until(lambda: not leases(site), "every device to be free")


@pytest.mark.spoils_the_cell
def test_the_watcher_shows_who_holds_which_and_reclaims(site):
    site.write(site.home / "sgetools.toml", f'[watcher]\ninterval = 1\n{DEVICES}sockets = [["0"], ["1", "2", "3"]]')
    start_watcher(site, "node1")
    job, held = holding(site, "-r n -l gpu=2")

    def holders():
        path = site.home / "records/hosts/node1.json"
        devices = json.loads(path.read_text())["devices"] if path.exists() else []
        return [(device["id"], device["socket"]) for device in devices if device["job_id"] == job]

    wait_until(lambda: holders() == [("1", 1), ("2", 1)], "the snapshot to show the devices")
    assert held == "[1,2]"
    site.kill_shepherd(job, and_job=True)
    wait_until(lambda: not leases(site) and not holders(), "the watcher to reclaim them")
