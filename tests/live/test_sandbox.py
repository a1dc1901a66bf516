"""The sandbox itself, on real daemons."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import psutil
import pytest
from support import CHECKOUT, IS_ROOT, needs_root

import sgetools
from sgetools.sandbox import Sandbox, SandboxError
from sgetools.sandbox.packages import unpacked_packages
from sgetools.sandbox.processes import wait_until


@pytest.fixture(scope="module")
def cell(engine):
    with Sandbox(hosts=2) as sandbox:
        yield sandbox


def qrsh(cell, *arguments):
    """Without root a prolog gets no terminal, and with `-pty n` Open Cluster Scheduler cannot start one."""
    return cell.run(["qrsh", "-now", "n", *([] if IS_ROOT else ["-pty", "n"]), *arguments], user=cell.users[0]).stdout


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def start_sleeper(cell, host):
    """A running job's number and its process, as seen from outside."""
    marker = f"sleeper-{cell.directory.name}-{host}"
    job = cell.qsub("-b", "y", "-shell", "n", "-l", f"h={host}", "/bin/sh", "-c", "sleep 300; :", marker)

    def found():
        return [one for one in psutil.process_iter(["cmdline"]) if marker in (one.info["cmdline"] or ())]

    wait_until(found, "the job to start")
    return job, found()[0]


def test_a_parallel_job_reaches_both_hosts_and_is_logged(cell):
    tasks = "for host in node1 node2; do qrsh -inherit -nostdin $host hostname; done"
    assert qrsh(cell, "-pe", "mpi", "4", "-l", "scr=1G", tasks).split() == ["node1", "node2"]
    assert ":H:node2:scratch:2147483648" in (cell.common / "schedule").read_text()
    for name in ("accounting", "reporting"):
        wait_until(lambda name=name: any("mpi" in path.read_text() for path in cell.common.glob(f"{name}*")), name)


def test_a_job_finds_this_python_and_the_command(cell):
    printed = qrsh(cell, f"{sys.executable} -c 'import sgetools; print(sgetools.__file__)'; command -v sgetools")
    module, command = printed.split()
    assert module == sgetools.__file__
    assert command.endswith("/sgetools")


def test_clients_work_from_an_empty_environment(cell):
    printed = cell.run(["env", "-i", "/bin/sh", "-c", f". {cell.common}/settings.sh; qconf -sel"], host="node2")
    assert printed.stdout.split() == ["node1", "node2"]


def test_run_passes_bytes_and_keeps_the_callers_environment_out(cell, monkeypatch):
    monkeypatch.setenv("SGE_CELL", "production")
    monkeypatch.setenv("STRAY", "stray")
    script = 'cat; echo "$SGE_CELL $STRAY $GIVEN $PWD"'
    done = cell.run(["sh", "-c", script], user=cell.users[0], env={"GIVEN": "a b"}, input="\udce9\r\n")
    assert done.stdout == f"\udce9\r\ndefault  a b {cell.home_of(cell.users[0])}\n"


def test_failures_say_what_went_wrong(cell):
    with pytest.raises(SandboxError, match="unknown resource"):
        cell.qsub("-l", "nonsense=1", "-b", "y", "true")
    with pytest.raises(SandboxError, match="did not finish"):
        cell.run(["sleep", "300"], timeout=0.2)
    with pytest.raises(SandboxError, match="no user carol"):
        cell.run(["true"], user="carol")
    with pytest.raises(SandboxError, match="no host node3"):
        cell.run(["true"], host="node3")
    assert cell.run(["sh", "-c", "exit 3"], check=False).returncode == 3


def test_a_folder_without_grid_engine_is_refused(tmp_path):
    with pytest.raises(SandboxError, match="holds no Grid Engine"):
        Sandbox(binaries=tmp_path).start()


@needs_root
def test_users_are_separate_and_the_admin_owns_the_cell(cell):
    def owner(path):
        return cell.run(["stat", "-c", "%U", path]).stdout.strip()

    assert qrsh(cell, "id -un") == "alice\n"
    assert {owner(cell.common), owner(cell.qmaster_spool / "messages"), owner(cell.execd_spool())} == {"sgeadmin"}
    assert cell.run(["touch", cell.home_of("alice") / "note"], user="bob", check=False).returncode == 1
    assert "manager" in cell.run(["qconf", "-as", "localhost"], user="bob", check=False).stderr
    assert str(cell.directory) not in Path("/etc/passwd").read_text()


def test_a_spawned_program_is_known_by_its_own_pid(cell):
    log = cell.directory / "spawned.log"
    program = cell.spawn(["sh", "-c", "hostname; sleep 300; :"], host="node2", log=log)
    process = psutil.Process(program.pid)
    assert process.name() == "sh"
    wait_until(lambda: log.read_text() == "node2\n", "the output")
    program.send_signal(signal.SIGSTOP)
    wait_until(lambda: process.parent().status() == psutil.STATUS_STOPPED, "the program to pause")
    program.send_signal(signal.SIGCONT)
    assert program.poll() is None
    assert program.stop() == -signal.SIGTERM
    assert cell.spawn(["false"]).wait(30) == 1


