"""systemd and the OOM killer. The last test leaves a job running for the power cut."""

import os
from pathlib import Path

import pytest
from real_host import DEVICES, SLICE, WATCHER, RealHost
from support import python, wait_until

HOG = python("all = [bytes([1]) * (50 << 20) for _ in range(99)]")


@pytest.fixture(scope="module")
def host():
    host = RealHost(slots=4).start()
    # NTP steers the system's clocks and not the kernel log's. This gives in a minute what months of that would.
    host.run(["busybox", "adjtimex", "-q", "-t", "11000"])
    # Without this the kernel pages programs in and out for minutes before it kills.
    Path("/sys/kernel/mm/lru_gen/enabled").write_text("y")
    Path("/sys/kernel/mm/lru_gen/min_ttl_ms").write_text("3000")
    host.configure(qmaster_params="jsv_timeout=120")  # Without KVM, Python takes twenty times as long to start.
    host.install()
    host.write(host.home / "sgetools.toml", DEVICES)
    Path(f"/etc/systemd/system/{WATCHER}.service").write_text(host.sgetools("watch", "--unit").stdout)
    host.systemctl("enable", "--now", WATCHER)
    host.await_watcher()
    return host


def test_the_unit_starts_restarts_and_stops_the_watcher(host):
    assert host.run(["systemd-analyze", "verify", f"{WATCHER}.service"]).stderr == ""
    job = host.submit("echo up; sleep 999")
    host.await_output(job)
    first = host.watcher("MainPID")
    assert Path(f"/proc/{first}/oom_score_adj").read_text() == "-900\n"
    os.kill(int(first), 9)
    wait_until(lambda: host.watcher("MainPID") not in ("0", first), "systemd to start it again")
    host.await_watcher()
    host.systemctl("stop", WATCHER)
    assert (host.watcher("ActiveState"), host.watcher("Result"), host.state(job)) == ("inactive", "success", "r")
    host.systemctl("restart", WATCHER)
    host.run(["qdel", str(job)])
    assert host.ended_as(job)["reason"] == "deleted"
    host.await_watcher()


def test_the_kernel_logs_clock_has_drifted(host):
    def drift():
        Path("/dev/kmsg").write_text("drift\n")
        stamp = float(host.run(["dmesg"]).stdout.splitlines()[-1].split("]")[0][1:])
        return float(Path("/proc/uptime").read_text().split()[0]) - stamp

    wait_until(lambda: drift() > 8, "the clocks to drift apart", 200)
    host.run(["busybox", "adjtimex", "-q", "-t", "10000"])


@pytest.mark.parametrize("script", [f"exec {HOG}", HOG], ids=["the job itself", "a child"])
def test_the_host_runs_out_of_memory(host, script):
    answer = host.ended_as(host.submit(script))
    assert answer["reason"] == "out_of_memory" and "Killed process" in answer["evidence"], answer
    assert "cgroup" not in answer["message"]


def test_a_cgroup_that_is_not_the_jobs_own_runs_out_of_memory(host):
    unit = f"{SLICE}-jobs.slice" if host.is_ocs else f"{SLICE}-execd.service"
    host.systemctl("set-property", "--runtime", unit, "MemoryMax=200M")
    answer = host.ended_as(host.submit(f"exec {HOG}"))
    host.systemctl("set-property", "--runtime", unit, "MemoryMax=infinity")
    assert answer["reason"] == "out_of_memory" and unit in answer["message"], answer


@pytest.mark.parametrize("limit", ["h_rss", "h_vmem"])
def test_a_kill_at_the_jobs_own_memory_max_is_at_its_limit_and_a_rerun_mends_it(host, limit):
    if not host.is_ocs:
        pytest.skip("only Open Cluster Scheduler gives a job a cgroup")
    # Each is within h_vmem by itself.
    hog = python('import time; x = b"x" * (70 << 20); time.sleep(20)')
    job = host.submit(f"{hog} & first=$!; {hog} & wait $! && wait $first", f"-l {limit}=120M")
    answer = host.ended_as(job)
    assert (answer["reason"], answer.get("limit"), answer["limit_value"]) == ("limit_exceeded", limit, 120 << 20), (
        answer
    )
    assert "kernel:" in answer["evidence"]
    assert host.ended_as(host.json("rerun", job)[0]["job_id"])["reason"] == "completed"


def test_a_job_holds_every_device_as_the_power_goes(host):
    job = host.submit("echo $CUDA_VISIBLE_DEVICES; sleep 9999", "-l gpu=4 -r n")
    assert host.await_output(job) == "0,1,2,3\n"
    host.write("cut", str(job))
    wait_until(lambda: host.json("job", job)["processes"], "the watcher to see it")
    os.sync()  # As for a job that has run for a minute.
    wait_until(lambda: host.await_output(host.submit("echo up; sleep 9999", "-r n")), "one that has only just begun")
