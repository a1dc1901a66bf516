"""A bad week in minutes: tasks with known fates, while everything around them is broken and mended.

Usage: scripts/bench soak [TASKS [SEED]]. The tests run a short one.
"""

import contextlib
import os
import random
import signal
import sys
import time
from collections import Counter

from measure import conclude, judge, show
from support import IS_ROOT, Site, python, wait_until

from sgetools.sandbox import SandboxError
from sgetools.sandbox.tour import start_watcher

# What the task does, what it asks for, what must be said of it, and how common it is.
FATES = (
    ("true", "", "completed", 6),
    ("touch $SGE_SCRATCH_DIR/x", "-pe smp 2", "completed", 2),
    ('[ -n "$CUDA_VISIBLE_DEVICES" ]', "-l gpu=1", "completed", 1),
    ("exit 137", "-l h_vmem=1G", "exit_status", 1),
    ("kill -SEGV $$", "", "signal", 1),
    ("sleep 600", "-l h_rt=2", "limit_exceeded h_rt", 1),
    ("head -c 2M /dev/zero > $SGE_SCRATCH_DIR/x", "-l h_fsize=1M", "limit_exceeded h_fsize", 1),
    (python("bytearray(1 << 30)"), "-l h_vmem=200M", "limit_exceeded h_vmem", 1),
    ("touch {directory}/doomed/$JOB_ID.$SGE_TASK_ID; sleep 600", "", "deleted", 1),
)
LEDGER = (
    'echo "$JOB_ID $SGE_TASK_ID $SGE_GRANTED_scratch $SGE_GRANTED_lic ${{SGE_GRANTED_gpu:-0}}" >> {directory}/ledger'
)
SETTINGS = """[watcher]\ninterval = 1\n[hooks]\nmax_requeues = 100
[devices.gpu]\nids = [0, 1, 2, 3]\nvariables = "CUDA_VISIBLE_DEVICES"\n[scratch]\nroot = "{directory}/scratch"
[[rule]]\nname = "licences"\ndefault = {{ lic = {licences} }}\n"""
MISHAPS = ("watcher", "execd", "qmaster", "logs", "policy", "broken_policy", "full_store", "lost_store", "hung_store")
MISHAPS += ("reinstall",)


