"""Empty tasks through a cell with sgetools and its watcher, and through one with nothing installed."""

import os
import time

from measure import conclude, judge, show
from support import Site, wait_until

from sgetools.sandbox.tour import set_up


def seconds_on(site, tasks, slots):
    site.configure_queue(slots=slots)
    began, job = time.perf_counter(), site.qsub("-t", f"1-{tasks}", "-o", "/dev/null", "-j", "y", "-b", "y", "true")
    wait_until(lambda: time.sleep(0.5) or not site.state(job), "the tasks", 900)
    took = time.perf_counter() - began
    assert {tuple(fields[11:13]) for fields in site.accounted(site.finish(job, tasks))} == {("0", "0")}
    return took


with Site() as bare, Site() as installed:
    set_up(installed)
    # The first has many slots to a core, so that the hooks' processor time counts in full.
    for tasks, slots in ((1000, 16), (50 * os.cpu_count(), os.cpu_count())):
        without, with_ours = seconds_on(bare, tasks, slots), seconds_on(installed, tasks, slots)
        show(f"{tasks} tasks on {slots} slots: with nothing installed", without, "s")
        show("with sgetools", with_ours, "s")
        judge(f"with sgetools / with nothing installed, on {slots} slots", with_ours / without, 1.15)
conclude()
