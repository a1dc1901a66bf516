"""What the JSV costs a submission, beside no JSV and the stock Perl library."""

import contextlib
import statistics

from measure import conclude, judge, show, submit_held, timings
from support import Site
from twenty_rules import RULES, WITH_QUEUES

QSUB = {"qsub": ["qsub", "-h", "-l", "scr=1G,h_rt=600", "-pe", "smp", "2", "-b", "y", "true"]}
PERL = """#!/usr/bin/perl
use lib "$ENV{SGE_ROOT}/util/resources/jsv";
use JSV qw(:DEFAULT jsv_sub_get_param);
jsv_on_start(sub {});
jsv_on_verify(sub { jsv_add_env("SGE_RES_scratch", jsv_sub_get_param("l_hard", "scratch")); jsv_correct("ok"); });
jsv_main();
"""
POLICIES = {"injection": "", "20 rules": RULES, "20 rules with queues": WITH_QUEUES}


def set_up(site, name):
    site.configure_scheduler(schedule_interval="0:0:15", flush_submit_sec=0)
    site.add_queue("long.q")
    if name == "Perl":
        site.configure(jsv_url=site.write("perl-jsv", PERL, 0o755))
    elif name != "no JSV":
        site.install()
        site.write(site.home / "sgetools.toml", POLICIES[name])
    job = site.held("-l h_rt=600,scr=1G")
    assert ("s_rt" in job["hard"], "SGE_RES_scratch" in job["env"]) == ("rules" in name, name != "no JSV")
    assert job.get("hard_queue_list") == ("!long.q" if "queues" in name else None)
    timings(site, QSUB, 60, user=site.alice)
    return site


# A cell for each, taking short turns, so that a noisy moment hits them all alike.
with contextlib.ExitStack() as stack:
    variants = {name: set_up(stack.enter_context(Site()), name) for name in ("no JSV", "Perl", *POLICIES)}
    seconds, first_seen, rates = ({name: [] for name in variants} for _ in range(3))
    for _ in range(20):
        for name, site in variants.items():
            seconds[name] += [took for took, _ in timings(site, QSUB, 20, user=site.alice)["qsub"]]
    for turn in range(20):
        for name, site in variants.items():
            unlike = {at: [word.replace("600", f"6{turn:02}{at:02}") for word in QSUB["qsub"]] for at in range(20)}
            first_seen[name] += [runs[0][0] for runs in timings(site, unlike, 1, user=site.alice).values()]
    for _ in range(7):
        for name, site in variants.items():
            rates[name].append(submit_held(site, 200))
    median = {name: statistics.median(runs) for name, runs in seconds.items()}
    for name in variants:
        show(f"{name}: median qsub", 1000 * median[name], "ms")
        show(f"{name}: submissions a second from 4 clients", statistics.median(rates[name]))
    for name in POLICIES:
        judge(f"{name} / no JSV", median[name] / median["no JSV"], 1.2)
        new = statistics.median(first_seen[name]) / statistics.median(first_seen["no JSV"])
        judge(f"{name} / no JSV, each job with another request", new, 1.2)
        busy = statistics.median(rates["no JSV"]) / statistics.median(rates[name])
        judge(f"{name} / no JSV, time for 4 clients' submissions", busy, 1 / 0.7)
        judge(f"{name} / Perl", median[name] / median["Perl"], 0.5)
conclude()