class Soak:
    def __init__(self, site, seed):
        self.site, self.random, self.fates, self.errors = site, random.Random(seed), {}, 0
        for name in ("scratch", "doomed"):
            (site.directory / name).mkdir()
            (site.directory / name).chmod(0o1777)
        site.write("ledger", "", 0o666)
        site.install()
        self.watchers = {host: start_watcher(site, host) for host in site.hosts}
        with self.policy():
            pass

    def run(self, tasks):
        """Every kind of mishap comes up, and tasks are submitted and run during each."""
        size = 6 if tasks < 1000 else 25
        kinds = [fate for fate in FATES for _ in range(fate[3])]
        batches = [kinds[at % len(kinds)] for at in range(tasks // size)]
        self.random.shuffle(batches)
        for at in range(0, len(batches), 2):
            if at % (2 * len(MISHAPS)) == 0:
                mishaps = self.random.sample(MISHAPS, len(MISHAPS))
            for fate in batches[at : at + 2]:
                self.submit(fate, size)
            with getattr(self, mishaps.pop())():
                self.carry_on(3)
        wait_until(lambda: self.carry_on(0.5) or not self.site.run(["qstat", "-u", "*"]).stdout, "all tasks", 900)
        return self.count(size)

    def submit(self, fate, size):
        script, options, label, _ = fate
        site, user = self.site, self.random.choice([*self.site.users, self.site.superuser])
        script = LEDGER.format(directory=site.directory) + "\n" + script.replace("{directory}", str(site.directory))
        self.fates[site.submit(script, f"-t 1-{size} -l scr={self.random.randrange(1, 99)}M {options}", user=user)] = (
            label
        )

    def carry_on(self, seconds):
        time.sleep(seconds)
        for path in (self.site.directory / "doomed").iterdir():
            if self.site.run(["qdel", path.name], check=False).returncode == 0:
                path.unlink()
        if broken := self.site.queues_in_error():
            self.errors += len(broken)
            self.site.run(["qmod", "-cq", "*"], check=False)

    @contextlib.contextmanager
    def watcher(self):
        host = self.random.choice(self.site.hosts)
        self.watchers[host].send_signal(signal.SIGKILL)
        yield
        self.watchers[host] = start_watcher(self.site, host)

    @contextlib.contextmanager
    def execd(self):
        self.site.stop_execd(host := self.random.choice(self.site.hosts))
        yield
        self.site.start_execd(host)

    @contextlib.contextmanager
    def qmaster(self):
        self.site.stop_qmaster()
        self.site.start_qmaster()
        yield

    @contextlib.contextmanager
    def logs(self):
        yield
        for path in (self.site.execd_spool(host) / "messages" for host in self.site.hosts):
            if path.exists():
                path.rename(f"{path}.0")
        for path in [*self.site.journals("accounting"), *self.site.journals("reporting")]:
            path.rename(f"{path}.{time.time_ns()}")

    @contextlib.contextmanager
    def policy(self):
        text = SETTINGS.format(directory=self.site.directory, licences=self.random.randrange(1, 5))
        self.site.write(self.site.home / "sgetools.toml", text)
        yield

    def broken_policy(self):
        return self.site.settings(self.random.choice(["[[rule]\n", '[devices.gpu]\nidz = 1\n[[rule]]\nname = "x"']))

    def full_store(self):
        return self.site.full(self.site.home / "records") if IS_ROOT else self.lost_store()

    def hung_store(self):
        return self.site.hung(self.site.home / "records") if self.site.can_hang else self.lost_store()

    @contextlib.contextmanager
    def lost_store(self):
        away = (self.site.home / "records").rename(self.site.home / "away")
        yield
        away.rename(self.site.home / "records")

    @contextlib.contextmanager
    def reinstall(self):
        self.site.install()
        yield

    def leftovers(self, pattern):
        return [path for host in self.site.hosts for path in self.site.execd_spool(host).glob(f"sgetools/{pattern}/*")]

    def count(self, size):
        site = self.site
        with contextlib.suppress(SandboxError):  # What is still there then is counted.
            wait_until(lambda: not any(map(self.leftovers, ("devices", "scratch", "outbox"))), "the watchers", 45)
        time.sleep(2)  # For accounting's last flush.
        ledger = [line.split() for line in (site.directory / "ledger").read_text().splitlines()]
        starts = (line.split(":") for line in (site.common / "schedule").open() if ":STARTING:" in line)
        debits = {(fields[0], fields[1], fields[7]): float(fields[8]) for fields in starts}
        counts = dict.fromkeys(("wrong reasons", "aborts without a reason"), 0)
        for job, label in self.fates.items():
            last = {answer["task_id"]: answer for answer in site.why(job)}
            for answer in (last.get(task, {"reason": "missing"}) for task in range(1, size + 1)):
                is_wrong = f"{answer['reason']} {answer.get('limit', '')}".strip() != label
                counts["wrong reasons"] += is_wrong
                counts["aborts without a reason"] += label != "completed" and "path" not in answer
                if is_wrong or (label != "completed" and "path" not in answer):
                    print(f"expected {label}: {answer}", file=sys.stderr)
        return counts | {
            "queues in error": self.errors,
            "finished tasks rerun": sum(
                count - 1 for count in Counter((job, task) for job, task, *_ in ledger).values()
            ),
            "tasks that never ran": len(self.fates) * size - len({(job, task) for job, task, *_ in ledger}),
            "values that differ from the debit": sum(
                list(map(float, values)) != [debits.get((job, task, name), 0) for name in ("scratch", "lic", "gpu")]
                for job, task, *values in ledger
            ),
            "leaked devices": len(self.leftovers("devices")),
            "leaked scratch directories": len(os.listdir(site.directory / "scratch")),
        }


def soak(tasks, seed):
    with Site(hosts=2, slots=16) as site:
        return Soak(site, seed).run(tasks)


if __name__ == "__main__":
    tasks, seed, *_ = [*map(int, sys.argv[1:]), *(3000, 1)[len(sys.argv) - 1 :]]
    began = time.monotonic()
    for name, count in soak(tasks, seed).items():
        judge(name, count, 0)
    show(f"seconds for {tasks} tasks", time.monotonic() - began)
    conclude()
