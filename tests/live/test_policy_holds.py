"""No spelling and no qalter gets a job past the rules, and a replay says what the JSV would."""

import contextlib
import json
import os
import random
import time

import pytest
from policies import rules
from support import Site, key_values, needs_root, wait_until

pytestmark = needs_root
SEED = int(os.environ.get("POLICY_SEED", "1"))
POLICY = rules(
    'when = { queue = "long.q", project = false }\nrefuse = "{user}: long.q needs a project."',
    'when = { userset = "students" }\nallowed_queues = ["all.q", "long.q", "quick*"]',
    'when = { queue = "quick.q" }\ndefault = { h_rt = 60 }\ncap = { h_rt = 600 }',
    'when = { queue = "all.q@@second" }\nmax = { gpu = 1 }',
    'when = { pe = "mpi" }\nmax_slots = 3',
    'when = { department = "physics" }\nallowed_pes = ["smp", "mpi"]',
    'max = { seat = "5 / max_slots" }',
)


@contextlib.contextmanager
def make_site():
    with Site(hosts=2, slots=8, profile=os.environ.get("PROFILE", "quick")) as site:
        site.hurry()
        site.use_sh()
        site.one, site.two = map(site.engine_name, site.hosts)
        site.add_complex("seat", "seat", "INT", default="2", capacity=99)
        site.qconf_add("-Ahgrp", group_name="@second", hostlist=site.two)
        site.qconf_add("-Au", name="physics", type="DEPT", fshare=0, oticket=0, entries="bob")
        site.run(["qconf", "-au", site.alice, "students"])
        site.add_project("lab")
        site.add_pe("wide")
        site.configure_queue(h_rt="2:00:00", seq_no=9)
        for name in ("long.q", "quick.q", "staff.q"):
            site.add_queue(name, pe_list="smp mpi wide", **({} if name == "long.q" else {"h_rt": "2:00:00"}))
        site.install()
        if "PROFILE" in os.environ:  # A stock cell has a JSV of its own, so `install` leaves this to the admin.
            site.configure(jsv_allowed_mod=",".join(["h", *site.engine.capabilities.request_switches]))
        yield site
        assert not site.queues_in_error()


def random_requests(site, generator):
    def maybe(share, *choices):
        return [generator.choice(choices)] if generator.random() < share else []

    requests = [
        *maybe(0.4, "h_rt=30", "h_rt=0:20:0", "h_rt=3::"),
        *maybe(0.3, "gpu=1", "gpu=2"),
        *maybe(0.4, "seat=0", "seat=1", "seat=6"),
        *maybe(0.25, "qname=long.q", "q=*u*", "q=!all.q", "qname=staff.q|quick.q"),
        *maybe(0.15, f"h={site.two}", "hostname=*2*", f"h={site.one}"),
    ]
    return [word for request in requests for word in ("-l", request)]


def random_options(site, generator):
    names = ["all.q", "long.q", "quick.q", "staff.q", "l*", "*", "*.q", "[lq]*", "!quick.q", "(a*|s*)&*.q", "?????.q"]
    places = ["", "", "", f"@{site.two}", "@@second", "@node*", "@@all*"]

    def queues():
        return ",".join(generator.choice(names) + generator.choice(places) for _ in range(generator.choice([1, 1, 2])))

    options = random_requests(site, generator) + ["-q", queues()] * (generator.random() < 0.5)
    options += ["-P", "lab"] * (generator.random() < 0.25)
    if generator.random() < 0.4:
        environment = generator.choice(["smp", "mpi", "wide", "*", "m*", "*p*"])
        options += ["-pe", environment, generator.choice(["2", "2", "4", "1-4", "2-", "1,4", "1,3-4"])]
        if generator.random() < 0.6 and not (site.is_ocs and "-q" in options):  # It refuses the two together.
            scope = ["-scope", "slave", "-q"] if site.is_ocs and generator.random() < 0.4 else ["-masterq"]
            options += [*scope, queues()]
    return options


def try_to_submit(site, options, user, script):
    done = site.run(["qsub", "-terse", "-N", "job", *options, script], user=user, check=False)
    return (0 if done.returncode else int(done.stdout.split(".")[0])), done.stderr


def run_what_can_run(site):
    """Return the jobs that are left, by state, once the scheduler starts no more. They are deleted."""
    last, since = None, time.monotonic()
    while time.monotonic() - since < 4:
        rows = [line.split() for line in site.run(["qstat", "-u", "*"]).stdout.splitlines()[2:]]
        left = {int(row[0]): row[4] for row in rows}
        if left != last or set(left.values()) - {"qw", "Eqw", "Rq"}:
            last, since = left, time.monotonic()
        time.sleep(0.5)
    site.run(["qdel", "-u", "*"], check=False)
    return left


