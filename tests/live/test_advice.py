"""Advice, followed on a cell: within what queues, hosts and the policy allow, on holds, and on waste."""

import contextlib
import re

import pytest
from programs.cell import answer_for
from support import PYTHON, Site, needs_root, python, wait_until

from sgetools.sandbox.tour import SGETOOLS, set_up

M, G = 1 << 20, 1 << 30
NEEDS_300M = python("bytearray(300 << 20)")
CRASH = "sh -c 'kill -SEGV $$'"


@contextlib.contextmanager
def make_site():
    with Site(slots=8) as site:
        site.add_queue("small.q", seq_no=8, h_vmem="500M", h_rt="0:0:30")
        site.add_queue("tiny.q", seq_no=9, h_vmem="200M")
        set_up(site)
        yield site


def run(site, script, options=""):
    return answer_for(site, site.submit(script, options if "-q " in options else f"-q all.q {options}"))


def advised(answer):
    return answer["advice"].partition("qsub ")[2]


@contextlib.contextmanager
def queue_with(site, queue, attribute, value, before):
    site.run(["qconf", "-mattr", "queue", attribute, value, queue])
    yield
    site.run(["qconf", "-mattr", "queue", attribute, before, queue])


def test_a_job_that_names_a_small_queue_is_sent_to_another(site):
    answer = run(site, NEEDS_300M, "-q tiny.q")
    assert "suggestion" not in answer and advised(answer).startswith("-q all.q -l h_vmem=")
    assert "qsub -l" not in site.errors(answer["job_id"])
    assert run(site, NEEDS_300M, f"-q tiny.q {advised(answer)}")["reason"] == "completed"


def test_the_most_that_any_queue_allows_and_then_nothing(site):
    with queue_with(site, "all.q", "h_vmem", "400M", "INFINITY"):
        answer = run(site, NEEDS_300M, "-q *.q -l h_vmem=100M")
        assert answer["suggestion"] == {"h_vmem": 500 * M} and "the most that is to be had" in answer["advice"]
        assert run(site, NEEDS_300M, f"-q *.q {advised(answer)}")["reason"] == "completed"
        answer = run(site, python("bytearray(1 << 30)"), "-q *.q -l h_vmem=500M")
        assert "suggestion" not in answer and "not to be had: it would need" in answer["advice"]
        assert "offers more than h_vmem=500M" in answer["advice"]


def test_a_quota_bounds_the_suggestion(site):
    site.add_quota("memory", "users {*} to h_vmem=600M")
    answer = run(site, NEEDS_300M, "-l h_vmem=100M")
    again = run(site, NEEDS_300M, advised(answer))
    site.run(["qconf", "-drqs", "memory"])
    assert answer["suggestion"] == {"h_vmem": 600 * M} and again["reason"] == "completed"


def test_the_hosts_own_message_names_no_amount_above_the_queues(site):
    within, above = (run(site, "sleep 99", f"-q {queue} -l h_rt=1")["job_id"] for queue in ("all.q", "small.q"))
    assert "qsub -l h_rt=0:01:00" in site.errors(within)
    assert "qsub -l" not in site.errors(above) and f"sgetools why {above}" in site.errors(above)


@pytest.mark.parametrize("action", ["max", "cap"])
def test_the_sites_policy_bounds_the_suggestion(site, action):
    with site.settings(f'[[rule]]\nname = "memory"\n{action} = {{ h_vmem = "700M" }}\n'):
        answer = run(site, NEEDS_300M, "-l h_vmem=100M")
        assert answer["suggestion"] == {"h_vmem": 700 * M} and "qsub -l" not in site.errors(answer["job_id"])
        assert run(site, NEEDS_300M, advised(answer))["reason"] == "completed"
        answer = run(site, python("bytearray(1 << 30)"), "-l h_vmem=700M")
        assert "suggestion" not in answer and "policy" in answer["advice"]


@contextlib.contextmanager
def consumable_memory(site, kind):
    before = site.run(["qconf", "-sc"]).stdout
    changed = re.sub(r"(?m)^(h_vmem +\S+ +\S+ +\S+ +\S+ +)NO", rf"\g<1>{kind}", before)
    site.run(["qconf", "-Mc", site.write("complexes", changed)])
    site.run(["qconf", "-aattr", "exechost", "complex_values", "h_vmem=4G", "node1"])
    yield
    site.run(["qconf", "-dattr", "exechost", "complex_values", "h_vmem=4G", "node1"])
    site.run(["qconf", "-Mc", site.write("complexes", before)])


@needs_root
def test_a_consumable_is_bounded_by_the_hosts_and_one_per_job_is_not_divided(site):
    needs = python("bytearray(3 << 30)")
    for kind, request, most in (("YES", "600M", G), ("JOB", "2400M", 4 * G)):
        with consumable_memory(site, kind):
            answer = run(site, needs, f"-pe smp 4 -l h_vmem={request}")
            assert answer["suggestion"] == {"h_vmem": most}
            assert (
                run(site, python("import mmap; mmap.mmap(-1, 3 << 30)"), f"-pe smp 4 {advised(answer)}")["exit_status"]
                == 0
            )


def test_reported_progress_sizes_the_time(site):
    answer = run(site, f"{' '.join(SGETOOLS)} progress 2; sleep 99", "-l h_rt=4")
    assert 200 <= answer["suggestion"]["h_rt"] <= 420 and "2% done" in answer["advice"]


