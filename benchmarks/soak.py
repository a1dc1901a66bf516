"""A bad week in minutes: tasks with known fates, while everything around them is broken and mended.

Usage: scripts/bench soak [TASKS [SEED [PROFILE]]]. The tests run a short one.
"""

import contextlib
import os
import random
import re
import sys
import time
from collections import Counter
from typing import NamedTuple

from bad_week import CARDS, MISHAPS, BadWeek
from measure import conclude, judge, show
from support import Site, python, wait_until

from sgetools.sandbox import SandboxError


class Fate(NamedTuple):
    script: str
    options: str
    reason: str
    """What must be said of it."""
    weight: int = 1


EVERY_HOST = (
    'for host in $(sed "1d; s/ .*//" $PE_HOSTFILE); do qrsh -inherit $host {directory}/use; done; {directory}/use'
)
FATES = (
    Fate("true", "", "completed", 20),
    Fate("touch $SGE_SCRATCH_DIR/x", "-pe smp 2", "completed", 2),
    Fate("{directory}/use", "-l card=1", "completed", 2),
    Fate("{directory}/use; kill -SEGV $$", "-l card=2 -m a", "signal"),
    Fate(EVERY_HOST, "-pe mpi 2 -l card=1", "completed"),
    Fate("exit 137", "-l h_vmem=1G", "exit_status"),
    Fate("sleep 600", "-l h_rt=2", "limit_exceeded h_rt"),
    Fate("head -c 2M /dev/zero > $SGE_SCRATCH_DIR/x", "-l h_fsize=1M", "limit_exceeded h_fsize"),
    Fate(python("bytearray(1 << 30)"), "-l h_vmem=200M", "limit_exceeded h_vmem"),
    Fate("touch {directory}/doomed/$JOB_ID.$SGE_TASK_ID; sleep 600", "", "deleted"),
)
LEDGER = """slots=; while read host more _; do  # A host has a line for each queue.
    [ $host = ${first:=$host} ] && slots=$((slots + more))
done <"${PE_HOSTFILE:-/dev/null}"
echo "$JOB_ID $SGE_TASK_ID ${slots:-1} $SGE_GRANTED_scratch $SGE_GRANTED_lic ${SGE_GRANTED_card:-0}" \\
    >>{directory}/ledger
"""
# The kernel holds each lock for as long as the process lives, so a refusal means a shared device.
USE = """#!/bin/bash
fault() { echo "$JOB_ID.$SGE_TASK_ID $(hostname) $1" >>{directory}/device-faults; }
n=3; for id in $(echo "$CUDA_VISIBLE_DEVICES" | tr , ' '); do
    n=$((n + 1)); command eval "exec $n<>{directory}/cards/$id" && flock -n $n || fault "shares or cannot open $id"
done
[ $((n - 3)) = "$SGE_GRANTED_card" ] || fault "got [$CUDA_VISIBLE_DEVICES] $SGETOOLS_SHORTAGE"
sleep 0.5
"""


class Submitted(NamedTuple):
    fate: Fate
    user: str
    size: int
    requests: list
    """Of scratch, lic and card, as qmaster holds them."""


