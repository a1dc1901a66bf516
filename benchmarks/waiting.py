"""The summary of 10,000 waiting jobs beside qstat, and the JSV that refuses the impossible."""

import random
import shlex
import time

from measure import conclude, judge, medians, show
from support import SGETOOLS, Site, wait_until
from unlike_queues import random_options, unlike_site

JOBS = 10_000
PIPELINE = [f"-l h_rt={minutes * 60},h_vmem={size}G" for minutes in range(6, 61, 6) for size in range(1, 6)]


def summarise(site, what, odd_ones):
    """A tenth of the jobs are drawn from `odd_ones`, and the rest from a pipeline's 50 kinds."""
    site.configure_scheduler(schedule_interval="0:0:15", flush_submit_sec=0, schedd_job_info="false")
    for _ in range(JOBS // 100):
        drawn = (generator.choice(odd_ones if n % 10 == 0 else PIPELINE) for n in range(100))
        lines = [shlex.join(["qsub", *options.split(), "-b", "y", "true"]) for options in drawn]
        site.run(["sh"], input="\n".join(lines), user=site.alice)
    time.sleep(20)  # The scheduler gives them their priorities.
    site.configure_scheduler(schedule_interval="1:0:0")
    summary = site.json("jobs", "--all", "--state", "pending", "--summary")
    assert sum(summary["by_reason"].values()) == JOBS
    print(f"{what}: {summary['by_reason']}, with {len(summary['never'])} causes for never")
    commands = {
        "qstat -r -xml": ["qstat", "-r", "-xml", "-u", "*"],
        "the summary": [*SGETOOLS, "jobs", "--all", "--state", "pending", "--summary"],
        "why for one of them": [*SGETOOLS, "why", JOBS // 2],
    }
    took = medians(site, commands, 21)
    for name, seconds in took.items():
        show(f"  {name}", seconds, "s")
    judge(f"  the summary / qstat -r -xml, {what}", took["the summary"] / took["qstat -r -xml"], 2)


generator = random.Random(1)
with Site(hosts=2, slots=8) as site:
    site.await_state(site.submit("sleep 9999", "-pe mpi 16"), "r")
    summarise(site, "a full cell", ["-l gpu=1", "-l gpu=9", "-pe smp 4", "-pe smp 64", "-pe mpi 12 -l scr=1G"])
with unlike_site() as site:
    site.run(["qmod", "-d", "*"])
    summarise(
        site, "seven unlike queues, with projects and quotas", [random_options(site, generator) for _ in range(50)]
    )

with unlike_site() as plain_site, unlike_site() as checking_site:
    sites = {"off": plain_site, "on": checking_site}
    for site in sites.values():
        site.install()
        site.configure_scheduler(schedule_interval="1:0:0", flush_submit_sec=0)
    checking_site.write(checking_site.home / "sgetools.toml", "[jsv]\nrefuse_impossible = true\n")
    impossible = ["qsub", "-h", "-l", "gpu=9", "-b", "y", "true"]
    wait_until(lambda: all(checking_site.run(impossible, check=False).returncode for _ in range(8)), "the JSVs")
    # Each request is new, so that no remembered answer serves.
    fits = {"qsub": ["sh", "-c", "exec qsub -h -l h_rt=1,scr=$$K -pe mpi 4 -b y true"]}
    never = {"qsub": ["sh", "-c", "! qsub -h -l h_rt=1,scr=$$G -pe mpi 4 -b y true 2>&1"]}
    turns = [{name: medians(site, fits, 40, user=site.alice)["qsub"] for name, site in sites.items()} for _ in range(5)]
    off, on = (sorted(turn[name] for turn in turns)[2] for name in sites)
    show("qsub with refuse_impossible", 1000 * on, "ms")
    judge("  to without", on / off, 1.25)
    show("a refusal, with its advice", 1000 * medians(checking_site, never, 40, user=site.alice)["qsub"], "ms")
conclude()