def test_no_job_runs_where_or_with_more_than_the_rules_forbid(site):
    generator, jobs, refused = random.Random(SEED), {}, 0
    script = site.write(
        "shares", '#!/bin/sh\nenv; echo "shares=$(cut -d" " -f3 $SGE_JOB_SPOOL_DIR/pe_hostfile | xargs)"'
    )
    with site.settings(POLICY):
        for _ in range(160):
            options, user = random_options(site, generator), generator.choice(site.users[:2])
            job, said = try_to_submit(site, ["-h", *options], user, script)
            refused += "rule r" in said
            assert job or "rule r" in said, f"{options} {said}"
            if job and generator.random() < 0.3 and (requests := random_requests(site, generator)):
                site.run(["qalter", *requests, str(job)], user=user)
                options += ["then", *requests]
            jobs |= {job: (user, options)} if job else {}
        site.run(["qrls", "-u", "*"])
        left = run_what_can_run(site)
    queues = set()
    for job, (user, options) in ((job, own) for job, own in jobs.items() if job not in left):
        seen = key_values(site.output(job, user=user))
        instances, slots = seen["shares"].split(), int(seen["NSLOTS"])
        queues |= (own := {instance.partition("@")[0] for instance in instances})
        forbidden = [
            "long.q" in own and "lab" not in options,
            "staff.q" in own and user == site.alice,
            "quick.q" in own and float(seen.get("SGE_RES_h_rt", "inf")) > 600,
            f"all.q@{site.two}" in instances and int(seen.get("SGE_RES_gpu", 0)) > 1,
            seen.get("PE") == "mpi" and slots > 3,
            seen.get("PE") == "wide" and user == "bob",
            int(seen["SGE_RES_seat"]) * slots > 5,
        ]
        assert not any(forbidden), f"{job} {user} {options} {instances} {forbidden}"
    stopped = [jobs[job][1] for job, state in left.items() if state == "Eqw"]
    print(f"{refused} refused, {len(jobs) - len(left)} ran, {len(stopped)} stopped on a host, of 160")
    assert all("then" in options or "1,3-4" in options for options in stopped), str(stopped)
    assert len(queues) >= 4 and refused > 20 and stopped and len(jobs) - len(left) > 40


def test_an_altered_job_is_granted_what_it_now_asks_and_qmaster_is_not_asked(site):
    job = site.submit("env", "-h -l scr=1G,gpu=1 -pe smp 2")
    site.run(["qalter", "-l", "gpu=3,seat=1,h_rt=0:5:0", "-v", "SGE_GRANTED_scratch=9", str(job)], user=site.alice)
    with site.counted_clients() as calls:
        site.run(["qrls", str(job)])
        seen = site.environment(site.finish(job))
    assert site.granted(job) == site.debits(job) and site.granted(job)["gpu"] == 3 and not calls
    assert seen["SGE_RES_h_rt"] == "300" and not {"SGE_RES_scratch", "SGE_TOOLS_SEAL"} & seen.keys()


def test_an_unaltered_job_keeps_to_its_seal_whatever_it_asks(site):
    spellings = [
        f"-l h_rt=1::,scr=1.5g,h={site.two},arch=lx* -q all.q,*@@second -P lab -t 1-2 -tc 1",
        f"-pe mp* 2- -masterq all.q@{site.one}",
        "-pe smp 2-3 -q *@node1 -soft -q long.q -l arch=lx*",
        *["-pe mpi 2 -scope master -l seat=1 -scope slave -l seat=1 -q all.q"] * site.is_ocs,
    ]
    jobs = [site.submit("grep ^source= $SGE_JOB_SPOOL_DIR/sgetools", options) for options in spellings]
    assert ["source=jsv" in site.await_output(job, 1 if job == jobs[0] else None) for job in jobs] == [True] * len(jobs)


@pytest.mark.parametrize("variables", ["A=1", "", ",", "LD_PRELOAD=x", "__SGE_PREFIX__TOOLS_SEAL=none"])
def test_a_forbidden_alteration_is_explained_and_can_be_mended(site, variables):
    with site.settings(rules("max = { gpu = 2 }")):
        job = site.submit("env", "-h -l gpu=1")
        site.run(["qalter", "-v", variables, str(job)], user=site.alice, check=False)
        site.run(["qalter", "-l", "gpu=3", "-h", "U", str(job)], user=site.alice)
        site.await_state(job, "Eqw")
        wait_until(lambda: "rule r1: gpu=3 is more than allowed" in site.why(job)[-1]["message"], "the reason")
        assert f"qalter -l LIST {job}" in (said := site.said("why", job)[1]) and f"qmod -cj {job}" in said
        site.run(["qalter", "-l", "gpu=2", str(job)], user=site.alice)
        site.run(["qmod", "-cj", str(job)], user=site.alice, check=False)
        assert site.granted(site.finish(job, 2))["gpu"] == 2


