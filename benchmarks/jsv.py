"""What the JSV costs a submission, beside no JSV and the stock Perl library."""

import statistics

from measure import conclude, judge, show, submit_held, timings
from support import Site

QSUB = {"qsub": ["qsub", "-h", "-l", "scr=1G,h_rt=600", "-pe", "smp", "2", "-b", "y", "true"]}
PERL = """#!/usr/bin/perl
use lib "$ENV{SGE_ROOT}/util/resources/jsv";
use JSV qw(:DEFAULT jsv_sub_get_param);
jsv_on_start(sub {});
jsv_on_verify(sub { jsv_add_env("SGE_RES_scratch", jsv_sub_get_param("l_hard", "scratch")); jsv_correct("ok"); });
jsv_main();
"""
FIVE_RULES = """
[[rule]]
name = "defaults{0}"
default = {{ h_vmem = "64G / slots", h_rt = "1:00:00" }}
[[rule]]
name = "bounds{0}"
unless = {{ user = ["root", "admin*"] }}
max = {{ h_vmem = "512G / max_slots", h_rt = "168:00:00" }}
[[rule]]
name = "soft{0}"
when = {{ resources = {{ h_rt = ">= 0:05:00" }} }}
set = {{ s_rt = "h_rt - {0}" }}
[[rule]]
name = "gpu{0}"
when = {{ resources = {{ gpu = true }}, group = "users" }}
queues = "gpu.q"
[[rule]]
name = "threads{0}"
when = {{ pe = "smp", slots = ">= 2" }}
set_variables = {{ THREADS{0} = "{{slots}}" }}
"""

with Site() as site:
    site.install()
    site.configure_scheduler(schedule_interval="0:0:15", flush_submit_sec=0)
    ours, rules = site.home / "jsv", "".join(map(FIVE_RULES.format, range(1, 5)))
    variants = {"no JSV": ("none", ""), "Perl": (site.write("perl-jsv", PERL, 0o755), "")}
    variants |= {"injection": (ours, ""), "20 rules": (ours, rules)}
    seconds, rates = {name: [] for name in variants}, {name: [] for name in variants}
    for _ in range(3):
        for name, (url, settings) in variants.items():
            site.configure(jsv_url=url)
            with site.settings(settings):
                assert ("s_rt" in site.held("-l h_rt=600,scr=1G")["hard"]) == bool(settings)
                submit_held(site, 20)
                seconds[name] += [took for took, _ in timings(site, QSUB, 100, user=site.alice)["qsub"]]
                rates[name].append(submit_held(site, 200))
            site.run(["qdel", "-u", site.alice])
    median = {name: statistics.median(runs) for name, runs in seconds.items()}
    for name in variants:
        show(f"{name}: median qsub", 1000 * median[name], "ms")
        show(f"{name}: submissions a second from 4 clients", statistics.median(rates[name]))
    for name in ("injection", "20 rules"):
        judge(f"{name} / no JSV", median[name] / median["no JSV"], 1.25)
        judge(f"{name} / Perl", median[name] / median["Perl"], 0.5)
conclude()