def test_configuration_is_in_force_on_return(cell):
    mark = cell.home_of(cell.users[0]) / "prolog-ran"
    cell.add_complex("tape", "tp", "INT", capacity=2)
    cell.add_queue("short.q", h_rt=60)
    cell.configure_queue("short.q", slots=3)
    cell.configure(prolog=f"/bin/touch {mark}")
    assert qrsh(cell, "-q", "short.q", "-l", "tp=2", "echo $QUEUE") == "short.q\n"
    assert mark.exists()
    assert cell.run(["qstat", "-f", "-q", "short.q"]).stdout.count("/3 ") == 2
    cell.run(["qmod", "-d", "short.q"])


def test_arrays_and_advance_reservations_can_be_submitted(cell):
    job = cell.qsub("-h", "-t", "1-3", "-b", "y", "true")
    assert "1-3:1" in cell.run(["qstat", "-j", str(job)]).stdout
    cell.run(["qdel", str(job)])
    assert "granted" in cell.run(["qrsub", "-d", "100", "-q", "all.q"], user=cell.users[0]).stdout
    cell.run(["qrdel", "-u", cell.users[0]])


def test_a_job_survives_restarts_but_not_a_crash_of_its_host(cell):
    _, on_node1 = start_sleeper(cell, "node1")
    _, on_node2 = start_sleeper(cell, "node2")
    cell.stop_execd("node2")
    cell.stop_qmaster()
    assert cell.run(["qstat"], check=False).returncode != 0
    cell.start_qmaster()
    cell.start_execd("node2")
    assert is_alive(on_node1)

    bystander = cell.spawn(["sleep", "300"])
    cell.crash_host("node1")
    assert bystander.wait(30) == -signal.SIGKILL
    assert not is_alive(on_node1)
    assert is_alive(on_node2)
    cell.start_execd("node1")
    assert qrsh(cell, "-l", "h=node1", "hostname") == "node1\n"


def test_nothing_is_left_when_the_owner_is_killed():
    script = """
        import time
        from sgetools.sandbox import Sandbox
        cell = Sandbox().start()
        cell.spawn(["sleep", "300"])
        print(cell.directory, flush=True)
        time.sleep(300)
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=CHECKOUT) as owner:
        try:
            directory = Path(owner.stdout.readline().strip())
            started = psutil.Process(owner.pid).children(recursive=True)
            assert {"sge_qmaster", "sge_execd", "sleep"} <= {process.name() for process in started}
        finally:
            owner.kill()
    wait_until(lambda: not directory.exists() and not any(map(is_alive, started)), "the sandbox to vanish")


@pytest.fixture
def private_checkout():
    """A copy of the package in a folder that only its owner can enter."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(CHECKOUT / "sgetools", Path(folder, "sgetools"), ignore=shutil.ignore_patterns("__pycache__"))
        yield Path(folder)


RUN_ONE_JOB = """
import sys
from sgetools.sandbox import Sandbox
with Sandbox(hosts=2, binaries=sys.argv[1]) as cell:
    cell.configure_queue(prolog="/bin/sleep 0.2")
    job = f"id -u; hostname; {sys.executable} -c 'import sgetools; print(sgetools.__file__)'"
    terminal = [] if cell.superuser == "root" else ["-pty", "n"]
    done = cell.run(["qrsh", "-now", "n", *terminal, "-l", "h=node2", job], user=cell.users[0])
    print(done.stdout, cell.directory.exists())
print(cell.directory.exists())
"""


@needs_root
def test_a_private_checkout_works_with_binaries_shaped_like_an_sge_root(private_checkout, cell):
    build = private_checkout / "build"
    build.mkdir()
    (build / "util").symlink_to((cell.root / "util").resolve())
    (programs,) = (cell.root / "bin").iterdir()
    for part in ("bin", "utilbin", "lib"):
        shutil.copytree(cell.root / part / programs.name, build / part / programs.name, symlinks=True)
    for library in programs.resolve().parent.glob("*-linux-*/*.so*"):
        shutil.copy(library, build / "lib" / programs.name, follow_symlinks=False)
    done = subprocess.run(
        [sys.executable, "-c", RUN_ONE_JOB, build], cwd=private_checkout, capture_output=True, text=True, umask=0o077
    )
    assert done.stdout.split()[1:] == ["node2", f"{private_checkout}/sgetools/__init__.py", "True", "False"], done


@needs_root
@pytest.mark.skipif(not os.path.exists("/usr/bin/python3"), reason="needs a Python that any user can run")
def test_an_ordinary_user_gets_a_cell(private_checkout):
    uid = 54321
    as_user = {"user": uid, "group": uid, "extra_groups": [], "env": {"PATH": os.defpath}, "capture_output": True}
    if subprocess.run(["unshare", "--user", "--mount", "true"], cwd="/", **as_user).returncode:
        pytest.skip("this kernel gives ordinary users no namespaces")
    binaries = shutil.copytree(unpacked_packages(), private_checkout / "packages", symlinks=True)
    os.chown(private_checkout, uid, uid)
    done = subprocess.run(["/usr/bin/python3", "-c", RUN_ONE_JOB, binaries], cwd=private_checkout, text=True, **as_user)
    assert done.stdout.split() == [str(uid), "node2", f"{private_checkout}/sgetools/__init__.py", "True", "False"], done