def test_a_waiting_job_is_not_held_to_rules_that_came_later(site):
    plain, altered = (site.submit("true", "-h -l gpu=3") for _ in range(2))
    with site.settings(rules("max = { gpu = 2 }")):
        site.run(["qalter", "-l", "gpu=3,h_rt=99", str(altered)], user=site.alice)
        site.run(["qrls", f"{plain},{altered}"])
        assert [site.why(site.finish(job))[-1]["reason"] for job in (plain, altered)] == ["completed"] * 2


def test_install_and_doctor_say_what_qalter_still_gets_past(site):
    def warned():
        return [each["problem"] for each in site.findings() if "pass the policy" in each["problem"]]

    site.write(site.home / "mine.py", "def verify(job): pass")
    with site.settings(POLICY):
        assert not warned()
    with site.settings(rules('python = "mine.py"')):
        assert warned() == ["a user can pass the policy with qalter -l: a host does not run the Python of rule r1."]
        assert "takes qalter -l" in site.install().stderr and not warned()
        job = site.submit("true", "-h")
        assert site.run(["qalter", "-l", "gpu=1", str(job)], check=False).returncode
        site.run(["qdel", str(job)])
    assert "its prolog holds it to the rules" in site.install().stderr


def test_the_new_actions_reach_the_job(site):
    text = rules('default_pe = "smp"\nmax_concurrent_tasks = 2', 'when = { userset = "students" }\nproject = "lab"')
    with site.settings(text):
        job = site.held("-t 1-5")
    assert job["parallel_environment"].split() == ["smp", "range:", "1"]
    assert (job["maximum_concurrency" if "maximum_concurrency" in job else "task_concurrency"], job["project"]) == (
        "2",
        "lab",
    )
    with site.settings(rules("remove_pe = true")):
        job = site.finish(site.submit("echo $NSLOTS $PE.", "-pe smp 3"))
    assert "1 ." in site.output(job)
    with site.settings(rules('when = { userset = "student" }\ndefault_pe = "spm"')):
        said = site.said("policy", "check")[1]
    assert "Did you mean students?" in said and "no parallel environment spm" in said


@pytest.mark.spoils_the_cell
def test_a_replay_agrees_with_the_jsv(site):
    generator, script, history = random.Random(SEED + 100), site.write("true", "#!/bin/sh\n"), {}
    began = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(time.time() + 1))
    time.sleep(1)
    slow = site.finish(site.submit("sleep 4", "-q all.q -N slow"))  # First, as what still waits below is deleted.
    for _ in range(100):
        options, user = random_options(site, generator), generator.choice(site.users[:2])
        if not site.is_ocs:  # Accounting has 1,3-4 as 1,3,4.
            options = [{"1,3-4": "1,3-5"}.get(word, word) for word in options]
        options += ["-t", "1-3"] * (generator.random() < 0.1)
        history[try_to_submit(site, options, user, script)[0]] = options, user
    left = run_what_can_run(site)
    ran = {site.finish(job): own for job, own in history.items() if job and job not in left}
    text = POLICY + '[[rule]]\nname = "tc"\nwhen = { tasks = "> 2" }\nreserve = true\n'
    text += '[[rule]]\nname = "short"\nwhen = { job_name = "slow" }\ndefault = { h_rt = 2 }\n'
    view = site.json("policy", "replay", site.write("draft.toml", text), "--since", began, "--list")
    log = site.write("decisions", "")
    with site.settings(f'[jsv]\nlog = "{log}"\n{text}'):
        for options, user in ran.values():
            try_to_submit(site, ["-h", *options], user, script)
        assert site.json("policy", "replay", "--since", began, "--list")["in_force"] == view["draft"]
        assert site.why(site.finish(site.submit("sleep 30", "-q all.q -N slow")))[-1]["limit"] == "h_rt"
    replayed = {row["job_id"]: row for row in view["draft"]["listed"]}
    for job, decision in zip(ran, map(json.loads, log.read_text().splitlines())):
        row = replayed.get(job, {"refusal": "", "changes": []})
        changes = [] if decision["message"] else [each for step in decision["rules"] for each in step["changes"]]
        assert (row["refusal"][:8], row["changes"]) == (decision["message"][:8], changes), f"{ran[job]}"
    draft, now = view["draft"], view["in_force"]
    assert view["jobs"] == len(ran) + 1 and draft["refused"] > 10 and draft["changed"] > 10 and draft["moved"]
    assert (now["refused"], now["changed"], view["differing"]) == (0, 0, len(replayed))
    assert [row["job_id"] for row in replayed.values() if row["would_have_died_at"]] == [slow]
