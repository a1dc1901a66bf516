"""The program that holds the sandbox's namespaces, and removes the sandbox when its owner is gone.

The keeper itself stays outside. Its child is process 1 inside and stands for node1; that one's child stands for node2.
Each prints `HOST PID` once its host can be entered. Any input, or the end of it, ends the sandbox, so an owner that
was killed needs to do nothing.
"""

from __future__ import annotations

import json
import os
import select
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from sgetools.sandbox import linux, mounts, network

_REAPING_SECONDS = 10


@dataclass(frozen=True)
class Plan:
    directory: str
    etc: str
    commands: str
    needed: list[str]
    engine_libraries: str
    ldconfig: str
    second_host: bool


def main() -> None:
    plan = Plan(**json.loads(sys.argv[1]))
    os.umask(0o022)
    try:
        _keep(plan)
    except OSError as error:
        sys.exit(str(error))
    finally:
        shutil.rmtree(plan.directory, ignore_errors=True)


def _keep(plan: Plan) -> None:
    if os.geteuid() != 0:
        _enter_user_namespace()
    linux.unshare(linux.CLONE_NEWPID)
    init = _fork(lambda: _be_first_host(plan))
    try:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        os.close(sys.stdout.fileno())  # so that the owner reads an end of file if the hosts fail
        select.select([sys.stdin], [], [])
    finally:
        os.kill(init, signal.SIGKILL)  # the kernel then kills everything else in its PID namespace
        # Process 1 lingers until each of those is reaped, which a stopped parent outside can put off for ever.
        deadline = time.monotonic() + _REAPING_SECONDS
        while os.waitpid(init, os.WNOHANG)[0] == 0 and time.monotonic() < deadline:
            time.sleep(0.005)


def _enter_user_namespace() -> None:
    uid, gid = os.geteuid(), os.getegid()
    linux.unshare(linux.CLONE_NEWUSER)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
    Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")


def _be_first_host(plan: Plan) -> None:
    linux.die_with_parent()
    outer_pid = _outer_pid()
    linux.unshare(linux.CLONE_NEWNS | linux.CLONE_NEWNET | linux.CLONE_NEWUTS)
    if plan.second_host:
        _add_second_host()
    network.become_host("node1", network.INTERFACE if plan.second_host else "lo:1")
    needed = [Path(path) for path in plan.needed]
    mounts.arrange(Path(plan.etc), Path(plan.commands), needed, Path(plan.engine_libraries), plan.ldconfig)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # reaps the orphans that process 1 inherits
    _announce("node1", outer_pid)


def _add_second_host() -> None:
    here, there = os.pipe()

    def be_second_host() -> None:
        outer_pid = _outer_pid()
        linux.unshare(linux.CLONE_NEWNET | linux.CLONE_NEWUTS)
        network.connect_to(os.getppid())
        network.become_host("node2", network.INTERFACE)
        os.write(there, b"!")
        _announce("node2", outer_pid)

    _fork(be_second_host)
    os.close(there)
    if not os.read(here, 1):
        raise OSError("node2 did not come up")
    os.close(here)


def _outer_pid() -> str:
    """This process's id outside, for as long as /proc is still the outer one."""
    return os.readlink("/proc/self")


def _announce(host: str, outer_pid: str) -> NoReturn:
    print(host, outer_pid, flush=True)
    os.close(sys.stdout.fileno())
    while True:
        signal.pause()


def _fork(work: Callable[[], None]) -> int:
    if pid := os.fork():
        return pid
    try:
        work()
    except (OSError, subprocess.CalledProcessError) as error:
        print(error, file=sys.stderr, flush=True)
    finally:
        os._exit(1)  # a child must never run its parent's clean-up
