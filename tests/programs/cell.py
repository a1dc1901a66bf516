"""A cell that runs the corpus."""

import contextlib
import functools
import os
import shutil
import subprocess
from pathlib import Path

from programs.corpus import BUILDS
from support import Site

from sgetools.sandbox.processes import wait_until
from sgetools.sandbox.tour import set_up

PATH = "/usr/bin:/bin"


@functools.cache
def is_here(need):
    if need == "numpy":
        return subprocess.run(["/usr/bin/python3", "-c", "import numpy"], capture_output=True).returncode == 0
    if need == "kmsg":
        return os.access("/dev/kmsg", os.R_OK)
    program = shutil.which(BUILDS.get(need, need).split()[0], path=PATH)
    if program and program.endswith("/mpicc"):  # Debian packs it apart from its header.
        return not subprocess.run([program, "-E", "-"], input=b"#include <mpi.h>", capture_output=True).returncode
    return bool(program)


def missing_for(job):
    return [need for need in ("python3", *job.needs.split()) if not is_here(need)]


@contextlib.contextmanager
def corpus_cell():
    with Site(hosts=2, slots=6) as site:
        site.add_queue("csh.q", seq_no=9, shell="/usr/bin/tcsh", shell_start_mode="posix_compliant")
        site.add_pe("spread", allocation_rule=1)
        site.bin, site.full_disk = site.directory / "programs", site.directory / "full"
        shutil.copytree(Path(__file__).parent, site.bin)
        for command in (command for name, command in BUILDS.items() if is_here(name)):
            subprocess.run(command.split(), cwd=site.bin, env={"PATH": PATH}, check=True)
        site.full_disk.mkdir()
        for host in site.hosts:
            site.run(["mount", "-t", "tmpfs", "-o", "size=4k,mode=777", "full", site.full_disk], host=host)
        set_up(site)
        yield site


def answer_for(site, job):
    """The last answer of `why`, once the job is accounted and has left the queue or is in error."""

    def is_over():
        # A parallel task's entry may come seconds before the job's own.
        return site.accounted(job) and site.state(job) in ("", "Eqw") and site.why(job)[-1]["reason"] != "unknown"

    wait_until(is_over, f"job {job} to end", 300)
    return site.why(job)[-1]


def submit(site, job, *more):
    """Submit a job of the corpus. Later options win."""
    script = site.write(f"scripts/{next(site._scripts)}", job.text)
    queue = [] if "-q " in job.options else ["-q", "all.q"]
    variables = f"BIN={site.bin},FULL={site.full_disk},PATH={PATH}"
    return site.qsub("-N", "job", "-v", variables, *queue, *job.options.split(), *more, script)
