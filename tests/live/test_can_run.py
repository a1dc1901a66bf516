"""`can_run` against what the scheduler does, over random requests."""

import os
import random
import re
import time

from support import needs_root
from unlike_queues import random_options, unlike_site

from sgetools.sandbox import SandboxError

SEED, COUNT = (int(os.environ.get(name, usual)) for name, usual in (("CAN_RUN_SEED", 1), ("CAN_RUN_COUNT", 150)))


def submitted(site, options):
    try:
        return site.qsub("-o", "/dev/null", "-j", "y", "-b", "y", "-shell", "n", *options.split(), "true")
    except SandboxError:
        return None


def as_advised(options, advice):
    """The options with the first way out that the advice names."""
    way = advice.removeprefix("It would fit ").partition(". Delete")[0].partition(", or ")[0]
    added, _, dropped = way.partition("without ")
    added = added.removeprefix("with ").removesuffix(" and ")
    gone = [*dropped.split(" and "), *re.findall(r"-pe|-q", added)]
    own = [
        each
        for each in re.split(r" (?=-)", options.replace("-l h=", "-l hostname="))
        if not any(re.match(f"{name}( |=|$)", each) for name in gone if name)
    ]
    return " ".join([*own, added])


def left_when_all_is_still(site):
    before, since = None, time.monotonic()
    while time.monotonic() - since < 10:
        rows = [line.split() for line in site.run(["qstat", "-u", "*"]).stdout.splitlines()[2:]]
        if (now := {int(row[0]): row[4] for row in rows}) != before or set(now.values()) - {"qw"}:
            before, since = now, time.monotonic()
        time.sleep(1)
    return set(before)


@needs_root
def test_it_is_never_false_for_a_job_that_runs_and_nearly_always_for_one_that_does_not(engine):
    generator = random.Random(SEED)
    with unlike_site() as site:
        site.run(["qmod", "-d", "*"])
        wanted = (random_options(site, generator) for _ in range(COUNT))
        jobs = {job: options for options in wanted if (job := submitted(site, options))}
        # The owner's answer has the engine's own check in it. Another user's, like the JSV's, has only our bounds.
        answers = {"owner": {job: site.why(job)[-1] for job in jobs}}
        answers["other"] = {each["job_id"]: each for each in site.json("why", *jobs, user=site.users[1])}
        summary = site.json("jobs", "--state", "pending", "--summary")
        site.run(["qmod", "-e", "*"])
        never = left_when_all_is_still(site)
        site.run(["qdel", "-u", site.alice])
        advice = {job: answers["owner"][job].get("advice", "") for job in never}
        mended = {jobs[job]: text for job, text in advice.items() if text.startswith("It would fit")}
        again = {submitted(site, as_advised(*each)): each for each in mended.items()}
        stuck = again.keys() & {None, *left_when_all_is_still(site)}
        assert not stuck, "\n".join(f"{again[job]}: {job and site.why(job)[-1]['message']}" for job in stuck)
    assert len(mended) > 0.8 * len(never)
    assert COUNT / 5 < len(never) < len(jobs) - COUNT / 5
    said = {who: {job for job in jobs if own[job].get("can_run") is False} for who, own in answers.items()}
    said["summary"] = {job for each in summary["never"] for job in each["job_ids"]}
    for who, denied in said.items():
        missed = {jobs[job]: answers["other"][job].get("can_run") for job in never - denied}
        print(f"\n{who}: {len(denied & never)} of {len(never)} found, among {len(jobs)}; missed: {missed}")
        assert {jobs[job]: answers.get(who, answers["other"])[job]["message"] for job in denied - never} == {}
        assert len(missed) <= 0.05 * len(never)