def test_who_can_release_a_hold(site):
    job = site.submit("true", "-h -t 1-2")
    assert [answer["fix"] for answer in site.why(job)] == [f"qrls {job}"] * 2
    for kind, who in (("o", "an operator"), ("s", "a manager")):
        site.run(["qhold", "-h", kind, f"{job}.2"])
        first, second = site.why(job)
        assert "fix" in first and "fix" not in second and who in second["message"] and "qsub -h" in second["message"]
        site.run([*re.search(r"qrls -h \w+", second["advice"])[0].split(), str(job)])
    site.run(site.why(f"{job}.2")[0]["fix"].split(), user=site.alice)
    site.finish(job)
    assert [answer["reason"] for answer in site.why(job)] == ["pending", "completed"]
    site.run(["qdel", str(job)])


def test_an_admins_hold_on_a_job_that_has_run_before(site):
    job = site.submit("sleep 99", "-r y -q all.q")
    site.await_state(job, "r")
    site.run(["qhold", "-h", "s", str(job)])
    site.run(["qmod", "-rj", str(job)], check=False)
    wait_until(lambda: site.why(job)[-1].get("state") == "held", "the job to be held")
    assert site.why(job)[-1]["message"] == "Held by a manager."
    site.run(["qdel", str(job)])


def test_only_the_owner_sees_the_lines_and_no_file_holds_them(site):
    job = run(site, "seq 3000 | sed s/$/é/ >&2; no-SECRET-command")["job_id"]
    assert "no-SECRET-command" in site.why(job)[0]["lines"][-1]
    assert "SECRET" not in str(site.records(job))
    if len(site.users) > 1:
        assert "SECRET" not in site.sgetools("why", job, "--json", user=site.users[-1]).stdout
    (site.home_of(site.alice) / f"job.e{job}").write_text("something else\n" * 9000)
    assert "lines" not in site.why(job)[0]


def test_a_warning_is_no_abort_and_is_not_the_next_jobs(site):
    first, second = (run(site, script, "-j y -o shared.log") for script in (f"{CRASH}; true", "echo fine"))
    assert "SIGSEGV" in first["warning"] and "path" not in first and not site.records(first["job_id"])
    assert "warning" not in second and site.json("job", first["job_id"])["state"] == "completed"
    assert "results may be missing" in (site.home_of(site.alice) / "shared.log").read_text()


def test_an_arrays_warnings_are_grouped_and_go_to_their_own_task(site):
    script = f"[ $SGE_TASK_ID = 2 ] && {CRASH}; sleep 1"
    own, shared = (site.finish(site.submit(script, f"-t 1-5 {more}"), 5) for more in ("", "-e all.log"))
    assert [answer["task_id"] for answer in site.why(own) if "warning" in answer] == [2]
    assert "1 task: completed with a warning" in site.sgetools("why", own).stdout
    assert {answer["task_id"] for answer in site.why(shared) if "warning" in answer} <= {2}


def test_a_site_adds_a_signature(site):
    table = '[[signature]]\ncause = "no_licence"\ntext = "License checkout failed"\nstdout = true\nretryable = true\n'
    with site.settings(f'{table}message = "no licence was free"\nadvice = "Ask for -l matlab=1."\n'):
        assert site.sgetools("policy", "check").returncode == 0
        script = "echo License checkout failed.; exit 9"
        wait_until(lambda: "cause" in run(site, script), "the watcher to read the settings")
        answer = run(site, script)
        assert (answer["cause"], answer["retryable"], answer["advice"]) == ("no_licence", True, "Ask for -l matlab=1.")
        assert "because no licence was free" in site.errors(answer["job_id"])
    with site.settings(f'{table}message = "x"\npattern = "("\n'):
        assert "signature[1].pattern" in site.sgetools("policy", "check", check=False).stderr
        assert run(site, "no-such-command")["cause"] == "command_not_found"


HOLDS = python("import time; x = bytearray(300 << 20); time.sleep(7)")
WASTEFUL = {
    "a short peak": (f"sleep 6; {python('bytearray(700 << 20)')}", "-pe smp 4 -l h_vmem=2G"),
    "per slot": (HOLDS, "-pe smp 4 -l h_vmem=2G"),
    "only the slots": (HOLDS, "-pe smp 4 -l h_vmem=150M,h_cpu=99"),
    "soft limits": (HOLDS, "-l h_vmem=8G,s_vmem=7G,h_rt=9:0:0,s_rt=8:55:0"),
    "the queue's limit": (HOLDS, "-q tiny.q -pe smp 4"),
    "a burst on all cores": (
        f"for n in $(seq $NSLOTS); do {PYTHON} -c 'sum(range(40_000_000 // '$NSLOTS'))' & done; wait; sleep 7",
        "-pe smp 4 -l h_rt=20,h_cpu=8",
    ),
}


@needs_root
def test_no_job_that_worked_fails_when_it_follows_the_advice_on_waste(site):
    def submit(name, more=""):
        script, options = WASTEFUL[name]
        return site.submit(script, f"{'-q all.q' * ('-q' not in options)} {options} {more}")

    jobs = {name: submit(name) for name in WASTEFUL}
    assert {answer_for(site, job)["reason"] for job in jobs.values()} == {"completed"}
    advice = {name: " ".join(site.json("job", job)["waste"]) for name, job in jobs.items()}
    options = {name: " ".join(re.findall(r"-pe \S+ \d+|-l \S+", text)) for name, text in advice.items()}
    assert "times the memory" in advice["per slot"] and "-pe smp 1" in options["per slot"]
    assert len(set(re.findall(r"h_vmem=\w+", advice["per slot"]))) == 1 and "s_rt=0:10:00" in advice["soft limits"]
    assert options["the queue's limit"] == "" and "of its 4 cores" in advice["the queue's limit"]
    again = {name: submit(name, more) for name, more in options.items() if more}
    assert {name: answer_for(site, job)["reason"] for name, job in again.items()} == dict.fromkeys(again, "completed")
    assert len(again) == 5
