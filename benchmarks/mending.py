"""What keeping costs in the store, and rerun, wait and status on large input."""

import os
import time

from measure import conclude, judge, medians, show, write_accounting
from support import SGETOOLS, Site, wait_until

from sgetools.sandbox.tour import set_up

MILLION = 1_000_000
LOGIN = {f"VARIABLE_{n}": "/opt/site/modules/some-program/1.2.3/bin" for n in range(100)}


def cost(site, what, jobs, count):
    for job in jobs:
        site.ended(job)
    wait_until(lambda: not os.listdir(site.execd_spool() / "sgetools/private-outbox"), "the outbox to empty")
    files = [path.stat() for job in jobs for path in site.home.glob(f"records/submissions/*/{job}-*")]
    show(f"a million {what}: content", MILLION * sum(file.st_size for file in files) / count / 1e9, "GB")
    show("  on this disk", MILLION * sum(file.st_blocks * 512 for file in files) / count / 1e9, "GB")
    show("  inodes", len(files) / count, "million")


def timed(site, *arguments):
    began = time.perf_counter()
    site.sgetools(*arguments, user=site.alice, timeout=None)
    return time.perf_counter() - began


with Site(slots=64) as site:
    set_up(site)
    write_accounting(site.common / "accounting", MILLION, 100)
    # Each has -V with 100 variables and a script of 2 kB, and runs long enough for a full memory plot.
    script = f"# {'x' * 2000}\nsleep 45; exit $1"
    kinds = {"jobs that succeed": ("", 0), "jobs that fail": ("", 1), "tasks of arrays of 20": ("-t 1-20", 0)}
    submitted = {
        what: [site.submit(script, f"-V {more}", arguments=[str(code)], env=LOGIN) for _ in range(1 if more else 20)]
        for what, (more, code) in kinds.items()
    }
    for what, jobs in submitted.items():
        cost(site, what, jobs, 20)

    seconds = {}
    for count in (100, 1000):
        loop = f"for i in $(seq {count}); do qsub -terse -o /dev/null -j y -b y true; done"
        jobs = site.run(["sh", "-c", loop], user=site.alice, timeout=None).stdout.split()
        site.sgetools("wait", *jobs, user=site.alice, timeout=None)
        seconds[count] = medians(site, {"wait": [*SGETOOLS, "wait", *jobs]}, 5, user=site.alice)["wait"]
        show(f"wait for {count} jobs that have ended", seconds[count], "s")
    judge("  1000 to 100", seconds[1000] / seconds[100], 10)

    # Only the tasks that fail are run. The others are accounted as if they had succeeded.
    array, failing = site.submit("exit 1", "-h -t 1-75000"), range(7, 75_000, 2027)
    site.run(["qrls", *(f"{array}.{task}" for task in failing)])
    site.finish(array, len(failing))
    site.run(["qdel", str(array)])
    (path,) = site.journals("accounting")
    fields = next(line for line in reversed(path.read_text().splitlines()) if f":{array}:" in line).split(":")
    with path.open("a") as file:
        for task in sorted(set(range(1, 75_001)) - set(failing)):
            file.write(":".join([*fields[:12], "0", *fields[13:35], str(task), *fields[36:]]) + "\n")
    listing, rerun = timed(site, "tasks", array), timed(site, "rerun", array)
    show(f"rerun of {len(failing)} scattered tasks of 75,000", rerun, "s")
    judge("  to tasks on that array", rerun / listing, 1)
    site.finish(array + 1, len(failing))
    assert len(site.json("tasks", array + 1)) == len(failing)

    site.configure(reporting_params="accounting=true reporting=false flush_time=01:00:00")
    running, in_the_gap = site.submit("sleep 999"), site.ended(site.submit("true"))
    commands = {"running": [*SGETOOLS, "status", running], "gap": [*SGETOOLS, "status", in_the_gap]}
    took = medians(site, commands | {"qacct": ["sh", "-c", f"qacct -j {in_the_gap} 2>&1; true"]}, 15, user=site.alice)
    assert site.json("status", in_the_gap) == {"status": "success"} and not site.accounted(in_the_gap)
    show("qacct -j, in a million records", took["qacct"], "s")
    for name, when in (("running", "of a running job"), ("gap", "between qstat and accounting")):
        show(f"status {when}", took[name], "s")
        judge("  to qacct -j", took[name] / took["qacct"], 1)
conclude()
