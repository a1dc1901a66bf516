"""The watcher alone, on a real cell, through its own bad days."""

import contextlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import time

import pytest
from support import SGETOOLS, Site, key_values, needs_root, python, wait_until

from sgetools.sandbox.tour import start_watcher


@contextlib.contextmanager
def make_site():
    with Site() as site:
        site.install()
        site.configure_queue(prolog="NONE", epilog="NONE")
        site.watcher = start_watcher(site, "node1")
        yield site


def snapshot(site):
    path = site.home / "records/hosts/node1.json"
    return json.loads(path.read_text()) if path.exists() else {"jobs": [], "time": 0}


def in_snapshot(site, job):
    return next((entry for entry in snapshot(site)["jobs"] if entry["job_id"] == job), {})


def gone(site, job):
    site.finish(job)
    wait_until(lambda: not site.spool(job).exists(), "the spool directory to go")
    return job


def is_watched(site, job):
    """Whether the watcher has an inotify watch on the job's directory."""
    descriptors = subprocess.run(f"cat /proc/{site.watcher.pid}/fdinfo/*", shell=True, capture_output=True, text=True)
    return f" ino:{site.spool(job).stat().st_ino:x} " in descriptors.stdout


def test_one_instance_a_host(site):
    done = site.sgetools("watch", check=False)
    assert done.returncode == 1 and "another watcher is running" in done.stderr


@needs_root
def test_a_daemonised_child_counts_and_only_its_name_is_published(site):
    hog = python('import time; secret = b"x" * (80 << 20); time.sleep(100)')
    job = site.submit(f"(setsid {hog} &); sleep 100")
    wait_until(lambda: in_snapshot(site, job).get("rss", 0) > 80 << 20, "the snapshot to show the child")
    assert in_snapshot(site, job)["largest_process"].startswith("python") and "secret" not in json.dumps(snapshot(site))
    site.run(["qdel", str(job)])
    (record,) = site.await_records(job)
    assert int(record["peak_rss"]) > 80 << 20 and record["largest_process"].startswith("python")
    assert int(record["memory_samples"].split(":")[-1]) >= 80


@pytest.mark.parametrize("log", ["kept", "renamed", "copied and truncated"])
def test_nothing_is_lost_or_doubled_while_it_is_dead(site, log):
    messages = site.execd_spool() / "messages"
    before = site.submit("exit 3")
    known = site.submit("sleep 100", "-l h_rt=4")
    site.await_records(before)
    wait_until(lambda: in_snapshot(site, known), "the watcher to know the job")
    site.watcher.send_signal(signal.SIGKILL)
    site.watcher.wait()
    unseen, success = site.submit("sleep 100", "-l h_rt=1"), site.submit("true")
    gone(site, known), gone(site, unseen), gone(site, success)
    if log == "renamed":
        messages.rename(f"{messages}.0")
    elif log != "kept":
        messages.with_name("messages.1").write_bytes(messages.read_bytes())
        os.truncate(messages, 0)
    unstarted = gone(site, site.submit("true", "-o /no/such/file"))
    site.watcher = start_watcher(site, "node1")
    assert site.await_records(unstarted)[0]["reason"] == "start_failed"
    assert [(r["limit"], r["limit_value"]) for r in site.await_records(known)] == [("h_rt", "4")]
    assert [record["limit"] for record in site.await_records(unseen)] == ["h_rt"]
    assert [(answer["limit_value"], answer["owner"]) for answer in site.why(unseen)] == [(1, site.alice)]
    assert len(site.records(before)) == 1 and not site.records(success)


def test_records_wait_for_a_store_that_is_away(site):
    records = site.home / "records"
    away = records.rename(site.home / "away")
    job = site.finish(site.submit("exit 4"))
    wait_until(lambda: "cannot deliver" in (site.directory / "watcher-node1.log").read_text(), "the watcher to say so")
    away.rename(records)
    assert site.await_records(job)[0]["exit_status"] == "4"


