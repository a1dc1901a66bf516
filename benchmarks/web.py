"""The front page with 10,000 jobs queued and a million in history."""

import json
import statistics
import time
from urllib.request import urlopen

from measure import conclude, judge, show, submit_held, write_accounting
from support import Site


def fetch(address):
    began = time.perf_counter()
    with urlopen(address) as response:
        response.read()
    return time.perf_counter() - began


with Site() as site:
    site.configure_scheduler(schedule_interval="0:0:15", flush_submit_sec=0)
    submit_held(site, 10_000)
    site.install()
    write_accounting(site.common / "accounting", 1_000_000, 30)
    address = site.serve()
    show("the first page, with nothing cached", fetch(address), "s")
    with urlopen(f"{address}&format=json") as response:
        assert json.load(response)["summary"]["pending"] == 10_000
    for label, query in (("the front page", ""), ("filtered and sorted", "&q=user:user1*&completed_sort=cpu")):
        seconds = []
        for _ in range(100):  # Over more than two refreshes.
            seconds.append(fetch(address + query))
            time.sleep(0.25)
        judge(f"{label}: median seconds", statistics.median(seconds), 0.3)
        judge(f"{label}: 95th of 100", sorted(seconds)[94], 0.3)
        show(f"{label}: slowest", max(seconds), "s")
    for query in ("reason:memory+since:1d", "reason:memory+since:7d"):
        show(f"a search for {query}", fetch(f"{address}&q={query}"), "s")
conclude()
