"""The demo's jobs, and what Grid Engine and sgetools each say about them."""

from __future__ import annotations

import json
import shlex
import socket
import subprocess
import sys
from collections.abc import Iterator
from typing import NamedTuple

from sgetools.grants.requests import RESERVED
from sgetools.gridengine.attributes import parse_attributes
from sgetools.sandbox.cell import Sandbox
from sgetools.sandbox.errors import SandboxError
from sgetools.sandbox.processes import Spawned, wait_until

SGETOOLS = (sys.executable, "-m", "sgetools")

_HOG = f"{shlex.quote(sys.executable)} -I -S -c 'import time; x = bytearray(120 << 20); time.sleep(4)'"
# Two processes that only together pass 200M. They come in rounds, as a busy execd can miss a job's first ones for good.
TWO_HOGS = f"for round in $(seq 10); do {_HOG} & {_HOG} & wait; done"
_JOBS = (
    ("-l scratch=88G -pe smp 2-4", "granted.sh", "env | grep _scratch= | sort -r"),
    ("-l h_rt=5", "slow.sh", "sleep 600"),
    ("-l h_vmem=200M", "hungry.sh", TWO_HOGS),
    ("-l h_vmem=100M", "alloc.sh", _HOG),
    ("-l h_cpu=2", "spin.sh", "while :; do :; done"),
    ("-o /no/such/folder/out", "lost.sh", "true"),
)
_TO_MEND = "alloc.sh"


class Stop(NamedTuple):
    command: str
    engine_says: list[str]
    """Empty for one of our own commands, whose output then stands alone."""
    sgetools_says: list[str]


def set_up(cell: Sandbox) -> None:
    cell.run([*SGETOOLS, "install", "--yes"])
    for host in cell.hosts:
        start_watcher(cell, host)


def start_watcher(cell: Sandbox, host: str) -> Spawned:
    """Returns once it is watching. Its output goes to `watcher-HOST.log` in the sandbox's directory."""
    log = cell.directory / f"watcher-{host}.log"
    log.touch()
    before = log.stat().st_size
    watcher = cell.spawn([*SGETOOLS, "watch"], host=host, log=log)
    wait_until(lambda: b"watching" in log.read_bytes()[before:], f"the watcher on {host} to start")
    return watcher


def serve_page(cell: Sandbox, user: str) -> tuple[subprocess.Popen[bytes], str]:
    """`sgetools web` and its address. The sandbox has its own network, so the socket is opened here and handed in."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = cell.command([*SGETOOLS, "web", "--socket", str(listener.fileno())], user=user)
        server = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, pass_fds=[listener.fileno()]
        )
    assert server.stdout
    if not (address := server.stdout.readline().decode().strip()):
        raise SandboxError("The web server in the sandbox did not start.")
    return server, address


def tour(cell: Sandbox) -> Iterator[Stop]:
    user = cell.users[0]
    submitted = []
    # An execd that is not root cannot add up a job's processes.
    for options, name, script in (job for job in _JOBS if cell.superuser == "root" or job[1] != "hungry.sh"):
        (cell.home_of(user) / name).write_text(f"#!/bin/sh\n#$ -S /bin/sh\n{script}\n")
        submitted.append((cell.qsub(*options.split(), name), f"qsub {options} {name}", name))
    for job, command, name in submitted:
        accounted = _accounting(cell, job)
        failed, status = " ".join(accounted["failed"].split()), accounted["exit_status"].split()[0]
        engine_says = [f"failed {failed}, exit_status {status}"]
        if name == _JOBS[0][1]:
            output = (cell.home_of(user) / f"{name}.o{job}").read_text().splitlines()
            engines_own = [line for line in output if line.startswith("SGE_HGR_")]
            silence = ["neither the job nor its prolog is told the request or the total"]
            yield Stop(command, engines_own or silence, [line for line in output if line.startswith(RESERVED)])
            continue
        last = json.loads(cell.run([*SGETOOLS, "why", str(job), "--json"], user=user).stdout)[-1]
        headline = " ".join(f"{key}={last[key]}" for key in ("reason", "limit", "by", "confidence") if key in last)
        yield Stop(command, engine_says, [headline, last["message"], last.get("advice", "")])
    yield from _mend(cell, next(job for job, _, name in submitted if name == _TO_MEND))


def _mend(cell: Sandbox, job: int) -> Iterator[Stop]:
    def typed(*words: object) -> Stop:
        said = cell.run([*SGETOOLS, *map(str, words)], user=cell.users[0], check=False)
        return Stop(" ".join(map(str, ("sgetools", *words))), [], (said.stdout + said.stderr).splitlines())

    yield typed("why", job)
    yield typed("rerun", job)
    yield typed("wait", json.loads(cell.run([*SGETOOLS, "why", str(job), "--json"]).stdout)[-1]["rerun_as"])


def _accounting(cell: Sandbox, job: int) -> dict[str, str]:
    qacct = ["qacct", "-j", str(job)]
    # Open Cluster Scheduler's qacct exits with 0 for a job that it does not know.
    wait_until(lambda: "exit_status" in cell.run(qacct, check=False).stdout, f"job {job} to end")
    return parse_attributes(cell.run(qacct).stdout)
