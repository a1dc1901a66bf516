"""What the benchmarks share: timing commands inside a sandbox, and judging a figure against its target."""

import json
import os
import random
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

_missed = []

# Runs inside, so that entering the namespaces is not part of any figure. The commands take turns.
_TIMER = """
import json, os, subprocess, sys, time
commands, repeat = json.loads(sys.argv[1]), int(sys.argv[2])
results = {name: [] for name in commands}
for _ in range(repeat):
    for name, command in commands.items():
        began = time.perf_counter()
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        assert status == 0, (command, status)
        results[name].append((time.perf_counter() - began, usage.ru_maxrss * 1024))
print(json.dumps(results))
"""


def timings(site, commands, repeat, **where):
    """For each command, a list of its seconds and peak memory."""
    commands = {name: list(map(str, command)) for name, command in commands.items()}
    done = site.run([sys.executable, "-S", "-c", _TIMER, json.dumps(commands), str(repeat)], timeout=None, **where)
    return json.loads(done.stdout)


def medians(site, commands, repeat, **where):
    return {
        name: statistics.median(t for t, _ in runs) for name, runs in timings(site, commands, repeat, **where).items()
    }


def submit_held(site, count, clients=4):
    """Returns the jobs submitted in a second."""
    loop = f"for i in $(seq {count // clients}); do qsub -h -l scr=1G,h_rt=60 -b y true || exit 1; done > /dev/null"
    began = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(lambda _: site.run(["sh", "-c", loop], user=site.alice, timeout=None), range(clients)))
    return count / (time.perf_counter() - began)


def processes_of(word):
    inside = (process for process in psutil.Process().children(recursive=True) if process.status() != "zombie")
    return [p for p in inside if p.name().startswith("python") and word in " ".join(p.cmdline())]


def write_accounting(path, count, days, seed=1, sizes=1):
    """Of 200 users on 500 hosts, with three run times and so many sizes, ending now. One in ten is an abort.

    Returns the last job's number."""
    generator, now = random.Random(seed), time.time()
    with Path(path).open("w") as file:
        for job in range(100_000, 100_000 + count):
            end = int(now - days * 86400 * (1 - (job - 99_999) / count))
            limit, fate = generator.choice((3600, 14400, 86400)), generator.random()
            ran, memory = generator.randrange(1, limit), generator.randrange(1 << 20, 1 << 32)
            failed, status = (
                (0, 0) if fate > 0.1 else (0, 1) if fate > 0.04 else (100, 137) if fate > 0.03 else (37, 137)
            )
            ran, memory = (limit + 1, memory) if 0.01 < fate <= 0.03 else (ran, memory + (fate <= 0.01) * (1 << 32))
            user = f"user{generator.randrange(200)}"
            file.write(
                f"all.q:node{generator.randrange(500)}:users:{user}:run{job % 97}.sh:{job}:sge:0:"
                f"{end - ran - 9}:{end - ran}:{end}:"
                f"{failed}:{status}:{ran}:{ran * 0.9:.6f}:1.204281:{memory // 2048}.000000:0:0:0:0:22131:0:0:"
                f"0.000000:16:0:0:0:141:13:NONE:defaultdepartment:NONE:1:0:{ran * 0.9:.6f}:12.500000:0.004900:"
                f"-l h_rt={limit},h_vmem={4 + job % sizes}G:0.000000:NONE:{memory}.000000:0:0\n"
            )
    owner = Path(path).parent.stat()
    os.chown(path, owner.st_uid, owner.st_gid)  # qmaster appends to it.
    return job


def show(what, figure, unit=""):
    print(f"{what:<72} {figure:>9.3f} {unit}", flush=True)


def judge(what, figure, at_most):
    show(what, figure, f"(target: at most {at_most}){'' if figure <= at_most else '  MISSED'}")
    _missed.extend([what] * (figure > at_most))


def conclude():
    sys.exit(f"missed: {'; '.join(_missed)}" if _missed else 0)