def test_a_job_that_a_snapshot_shows_is_already_remembered(site):
    job = site.submit("sleep 100")
    wait_until(lambda: in_snapshot(site, job), "the watcher to show the job")
    assert str(site.spool(job)) in json.loads((site.execd_spool() / "sgetools/watcher.json").read_text())["jobs"]
    site.run(["qdel", str(job)])


def test_a_mistake_in_the_settings_is_logged_each_time_that_it_is_made(site):
    log = site.directory / "watcher-node1.log"
    for times in (1, 2):
        with site.settings("[watcher]\nintervall = 1"):
            wait_until(lambda: log.read_text().count("intervall") == times, "the complaint", 20)  # noqa: B023
        with site.settings(f"[watcher]\ninterval = {times}"):
            wait_until(lambda: snapshot(site).get("interval") == times, "the mended file", 20)  # noqa: B023


def test_a_slow_epilog_is_not_the_jobs_time_and_finds_the_spool_copy(site):
    copy = f"sleep 4; cat $SGE_JOB_SPOOL_DIR/abort_reason > {site.directory}/copy.$JOB_ID; exit 0"
    epilog = site.write("slow-epilog", f"#!/bin/sh\n{copy}\n", 0o755)
    site.add_queue("slow.q", seq_no=9, epilog=f"{site.superuser}@{epilog}")
    inside, killed = site.submit("sleep 1", "-q slow.q -l h_rt=3"), site.submit("sleep 100", "-q slow.q -l h_rt=1")
    gone(site, inside), gone(site, killed)
    site.run(["qconf", "-dq", "slow.q"])
    assert f"job {inside}.1 exceeded hard" in (site.execd_spool() / "messages").read_text()
    assert site.why(inside)[0]["reason"] == "completed" and not site.records(inside)
    assert key_values((site.directory / f"copy.{killed}").read_text()) == site.records(killed)[0]


def test_a_record_that_the_store_never_takes_holds_back_no_other(site):
    site.await_records(site.submit("exit 5"))  # The store makes its own directories.
    outbox, blocker = site.execd_spool() / "sgetools/outbox", site.write(site.home / "records/jobs/999", "no folder")
    for name in ("999000-1-9999999999999-node1", "notes.txt", "1-1-1-folder/x"):
        site.write(outbox / name, "")
    for job in (site.submit("exit 5"), site.submit("exit 5")):
        assert site.await_records(job)[0]["exit_status"] == "5"
    wait_until(lambda: snapshot(site)["undelivered"] == 2, "the snapshot to count them")
    blocker.unlink()
    shutil.rmtree(outbox / "1-1-1-folder")
    wait_until(lambda: not snapshot(site)["problem"], "the trouble to pass")


@pytest.mark.parametrize("damage", ['{"position": ["a", null], "jobs": {}}', "[]", "\udcff{", "a folder"])
def test_a_damaged_memory_and_stray_files_stop_nothing(site, damage):
    site.watcher.stop()
    state = site.execd_spool() / "sgetools"
    for name in ("devices", "scratch", "epilogs", "stranded", "judged"):
        for stray in ("README", "7.1.1.1~", "7.1.1.99999", "8.1.1.1/inside"):
            site.write(state / name / stray, "a\nb\nc\nd")
        site.run(["chown", "-R", site.admin, state / name])
    (saved := state / "watcher.json").unlink()
    saved.mkdir() if damage == "a folder" else saved.write_text(damage, errors="surrogateescape")
    site.run(["chown", site.admin, saved])
    site.watcher, started = start_watcher(site, "node1"), time.time()
    assert site.await_records(site.submit("sleep 100", "-l h_rt=1"))[0]["limit"] == "h_rt"
    wait_until(lambda: snapshot(site)["time"] > started, "a heartbeat")
    if damage == "a folder":
        assert "cannot save" in snapshot(site)["problem"]
        saved.rmdir()
        wait_until(saved.exists, "the memory to be saved")


