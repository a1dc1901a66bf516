"""`policy replay` on a million records, beside qacct."""

import os

from measure import conclude, judge, medians, show, write_accounting
from support import SGETOOLS, Site
from twenty_rules import RULES, WITH_QUEUES

CAP = '[[rule]]\nname = "cap"\ncap = { h_rt = "12:00:00" }\n'

with Site() as site:
    site.add_queue("long.q")
    site.install()
    site.write(site.home / "sgetools.toml", RULES)
    replay = [*SGETOOLS, "policy", "replay", site.write("draft.toml", WITH_QUEUES + CAP), "--since", "all"]
    for sizes in (1, 10, 50):
        write_accounting(site.common / "accounting", 1_000_000, 100, sizes=sizes)
        os.sync()
        if sizes == 1:
            view = site.json(*replay[len(SGETOOLS) :])
            assert view["jobs"] == view["differing"] == 1_000_000 and view["draft"]["would_have_died"] > 100_000
        took = medians(site, {"replay": replay, "qacct -o": ["qacct", "-o"]}, 3, user=site.alice)
        print(f"With {600 * sizes} kinds of job:")
        for name, seconds in took.items():
            show(name, seconds, "s")
        judge(f"replay of {600 * sizes} kinds / qacct -o", took["replay"] / took["qacct -o"], 3)
conclude()
