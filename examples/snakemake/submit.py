#!/usr/bin/env python3
"""Submits one Snakemake job. On a retry it asks for what `sgetools why` suggests, or else for twice the memory.

A rule's `threads`, `mem_mb` (for all threads together) and `runtime` (in minutes) become its requests. A resource
named `qsub` adds options of your own.
"""

import hashlib
import json
import math
import re
import shlex
import subprocess
import sys
from pathlib import Path

PARALLEL_ENVIRONMENT = "smp"
LOGS, MEMORY = Path("logs/grid-engine"), Path(".snakemake/sgetools")
# Snakemake's own report can bury a program's last words, and a rule's `log:` hides them.
MAY_BE_MEMORY = ("exit_status", "signal", "out_of_memory")


def first_requests(resources: dict, threads: int) -> dict[str, int]:
    per_unit = {"h_vmem": ("mem_mb", 2**20 / threads), "h_rt": ("runtime", 60)}
    return {
        name: math.ceil(resources[key] * unit)
        for name, (key, unit) in per_unit.items()
        if isinstance(resources.get(key), (int, float))
    }


def after_a_failure(last_job: str, last_requests: dict[str, int]) -> dict[str, int]:
    said = subprocess.run(["sgetools", "why", last_job, "--json"], capture_output=True, text=True).stdout
    last = json.loads(said or "[{}]")[-1]
    if last.get("reason", "completed") == "completed":
        return {}
    if last["reason"] in MAY_BE_MEMORY and "h_vmem" in last_requests and "cause" not in last:
        return last_requests | {"h_vmem": 2 * last_requests["h_vmem"]}
    return last_requests | last.get("suggestion", {})


def main(script: str) -> None:
    job = json.loads(re.search(r"(?m)^# properties = (.*)", Path(script).read_text())[1])
    name, resources, threads = job.get("rule") or job["groupid"], job.get("resources", {}), job.get("threads", 1)
    requests = first_requests(resources, threads)
    # A retry has the same outputs. If the rule's resources were edited, they count and the past does not.
    memory = MEMORY / hashlib.sha256(repr((name, sorted(job["output"]), requests)).encode()).hexdigest()
    if memory.exists():
        requests |= after_a_failure(*json.loads(memory.read_text()))
    for directory in (LOGS, MEMORY):
        directory.mkdir(parents=True, exist_ok=True)
    options = ["-terse", "-cwd", "-V", "-S", "/bin/sh", "-j", "y", "-o", str(LOGS), "-N", f"smk.{name}"]
    options += ["-pe", PARALLEL_ENVIRONMENT, str(threads)] * (threads > 1)
    options += [word for key, amount in requests.items() for word in ("-l", f"{key}={amount}")]
    options += shlex.split(str(resources.get("qsub", "")))
    job_id = subprocess.run(["qsub", *options, script], stdout=subprocess.PIPE, text=True, check=True).stdout.split()[
        -1
    ]
    memory.write_text(json.dumps([job_id, requests]))
    print(job_id)


if __name__ == "__main__":
    main(sys.argv[-1])
