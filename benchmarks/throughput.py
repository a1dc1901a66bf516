"""A thousand empty tasks through a cell with sgetools and its watcher, and through one with nothing installed."""

import time

from measure import conclude, judge, show
from support import Site, wait_until

from sgetools.sandbox.tour import set_up

TASKS = 1000


def seconds_on(site):
    began, job = time.perf_counter(), site.qsub("-t", f"1-{TASKS}", "-o", "/dev/null", "-j", "y", "-b", "y", "true")
    wait_until(lambda: time.sleep(0.5) or not site.state(job), "the tasks", 900)
    took = time.perf_counter() - began
    assert {tuple(fields[11:13]) for fields in site.accounted(site.finish(job, TASKS))} == {("0", "0")}
    return took


with Site() as bare, Site() as installed:
    set_up(installed)
    without, with_ours = seconds_on(bare), seconds_on(installed)
show("with nothing installed", without, "s")
show("with sgetools", with_ours, "s")
judge("with sgetools / with nothing installed", with_ours / without, 1.15)
conclude()