@needs_root
def test_a_slow_nvidia_smi_holds_nothing_up(site):
    smi = site.write(
        "slow/nvidia-smi", f"#!/bin/sh\nuntil [ -e {site.directory}/answer ]; do sleep 0.2; done; echo 0, 16\n", 0o755
    )
    information = site.write("driver/nvidia/gpus/0000:3b:00.0/information", "Device Minor: 0\nGPU UUID: GPU-a\n")
    site.watcher.stop()
    site.run(["mount", "--bind", information.parents[3], "/proc/driver"])
    with site.settings('[watcher]\ninterval = 1\n[devices.gpu]\ndiscover = "nvidia"'):
        site.watcher = site.spawn([*SGETOOLS, "watch"], env={"PATH": f"{smi.parent}:/usr/bin:/bin"})
        memories = lambda: [device["memory"] for device in snapshot(site)["devices"]]  # noqa: E731
        wait_until(lambda: memories() == [None], "a snapshot with the device", 15)
        assert site.await_records(site.submit("exit 6"))
        (site.directory / "answer").touch()
        wait_until(lambda: memories() == [16 << 20], "the answer to be used", 15)
    site.watcher.stop()
    site.run(["umount", "/proc/driver"])
    site.watcher = start_watcher(site, "node1")


def test_a_job_that_ends_while_qmaster_is_asked_about_another_is_not_missed(site):
    site.add_queue("short.q", seq_no=9, h_rt="0:0:2")
    asked = site.write("asked", "", 0o666)
    with site.wrapped_clients(f'[ "$1" = -sq ] && echo >> {asked} && sleep 2.2'):
        crash = site.submit(f"until [ -s {asked} ]; do sleep 0.05; done; kill -SEGV $$", "-q all.q")
        killed = site.await_records(site.submit("sleep 100", "-q short.q -t 1-3"), 3)
    assert [record.get("limit_value") for record in killed] == ["2"] * 3 and asked.read_text() == "\n"
    assert site.await_records(crash)[0]["signal"] == "SIGSEGV"
    site.run(["qmod", "-d", "short.q"])


@pytest.mark.spoils_the_cell
def test_kept_directories_are_judged_once_and_then_left_alone(site):
    site.configure(execd_params="KEEP_ACTIVE=true")
    old = site.finish(site.submit("exit 7"))
    running = site.submit("sleep 100")
    site.await_records(old)
    site.await_state(running, "r")
    wait_until(lambda: is_watched(site, running) and not is_watched(site, old), "the old one to be put aside")
    shutil.rmtree(next(site.home.glob(f"records/jobs/*/{old}")))
    time.sleep(6)  # Until the watcher has saved its memory again.
    site.watcher.stop()
    unseen = site.finish(site.submit("exit 9"))
    site.watcher = start_watcher(site, "node1")
    site.run(["qdel", str(running)])
    assert [record["reason"] for record in site.await_records(running)] == ["deleted"]
    assert site.await_records(unseen)[0]["exit_status"] == "9" and not site.records(old)
    site.configure(execd_params="ENABLE_ADDGRP_KILL=true")


def test_old_records_are_pruned_only_when_that_is_set(site):
    old, new = site.submit("exit 1"), site.submit("exit 1")
    site.await_records(old), site.await_records(new)
    (path,) = site.home.glob(f"records/jobs/*/{old}/*")
    os.utime(path, (time.time() - 31 * 86400,) * 2)
    with site.settings("[records]\nkeep_days = 30"):
        wait_until(lambda: not path.parent.exists(), "the old record to go")
    assert site.records(new)


@pytest.mark.spoils_the_cell
def test_the_systemd_units_command_finds_its_way_without_qmaster(site):
    unit = key_values(site.sgetools("watch", "--unit").stdout)
    assert unit["Restart"] == "always"
    site.watcher.stop()
    site.stop_qmaster()
    stopped = time.time()
    site.spawn(["env", "-i", *shlex.split(unit["Environment"]), *shlex.split(unit["ExecStart"])])
    wait_until(lambda: snapshot(site)["time"] > stopped, "a heartbeat")
