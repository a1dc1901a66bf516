"""The watcher with 250 running jobs: its CPU, its memory, and how soon it has the file."""

import json
import os
import shutil
import statistics
import time

import psutil
from measure import conclude, judge, show
from support import Site, wait_until

from sgetools.sandbox.tour import start_watcher

JOBS, KEPT, SECONDS = 250, 10_000, 60


def cpu_seconds(process):
    times = process.cpu_times()
    return times.user + times.system + times.children_user + times.children_system


with Site(slots=JOBS + 10) as site:
    site.install()
    site.configure_queue(epilog="NONE")  # The watcher alone must be quick enough.
    started = start_watcher(site, "node1")
    watcher = psutil.Process(started.pid)
    site.submit("sleep 3600; true", f"-t 1-{JOBS} -l h_vmem=1G")
    snapshot = site.home / "records/hosts/node1.json"

    def sampled():
        return (
            sum(job["process_count"] == 2 for job in json.loads(snapshot.read_text())["jobs"])
            if snapshot.exists()
            else 0
        )

    wait_until(lambda: sampled() == JOBS, "the watcher to have seen every job", 300)
    before = cpu_seconds(watcher)
    time.sleep(SECONDS)
    judge(f"percent of a core with {JOBS} jobs of two processes", 100 * (cpu_seconds(watcher) - before) / SECONDS, 1)
    delays = []
    for _ in range(20):
        job = site.submit("sleep 0.3; date +%s.%N; kill -9 $$")
        while not site.records(job):
            time.sleep(0.005)
        delays.append(time.time() - float(site.output(job)))
    show("median seconds from a job's end to its file in the store", statistics.median(delays))
    judge("the longest of 20", max(delays), 1)
    judge("resident memory in MB", watcher.memory_info().rss / 1e6, 50)

    site.configure(execd_params="KEEP_ACTIVE=true")
    kept = site.spool(site.finish(site.submit("exit 1")))
    started.stop()
    for job in range(100_000, 100_000 + KEPT):
        os.utime(shutil.copytree(kept, site.spool(job)), (time.time() - 86400,) * 2)
    watcher = psutil.Process(start_watcher(site, "node1").pid)
    time.sleep(15)
    before = cpu_seconds(watcher)
    time.sleep(SECONDS)
    judge(f"percent of a core with {KEPT} kept directories too", 100 * (cpu_seconds(watcher) - before) / SECONDS, 2)
    judge("old jobs posted again", len(list(site.home.glob("records/jobs/1??"))), 0)
conclude()
