"""After the power cut; and then the whole cell on NFS, with root squashed."""

import contextlib
import shutil
from pathlib import Path

import pytest
from real_host import DEVICES, WATCHER, RealHost
from support import PYTHON, python, wait_until

EXPORTS, SERVER = Path("/srv/exports"), "198.51.100.1"


@pytest.fixture(scope="module")
def host():
    host = RealHost(slots=4).start()
    host.start_qmaster()
    host.start_execd()
    return host


def test_the_power_cut_left_a_right_record_and_no_device_held(host):
    job = int((host.directory / "cut").read_text())
    assert host.ended_as(job)["reason"] == "host_failure"
    assert [record["reason"] for record in host.await_records(job)] == ["host_failure"]
    assert host.await_output(host.submit("echo $CUDA_VISIBLE_DEVICES", "-l gpu=4")) == "0,1,2,3\n"
    wait_until(lambda: not list(host.execd_spool().glob("sgetools/dev*/*")), "the devices to be free")
    host.await_watcher()  # systemd started it at boot, before there was a qmaster.
    assert not host.queues_in_error()


@pytest.mark.parametrize("ahead", [60, -60])
def test_a_spool_whose_server_has_another_time(host, ahead):
    """This machine's NFS server shares its clock, so a FUSE file system stands in for one that does not."""
    spool, real = host.execd_spool(), host.directory / "real-spool"
    host.systemctl("stop", WATCHER), host.stop_execd()
    spool.rename(real), spool.mkdir()
    host.run([PYTHON, Path(__file__).with_name("other_clock.py"), real, spool, ahead])
    host.start_execd(), host.systemctl("start", WATCHER)
    try:
        wait_until(
            lambda: f" {ahead}\n" in host.run(["cat", spool / "sgetools/clock"], check=False).stdout, "a measure"
        )
        host.run(["sleep", "3"])
        jobs = [host.submit("sleep 999", "-l h_rt=20,gpu=4"), host.submit("exit 3", "-l gpu=4")]
        records = [host.ended_as(job) and host.await_records(job) for job in jobs]
        told = [[(each["reason"], each["confidence"]) for each in own] for own in records]
        assert told == [[("limit_exceeded", "observed")], [("exit_status", "observed")]], records
        assert [len(host.why(job)) for job in jobs] == [1, 1]
    finally:
        host.systemctl("stop", WATCHER), host.stop_execd()
        host.run(["umount", "--lazy", spool])
        spool.rmdir(), real.rename(spool)
        host.start_execd(), host.systemctl("start", WATCHER)


def move_to_nfs(host, directory):
    export = EXPORTS / directory.name
    EXPORTS.mkdir(exist_ok=True)
    host.run(["mv", directory, export])
    directory.mkdir()
    with open("/etc/exports", "a") as exports:
        exports.write(f"{export} *(rw,root_squash,no_subtree_check,async)\n")
    host.run(["sh", "-c", f"ip address replace {SERVER}/32 dev lo && exportfs -ra"])
    host.run(["mount", "-t", "nfs4", "-o", "hard,timeo=30", f"{SERVER}:{export}", directory], timeout=60)
    assert host.run(["touch", directory / "by-root"], check=False).returncode


@contextlib.contextmanager
def server_away(host):
    host.run(["ip", "address", "delete", f"{SERVER}/32", "dev", "lo"])
    try:
        yield
    finally:
        host.run(["ip", "address", "add", f"{SERVER}/32", "dev", "lo"])


def test_jobs_go_on_while_the_stores_server_is_away(host):
    move_to_nfs(host, host.home / "records")
    with server_away(host):
        killed, plain = host.submit("sleep 999", "-l h_rt=15,gpu=1"), host.submit("echo done", "-l gpu=1")
        wait_until(lambda: host.accounted(killed) and host.accounted(plain), "both to end", 200)
        assert "h_rt=0:00:15" in host.errors(killed) and host.output(plain) == "done\n"
    wait_until(lambda: host.records(killed), "the record to arrive", 200)
    assert host.records(killed)[0]["limit"] == "h_rt" and not host.queues_in_error()


@pytest.fixture(scope="module")
def on_nfs(host):
    """The home, the store and execd's spool are all under the cell's directory."""
    host.systemctl("stop", WATCHER)
    host.stop_execd(), host.stop_qmaster()
    host.run(
        ["sh", "-c", f"umount {host.home}/records && rmdir {host.home}/records && mv {EXPORTS}/records {host.home}"]
    )
    Path("/etc/exports").write_text("")
    move_to_nfs(host, host.root / "default")
    host.start_qmaster(), host.start_execd()
    host.systemctl("start", WATCHER)
    shutil.rmtree(scratch := host.directory / "scratch", ignore_errors=True)
    scratch.mkdir()
    settings = f'{DEVICES}[scratch]\nroot = "{scratch}"\n'
    host.run(["sh", "-c", f"cat >{host.home}/sgetools.toml"], user=host.admin, input=settings)
    return host


def test_all_works_on_nfs(on_nfs):
    host = on_nfs
    host.install()
    host.await_watcher()
    granted = host.submit("echo $SGE_GRANTED_scratch $CUDA_VISIBLE_DEVICES; ls $SGE_SCRATCH_DIR", "-l gpu=2,scratch=1M")
    assert host.ended_as(granted)["reason"] == "completed" and host.output(granted) == "1048576 0,1\n"
    hungry = host.submit(python("bytearray(120 << 20)"), "-l h_vmem=100M")
    answer = host.ended_as(hungry)
    assert (answer.get("limit"), answer.get("cause")) == ("h_vmem", "allocation_failed"), answer
    assert host.ended_as(host.json("rerun", hungry)[0]["job_id"])["reason"] == "completed"
    wait_until(lambda: not list((host.directory / "scratch").iterdir()), "the scratch to go")
    host.await_watcher()


def test_running_jobs_outlast_the_server(on_nfs):
    host, go = on_nfs, on_nfs.directory / "go"
    jobs = [host.submit(f"echo up; until [ -e {go} ]; do sleep 1; done; echo on; exit {n}", "-l gpu=2") for n in (0, 3)]
    list(map(host.await_output, jobs))
    with server_away(host):
        go.touch()
        wait_until(lambda: all("on" in host.output(job) for job in jobs), "the jobs to go on")
        host.run(["sleep", "45"])
    assert [host.ended_as(job)["reason"] for job in jobs] == ["completed", "exit_status"]
    assert [len(host.accounted(job)) for job in jobs] == [1, 1] and not host.queues_in_error()
    assert host.await_output(host.submit("echo $CUDA_VISIBLE_DEVICES", "-l gpu=4")) == "0,1,2,3\n"
    host.await_watcher()