class Soak:
    def __init__(self, site, seed):
        self.site, self.random, self.jobs, self.errors = site, random.Random(seed), {}, 0
        (site.directory / "doomed").mkdir()
        (site.directory / "doomed").chmod(0o1777)
        site.write("ledger", "", 0o666), site.write("device-faults", "", 0o666)
        site.write("use", self.filled(USE), 0o755)
        self.mishaps = BadWeek(site, self.random).mishaps()

    def filled(self, script):
        return script.replace("{directory}", str(self.site.directory))

    def run(self, tasks):
        """Every fate and every mishap comes up, and tasks are submitted and run during each."""
        size, left, began = min(100, max(1, tasks // (2 * len(MISHAPS)))), tasks, time.monotonic()
        fates = [*self.random.choices(FATES, [fate.weight for fate in FATES], k=tasks), *FATES]
        while left:
            for fate in fates.pop(), fates.pop():
                # Between the hosts, the engine itself takes a load report for each.
                left -= self.submit(fate, min(left, size, 20 if fate.script == EVERY_HOST else size))
            with next(self.mishaps):
                self.carry_on(max(3, size // 10))
            wait_until(lambda: self.carry_on(0.5) or self.unfinished() < 100 + 2 * size, "the queue to shrink", 900)
            if size > 10:
                print(f"{time.monotonic() - began:.0f} s: {left} tasks to submit", file=sys.stderr, flush=True)
        with contextlib.suppress(SandboxError):  # What is still there then is counted.
            wait_until(lambda: self.carry_on(0.5) or not self.unfinished(), "all tasks", 900)
        return self.count()

    def submit(self, fate, size):
        if size:
            site, scratch = self.site, self.random.randrange(1, 99)
            user, options = self.random.choice(site.users), f"-h -t 1-{size} -l scr={scratch}M {fate.options}"
            job = site.submit(self.filled(LEDGER + fate.script), options, user=user)
            # Open Cluster Scheduler shows a new job at once only to its owner.
            held = site.run(["qstat", "-j", str(job)], env={"SGE_SINGLE_LINE": "1"}, user=user).stdout
            hard = dict(re.findall(r"(\w+)=(\d+)", re.search(r"(?m)^hard.resource_list:.*", held)[0]))
            self.jobs[job] = Submitted(fate, user, size, [scratch << 20, int(hard["lic"]), int(hard.get("card", 0))])
            site.run(["qrls", str(job)], user=user)
        return size

    def unfinished(self):
        return len(self.site.run(["qstat", "-u", "*", "-g", "d"]).stdout.splitlines()[2:])

    def carry_on(self, seconds):
        time.sleep(seconds)
        for path in (self.site.directory / "doomed").iterdir():
            if self.site.run(["qdel", path.name], check=False).returncode == 0:
                path.unlink()
        if broken := self.site.queues_in_error():
            self.errors += len(broken)
            self.tell_of("qstat", "-f", "-explain", "E", "-s", "p")
            spools = self.site.qmaster_spool, *map(self.site.execd_spool, self.site.hosts)
            self.tell_of("tail", "-n", "40", *(spool / "messages" for spool in spools))
            self.site.run(["qmod", "-cq", "*"], check=False)

    def tell_of(self, *command):
        print(self.site.run(command, check=False).stdout, end="", file=sys.stderr, flush=True)

    def leftovers(self, pattern):
        return [path for host in self.site.hosts for path in self.site.execd_spool(host).glob(f"sgetools/{pattern}/*")]

    def count(self):
        site = self.site
        with contextlib.suppress(SandboxError):
            wait_until(lambda: not any(map(self.leftovers, ("dev*", "scratch*", "*outbox"))), "the watchers", 90)
        leaked = len(os.listdir(site.directory / "scratch"))
        self.tell_of("qstat", "-u", "*")
        ledger = [list(map(int, line.split())) for line in (site.directory / "ledger").read_text().splitlines()]
        runs, short_hosts = Counter((job, task) for job, task, *_ in ledger), self.short_hosts()
        device_faults = (site.directory / "device-faults").read_text().splitlines()
        wrong = [line for line in ledger if line[3:] != [line[2] * amount for amount in self.jobs[line[0]].requests]]
        print(*device_faults, *(f"{line}: {self.jobs[line[0]]}" for line in wrong[:50]), sep="\n", file=sys.stderr)
        return self.count_reasons() | {
            "queues in error": self.errors,
            "tasks run twice": sum(runs.values()) - len(runs),
            "tasks that never ran": self.never_ran(runs),
            "values that differ from the request": len(wrong),
            "devices shared or withheld": len(device_faults),
            "hosts that have lost devices": short_hosts,
            "leaked scratch directories": leaked,
        }

    def never_ran(self, runs):
        """Name the tasks that left no line in the ledger, and return how many they are."""
        tasks = ((job, task) for job, each in self.jobs.items() for task in range(1, each.size + 1))
        missing = {task: self.jobs[task[0]].fate for task in tasks if task not in runs}
        for (job, task), fate in missing.items():
            print(f"{job}.{task} is not in the ledger: {fate}", file=sys.stderr)
        return len(missing)

    def short_hosts(self):
        """Return how many hosts cannot run a job that takes all their devices. This also waits for accounting."""
        site, script = self.site, self.filled("{directory}/use")
        jobs = [site.submit(script, f"-l card={CARDS} -q all.q@{site.engine_name(host)}") for host in site.hosts]
        with contextlib.suppress(SandboxError):
            wait_until(lambda: time.sleep(1) or all(map(site.accounted, jobs)), "a job on each host", 200)
        short = [job for job in jobs if [fields[11:13] for fields in site.accounted(job)] != [["0", "0"]]]
        for job in short:
            print(site.accounted(job), site.said("why", job), site.said("health"), file=sys.stderr)
        return len(short)

    def count_reasons(self):
        site = self.site
        counts = dict.fromkeys(("wrong reasons", "aborts without a file", "jobs that cannot be rerun"), 0)
        for job, (fate, user, size, _) in self.jobs.items():
            last = {answer["task_id"]: answer for answer in site.json("why", job, user=user)}
            for answer in (last.get(task, {"reason": "missing", "task_id": task}) for task in range(1, size + 1)):
                is_wrong = f"{answer['reason']} {answer.get('limit', '')}".strip() != fate.reason
                lacks_a_file = fate.reason != "completed" and "path" not in answer
                counts["wrong reasons"] += is_wrong
                counts["aborts without a file"] += lacks_a_file
                if is_wrong or lacks_a_file:
                    print(f"job {job}: expected {fate.reason}: {answer}", file=sys.stderr)
            if fate.reason != "completed":
                status, said = site.said("rerun", job, "--dry-run", user=user)
                counts["jobs that cannot be rerun"] += bool(status or "qsub" not in said)
        return counts


def soak(tasks, seed, profile="quick"):
    with Site(hosts=2, slots=16, profile=profile) as site:
        return Soak(site, seed).run(tasks)


if __name__ == "__main__":
    tasks, seed, profile = *sys.argv[1:], *("20000", "1", "stock")[len(sys.argv) - 1 :]
    began = time.monotonic()
    for name, count in soak(int(tasks), int(seed), profile).items():
        judge(name, count, 0)
    show(f"seconds for {tasks} tasks", time.monotonic() - began)
    conclude()
