"""A sandbox with the things that the tests keep doing in it."""

import collections
import contextlib
import functools
import itertools
import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from sgetools.gridengine.cell import Cell
from sgetools.sandbox import Sandbox
from sgetools.sandbox.packages import unpacked_packages
from sgetools.sandbox.processes import wait_until
from sgetools.sandbox.tour import SGETOOLS, serve_page

PYTHON = sys.executable
CHECKOUT = Path(__file__).parent.parent
CAPTURES = CHECKOUT / "tests" / "captures"
ENGINES = ("soge-8.1.9", "ocs-9.1.4")
IS_ROOT = os.geteuid() == 0
needs_root = pytest.mark.skipif(not IS_ROOT, reason="needs several users, or execd's measuring, and so root")
_ACCOUNTING_KEYS = (
    "qname", "hostname", "group", "owner", "job_name", "job_number", "account", "priority", "submission_time",
    "start_time", "end_time", "failed", "exit_status",
)  # fmt: skip
# A FUSE file system whose server never says a word.
_HANG = """import ctypes, os, sys, time
options = b"fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other" % os.open("/dev/fuse", os.O_RDWR)
print(ctypes.CDLL(None).mount(b"hung", os.fsencode(sys.argv[1]), b"fuse", 0, options), flush=True)
time.sleep(3600)"""


def python(code):
    """A line of a job script."""
    return f"{PYTHON} -I -S -c '{code}'"


def key_values(text):
    return dict(line.partition("=")[::2] for line in text.splitlines())


