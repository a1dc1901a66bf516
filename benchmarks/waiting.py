"""The summary of 10,000 waiting jobs beside qstat, and the JSV that refuses the impossible."""

import random
import shlex
import time

from measure import conclude, judge, medians, show
from support import SGETOOLS, wait_until
from unlike_queues import random_options, unlike_site

JOBS, KINDS = 10_000, 100

with unlike_site() as site:
    site.configure_scheduler(schedule_interval="0:0:15", flush_submit_sec=0)
    site.run(["qmod", "-d", "*"])
    generator = random.Random(1)
    # A tenth ask for what the tests draw at random, most of which can never run. The rest are as in a pipeline.
    kinds = [random_options(site, generator) for _ in range(KINDS // 2)]
    plain = [f"-l h_rt={minutes * 60},h_vmem={size}G" for minutes in range(6, 61, 6) for size in range(1, 6)]
    drawn = (generator.choice(kinds if n % 10 == 0 else plain) for n in range(JOBS))
    lines = [shlex.join(["qsub", *options.split(), "-b", "y", "true"]) for options in drawn]
    site.run(["sh"], input="\n".join(lines), user=site.alice, timeout=None)
    time.sleep(20)  # The scheduler gives them their priorities.
    site.configure_scheduler(schedule_interval="1:0:0")
    summary = site.json("jobs", "--all", "--state", "pending", "--summary")
    assert sum(summary["by_reason"].values()) == JOBS
    show("of the jobs, can never start", summary["by_reason"]["never"])
    commands = {
        "qstat -r -xml": ["qstat", "-r", "-xml", "-u", "*"],
        "the summary": [*SGETOOLS, "jobs", "--all", "--state", "pending", "--summary"],
        "why for one of them": [*SGETOOLS, "why", JOBS // 2],
    }
    took = medians(site, commands, 11)
    for name, seconds in took.items():
        show(name, seconds, "s")
    judge("the summary / qstat -r -xml", took["the summary"] / took["qstat -r -xml"], 2)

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