class Site(Sandbox):
    _scripts = itertools.count()

    @property
    def home(self):
        return self.root / "default" / "sgetools"

    @property
    def alice(self):
        return self.users[0]

    def sgetools(self, *arguments, **options):
        return self.run([*SGETOOLS, *map(str, arguments)], **options)

    def json(self, *arguments, user=None):
        return json.loads(self.sgetools(*arguments, "--json", user=user or self.alice).stdout)

    def why(self, job):
        return self.json("why", job)

    def said(self, *arguments, user=None):
        """A command's exit status, and all that it printed as one line."""
        done = self.sgetools(*arguments, user=user or self.alice, check=False)
        return done.returncode, " ".join((done.stdout + done.stderr).split())

    def ended(self, job):
        self.sgetools("wait", job, user=self.alice, check=False)
        return job

    def own_file(self, name, text):
        """Write a file in Alice's home, as her."""
        self.run(["sh", "-c", 'mkdir -p "$(dirname "$0")"; cat >"$0"', name], user=self.alice, input=text)
        return self.home_of(self.alice) / name

    def install(self, *options):
        return self.sgetools("install", "--yes", *options)

    def add_pe(self, name, **values):
        """A copy of `mpi` that differs in these values."""
        lines = self.run(["qconf", "-sp", "mpi"]).stdout.splitlines()
        values = dict(line.split(None, 1) for line in lines) | {"pe_name": name} | values
        self.run(["qconf", "-Ap", self.write("pe", "".join(f"{key} {value}\n" for key, value in values.items()))])
        self.run(["qconf", "-aattr", "queue", "pe_list", name, "all.q"])

    def qconf_add(self, option, **values):
        """Add an object that qconf reads from a file."""
        self.run(["qconf", option, self.write("object", "".join(f"{key} {value}\n" for key, value in values.items()))])

    def add_project(self, name, acl="NONE"):
        self.qconf_add("-Aprj", name=name, oticket=0, fshare=0, acl=acl, xacl="NONE")

    def add_quota(self, name, *rules):
        limits = "".join(f"limit {rule}\n" for rule in rules)
        self.run(["qconf", "-Arqs", self.write("object", f"{{\nname {name}\nenabled TRUE\n{limits}}}\n")])

    def add_resource(self, line):
        """Add a line to `qconf -sc`."""
        self.run(["qconf", "-Mc", self.write("object", self.run(["qconf", "-sc"]).stdout + line + "\n")])

    def interactive(self, command, timeout=60):
        """Run a qrsh or qlogin command line with its input left open, because the end of that hangs a terminal up."""
        script = f"mkfifo input$$; {command} <>input$$"
        return self.run(["sh", "-c", script], user=self.alice, check=False, timeout=timeout)

    def findings(self, *options, **keywords):
        return json.loads(self.sgetools("doctor", "--json", *options, check=False, **keywords).stdout)

    def hurry(self):
        """Have a stock cell's scheduler run every second. It is all that the tests do not wait for."""
        self.configure_scheduler(schedule_interval="0:0:1", flush_submit_sec=1, flush_finish_sec=1)

    def use_sh(self):
        """A stock queue runs every script with csh."""
        self.write(self.common / "sge_request", "-S /bin/sh\n")

    @functools.cached_property
    def drmaa(self):
        """A command that runs one job through the engine's DRMAA library. Add qsub's options and the job's command."""
        own = next(self.root.glob("lib/*/libdrmaa.so*"), None)
        library = shutil.copy(own or next(unpacked_packages("drmaa").glob("**/libdrmaa.so.1.0")), self.directory)
        program = shutil.copy(CHECKOUT / "tests/live/drmaa_job.py", self.directory)
        return ["env", f"LD_PRELOAD={library}", PYTHON, program, library]  # Its jemalloc cannot be loaded later.

    def write(self, path, text, mode=0o644):
        """As the admin user would, and in one step."""
        path = self.directory / path
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}")
        draft.write_text(text)
        draft.chmod(mode)
        owner = self.common.stat()
        os.chown(draft, owner.st_uid, owner.st_gid)
        draft.rename(path)
        return path

    @contextlib.contextmanager
    def settings(self, text):
        before = (self.home / "sgetools.toml").read_text()
        self.write(self.home / "sgetools.toml", text)
        try:
            yield
        finally:
            self.write(self.home / "sgetools.toml", before)

    def submit(self, script, options="", *more, arguments=(), **keywords):
        path = self.write(f"scripts/{next(self._scripts)}.sh", f"#!/bin/sh\n{script}\n")
        return self.qsub("-N", "job", *options.split(), *more, path, *arguments, **keywords)

    def refusal(self, options, *arguments, **keywords):
        """What qsub says of a job that it does not take."""
        command = ["qsub", *options.split(), "-b", "y", "true", *arguments]
        done = self.run(command, **{"user": self.alice} | keywords, check=False)
        assert done.returncode and "has been submitted" not in done.stdout
        return " ".join((done.stderr + done.stdout).split())

    def answer_with(self, line, options):
        """What qsub says of a job when the cell's JSV answers with this line. Empty if the job is taken."""
        cases = f"START) echo STARTED ;; QUIT) exit ;; BEGIN) printf '{line}\\nRESULT STATE CORRECT\\n' ;;"
        script = f"#!/bin/sh\nwhile read -r line; do case $line in {cases} esac; done\n"
        self.configure(jsv_url=self.write(f"scripts/{next(self._scripts)}.jsv", script, 0o755))
        return self.run(
            ["qsub", "-h", *options.split(), "-b", "y", "true"], user=self.alice, check=False
        ).stderr.strip()

    def held(self, options="", *more, **keywords):
        """What qstat says of a job submitted on hold, with its hard requests under `hard`."""
        job = self.submit("true", f"-h {options}", *more, **keywords)
        lines = self.run(["qstat", "-j", str(job)], env={"SGE_SINGLE_LINE": "1"}).stdout.splitlines()
        self.run(["qdel", str(job)])
        facts = {
            key.strip().replace(" ", "_"): value.strip() for key, _, value in (line.partition(":") for line in lines)
        }
        lists = {
            "hard": facts.get("hard_resource_list", ""),
            "env": facts.get("env_list", ""),
        }
        return facts | {key: key_values(text.replace(",", "\n")) for key, text in lists.items()}

    def accounted(self, job):
        """The job's accounting records, each as the first 13 fields of the colon format."""
        records = [line.split(":")[:13] for line in self._lines("accounting") if line.count(":") >= 44]
        whole = (json.loads(line) for line in self._lines("accounting.jsonl") if line.endswith("}"))
        records += [[str(record.get(key, "")) for key in _ACCOUNTING_KEYS] for record in whole]
        return [fields for fields in records if fields[5] == str(job)]

    def journals(self, name):
        """The files of `accounting` or `reporting` that exist."""
        return [path for path in map(Path, Cell({"SGE_ROOT": str(self.root)}).journal_paths(name)) if path.exists()]

    def _lines(self, name):
        path = self.common / name
        return path.read_text(errors="replace").split("\n")[:-1] if path.exists() else []

    @property
    def is_ocs(self):
        return self.engine.capabilities.is_cluster_scheduler

    def finish(self, job, records=1):
        wait_until(lambda: len(self.accounted(job)) >= records, f"job {job} to be accounted", 60)
        return job

    def spool(self, job, task=1, host="node1"):
        return self.execd_spool(host) / "active_jobs" / f"{job}.{task}"

    def await_output(self, job, task=None, user=None):
        wait_until(lambda: self.output(job, task, user=user), f"job {job} to print something")
        return self.output(job, task, user=user)

    def output(self, job, task=None, stream="o", user=None):
        path = self.home_of(user or self.alice) / f"job.{stream}{job}{f'.{task}' if task else ''}"
        return path.read_text(errors="replace") if path.exists() else ""

    def errors(self, job, task=None):
        return self.output(job, task, "e")

    def environment(self, job, task=None):
        """What a job printed with `env`."""
        return key_values(self.output(job, task))

    def records(self, job):
        paths = sorted(self.home.glob(f"records/jobs/*/{job}/{job}-*"))
        return [key_values(path.read_text()) for path in paths]

    def await_records(self, job, count=1):
        wait_until(lambda: len(self.records(job)) >= count, f"a record of job {job}", 60)
        return self.records(job)

    def debits(self, job, task=1):
        """What the scheduler itself says it took for the job."""
        lines = (line.split(":") for line in (self.common / "schedule").read_text().splitlines())
        totals = collections.Counter()
        for f in (f for f in lines if f[:3] == [str(job), str(task), "STARTING"] and f[5] != "P"):
            totals[f[5], f[6], f[7]] += float(f[8])  # Master and slave requests have a line each.
        return {name: amount for (_, _, name), amount in totals.items()}

    def granted(self, job, task=None):
        variables = self.environment(job, task).items()
        return {name[12:]: float(value) for name, value in variables if name.startswith("SGE_GRANTED_")}

    def queues_in_error(self):
        return [line for line in self.run(["qselect", "-qs", "E"], check=False).stdout.split() if "@" in line]

    def state(self, job):
        rows = (line.split() for line in self.run(["qstat", "-u", "*"]).stdout.splitlines())
        return next((row[4] for row in rows if row[0] == str(job)), "")

    def serve(self, user=None):
        """Start `sgetools web`, reachable from outside, and return its address."""
        return serve_page(self, user or self.alice)[1]

    @contextlib.contextmanager
    def wrapped_clients(self, line):
        """sgetools finds these first. Each runs a line of shell and then the real command."""
        real = next(self.root.glob("bin/*"))
        for name in ("qstat", "qconf", "qhost", "qalter"):
            self.write(f"{self.root}/bin/a{real.name}/{name}", f'#!/bin/sh\n{line}\nexec {real}/{name} "$@"\n', 0o755)
        try:
            yield
        finally:
            shutil.rmtree(f"{self.root}/bin/a{real.name}")

    @contextlib.contextmanager
    def counted_clients(self):
        """Afterwards the list has the name of each command run. The JSV's own look at the complexes is left out."""
        calls, log = [], self.write("calls", "", 0o666)
        with self.wrapped_clients(f'[ "$1" = -sc ] || basename $0 >> {log}'):
            yield calls
        calls += log.read_text().split()

    @contextlib.contextmanager
    def full(self, directory):
        self.run(["mount", "-t", "tmpfs", "-o", "size=4k,nr_inodes=1,mode=777", "full", directory])
        yield
        self.run(["umount", "--lazy", directory])

    can_hang = IS_ROOT and os.access("/dev/fuse", os.W_OK)

    @contextlib.contextmanager
    def hung(self, directory):
        """Every access waits, as it does for an NFS server that is away."""
        log = self.write("hung.log", "")
        holder = self.spawn([PYTHON, "-c", _HANG, directory], log=log)
        wait_until(log.read_text, "the mount")
        assert log.read_text() == "0\n"
        yield
        holder.stop()
        self.run(["umount", "--lazy", "--no-canonicalize", directory])

    def kill_shepherd(self, job, *, and_job):
        spool = self.spool(job)
        also = "; kill -9 -$job" * and_job
        self.run(["sh", "-c", f"job=$(cat {spool}/job_pid); kill -9 $(cat {spool}/pid){also}"], check=False)

    def await_state(self, job, state):
        wait_until(lambda: self.state(job) == state, f"job {job} to be in state {state!r}")
