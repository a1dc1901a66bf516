"""`sgetools rerun`, on a real cell."""

import contextlib
import itertools
import json
import re
import subprocess

import pytest
from support import SGETOOLS, Site, key_values, needs_root, python, wait_until

from sgetools.sandbox.tour import set_up

FAILS_ONCE = "[ -e tried.$SGE_TASK_ID.$JOB_NAME ] || { touch tried.$SGE_TASK_ID.$JOB_NAME; exit 3; }"
PER_JOB = ("submission_time", "job_number", "exec_file", "usage", "scheduling", "context", "env_list", "submit_cmd")
PER_JOB += ("effective_submit_cmd", "category_id")


@contextlib.contextmanager
def make_site():
    with Site() as site:
        set_up(site)
        yield site


def rerun(site, job, *options, **keywords):
    """The new job's number, or None."""
    done = site.sgetools("rerun", job, "--json", *options, user=site.alice, **keywords)
    found = json.loads(done.stdout)
    assert all(each["rerun_of"] == int(str(job).partition(".")[0]) for each in found)
    return found[0]["job_id"] if found else None


def described(site, job):
    lines = site.run(["qstat", "-j", str(job)], env={"SGE_SINGLE_LINE": "1"}).stdout.splitlines()
    return sorted(sorted(re.split("[ ,]+", line)) for line in lines if ":" in line and not line.startswith(PER_JOB))


def test_a_job_killed_at_a_limit_is_rerun_with_the_suggestion_and_the_two_are_linked(site):
    old = site.ended(site.submit("sleep 4; echo done", "-l h_rt=2,scr=1G"))
    assert f"to rerun sgetools rerun {old}" in site.said("why", old)[1]
    code, shown = site.said("rerun", old, "--dry-run")
    assert code == 0 and "qsub " in shown and "h_rt=0:01:00" in shown and not site.state(old + 1)
    code, shown = site.said("rerun", old)
    new = old + 1
    assert code == 0 and f"Job {new} reruns job {old}" in shown and "h_rt=0:01:00, from 0:00:02" in shown
    assert site.why(new)[-1]["rerun_of"] == old
    assert site.output(site.ended(new)) == "done\n"
    assert (site.why(old)[-1]["rerun_as"], site.why(new)[-1]["rerun_of"]) == (new, old)
    assert (site.json("job", old)["rerun_as"], site.json("job", new)["rerun_of"]) == ([new], old)
    assert f"rerun as job {new}" in site.said("job", old, user=site.superuser)[1]
    assert rerun(site, old) is None and f"taken by job {new}" in site.said("rerun", old)[1]
    assert rerun(site, new) is None


def test_as_is_changes_nothing_and_the_users_options_win(site):
    site.add_queue("other.q", seq_no=5)
    script = "echo $SGE_RES_h_rt $SGE_RES_scratch $QUEUE $A $B; sleep 3"
    jobs = [site.submit(script, "-l h_rt=1,scr=1G -q all.q -v A=a") for _ in range(2)]
    same = rerun(site, site.ended(jobs[0]), "--as-is")
    own = rerun(site, site.ended(jobs[1]), "--", "-l", "h_rt=77", "-q", "other.q", "-v", "B=b", "-l", "scr=2G")
    assert site.output(site.ended(same)) == "1 1G all.q a\n"
    assert site.output(site.ended(own)) == "77 2G other.q a b\n"
    site.run(["qconf", "-dq", "other.q"])


def test_every_option_comes_back(site):
    site.add_project("p1")
    site.own_file("in", "")
    options = "-cwd -t 3-9:2 -tc 2 -l h_rt=500,h_vmem=1G,gpu=1 -soft -q all.q -l arch=x -hard -P p1"
    options += " -pe smp 1,3 -m ae -M a@b,c -o node1:/tmp/,out -e err -i in -r n -p -5 -A acc -js 7"
    options += " -S /bin/sh -notify -R y -ac k=v,flag"
    if site.is_ocs:
        options += " -bunit C -bamount 1 -btype host -binstance env -scope master -l scr=1G -q all.q"
        options += " -scope slave -l scr=2G -scope global"
    else:
        options += " -q all.q@node1 -masterq all.q -binding env striding:1:2:0,0"
    old = site.submit("exit 1", f"-h {options}")
    before = described(site, old)
    site.run(["qrls", str(old)], user=site.alice)
    new = rerun(site, site.ended(old), "--", "-h")
    assert described(site, new) == before and len(before) > 20
    assert site.json("job", new)["properties"]["context"] == {"k": "v", "flag": "", "rerun_of": str(old)}
    site.run(["qdel", str(new)])


@pytest.mark.parametrize("how", ["script", "binary", "no shell", "stdin"])
def test_arguments_environment_and_directory_come_back_from_anywhere(site, how):
    code = "import json, os, sys; print(json.dumps([sys.argv[1:], dict(os.environ), os.getcwd()])); sys.exit(1)"
    script = site.own_file("a dir/show.sh", f'#!/bin/sh\n#$ -v FROM_LINE=1\nexec {python(code)} "$@"\n')
    script.chmod(0o755)
    values = {"COMMAS": "a,b=c", "LINES": "a\nb", "QUOTES": "'\"x\"'", "EMPTY": "", "BYTES": "caf\udce9 \x1b[1m é"}
    values |= {"BASH_FUNC_f%%": "() {  :\n}", "LC_ALL": "POSIX"} | {f"V{n}": "x" * 99 for n in range(400)}
    command = {
        "script": ["show.sh", "a b", "", "$x;*", "-l"],
        "binary": ["-b", "y", "./show.sh", "'a b'", "c"],
        "no shell": ["-b", "y", "-shell", "n", script, "a b"],
        "stdin": [],
    }[how]
    qsub = ["qsub", "-terse", "-V", "-cwd", "-N", "show", *command]
    old = int(site.run(qsub, user=site.alice, env=values, cwd=script.parent, input=script.read_text()).stdout)
    new = rerun(site, site.ended(old), cwd="/", env={"ONLY_NOW": "1", "COMMAS": "other"})
    before, after = (json.loads((script.parent / f"show.o{site.ended(job)}").read_text()) for job in (old, new))
    differing = {name for name in {*before[1], *after[1]} if before[1].get(name) != after[1].get(name)}
    per_job = {name for name, value in before[1].items() if str(old) in value}
    assert (before[0], before[2]) == (after[0], after[2]) and differing <= per_job - values.keys()
    assert after[1]["COMMAS"] == "a,b=c" and "V399" in after[1]


def test_an_edited_or_deleted_script_runs_as_it_was_and_the_edited_one_is_offered(site):
    script = site.own_file("edit/run.sh", "#!/bin/sh\n#$ -l scr=1G\necho old $SGE_RES_scratch; exit 1\n")
    jobs = [site.ended(site.qsub("-N", "job", "edit/run.sh")) for _ in range(3)]
    site.own_file(script, "#!/bin/sh\n#$ -l scr=2G\necho new $SGE_RES_scratch\n")
    code, shown = site.said("rerun", jobs[0])
    assert code == 0 and f"{script} has been edited" in shown and "--edited" in shown
    assert site.output(copy := site.ended(jobs[-1] + 1)) == "old 1G\n"
    assert site.output(site.ended(rerun(site, jobs[1], "--edited"))) == "new 2G\n"
    assert site.output(site.ended(rerun(site, copy, "--edited"))) == "new 2G\n"
    script.unlink()
    assert "cannot be read" in site.said("rerun", jobs[2], "--edited")[1]
    assert f"{script} is gone" in site.said("rerun", jobs[2])[1]
    assert site.output(site.ended(site.why(jobs[2])[-1]["rerun_as"])) == "old 1G\n"


SCATTERED = (5, 8, 20, 26, 38)


def scattered(site, name, options, then="true"):
    script = f"""echo $SGE_TASK_ID $SGE_TASK_FIRST $SGE_TASK_LAST $SGE_TASK_STEPSIZE >>seen.$JOB_NAME
    case $SGE_TASK_ID in {"|".join(map(str, SCATTERED))}) {FAILS_ONCE}; {then} ;; esac"""
    return site.ended(site.submit(script, f"-t 2-41:3 -N {name} {options}"))


@pytest.mark.parametrize("allows_qrls", [True, False])
def test_scattered_tasks_become_one_job_and_see_what_they_saw(site, allows_qrls):
    old = scattered(site, name := f"scattered{allows_qrls}", "-tc 9")
    allowed = site.run(["qconf", "-sconf"], env={"SGE_SINGLE_LINE": "1"}).stdout.split("jsv_allowed_mod")[1].split()[0]
    site.configure(jsv_allowed_mod=allowed if allows_qrls else "ac")
    first, second = rerun(site, f"{old}.1-7"), rerun(site, old)
    site.configure(jsv_allowed_mod=allowed)
    assert rerun(site, old) is None
    assert site.said("wait", first, second)[0] == 0
    seen = (site.home_of(site.alice) / f"seen.{name}").read_text().splitlines()
    assert sorted(seen) == sorted(f"{task} 2 41 3" for task in [*range(2, 42, 3), *SCATTERED])
    assert {each["task_id"]: each["reason"] for each in site.why(second)} == dict.fromkeys(SCATTERED[1:], "completed")
    assert {row["job_id"]: row["task_states"] for row in site.json("jobs")}[second] == {"completed": 4}
    assert rerun(site, second) is None and not site.state(first + 1)


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_tc_holds_although_the_engine_forgets_it_for_scattered_tasks(site, is_interrupted):
    name = f"throttled{is_interrupted}"
    old = scattered(site, name, "-tc 2", "echo + >>at.$JOB_NAME; sleep 3; echo - >>at.$JOB_NAME")
    assert "cannot prevent that with -h" in site.said("rerun", old, "--", "-h")[1]
    new = rerun(site, old)
    if is_interrupted:
        site.await_state(new, "r")
        (pid,) = site.run(["pgrep", "-f", f"actions.throttle {new}$"]).stdout.split()
        site.run(["kill", "-9", pid])
        assert f"sgetools wait {new} goes on" in site.why(new)[-1]["advice"]
        assert site.said("wait", new)[0] == 0
    site.finish(new, len(SCATTERED))
    steps = [{"+": 1, "-": -1}[word] for word in (site.home_of(site.alice) / f"at.{name}").read_text().split()]
    assert len(steps) == 2 * len(SCATTERED) and max(itertools.accumulate(steps)) == 2
    assert not list(site.home_of(site.alice).glob(".local/state/sgetools/*/throttled/*"))


def test_what_is_in_the_queue_is_left_and_what_never_started_is_rerun(site):
    script = "case $SGE_TASK_ID in 1) exit 0 ;; 2) exit 1 ;; esac; [ -e go$JOB_NAME ] || sleep 100"
    site.configure(reporting_params="accounting=true reporting=false flush_time=00:00:01")
    old = site.submit(script, "-t 1-6 -tc 1 -N part")
    wait_until(lambda: len(site.accounted(old)) == 2 and site.spool(old, 3).exists(), "task 3 to start")
    assert site.json("rerun", old)[0]["tasks"] == "2"
    site.own_file("gopart", "")
    site.run(["qdel", str(old)], user=site.alice)
    (found,) = site.json("rerun", old)
    assert found["tasks"] == "3-6" and site.said("wait", found["job_id"])[0] == 0
    site.configure(reporting_params="accounting=true reporting=true flush_time=00:00:01 joblog=true")


def test_two_commands_at_once_take_a_task_once(site):
    old = site.ended(site.submit("exit 1", "-t 1-3"))
    command = site.command([*SGETOOLS, "rerun", str(old), "--json"], user=site.alice)
    racers = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(4)]
    assert sorted(len(json.loads(racer.communicate()[0])) for racer in racers) == [0, 0, 0, 1]


def test_a_rerun_that_was_deleted_before_it_started_gives_its_tasks_back(site):
    old = site.ended(site.submit("exit 1"))
    site.run(["qdel", str(mistake := rerun(site, old, "--", "-h"))], user=site.alice)
    assert f"Rerun job {old}" in site.said("rerun", mistake)[1]
    assert rerun(site, old) and rerun(site, old) is None


@pytest.mark.parametrize("keeps", [True, False])
def test_a_job_in_error_is_rerun_and_deleted(site, keeps):
    with site.settings(f"[submissions]\nkeep = {str(keeps).lower()}\n"):
        old = site.submit("echo ran", f"-o nowhere{keeps}/out")
        site.await_state(old, "Eqw")
        new = rerun(site, old, "--", "-o", f"mended{keeps}")
    site.ended(new)
    assert (site.home_of(site.alice) / f"mended{keeps}").read_text() == "ran\n" and not site.state(old)


def test_a_job_in_error_that_others_wait_for_stays(site):
    old = site.submit("true", "-o nowhere/out")
    successor = site.submit("true", f"-hold_jid {old}")
    site.await_state(old, "Eqw")
    assert f"qdel {old}" in site.said("rerun", old, "--", "-o", "/dev/null")[1]
    assert (site.state(old), site.state(successor)) == ("Eqw", "hqw")
    site.run(["qdel", str(successor), str(old)])


def test_a_job_that_succeeded_and_removed_its_directory_is_not_rerun(site):
    site.own_file("doomed/x", "")
    old = site.submit("cd; rm -r doomed", f"-wd {site.home_of(site.alice)}/doomed -o /dev/null -j y")
    assert site.said("wait", old)[0] == 0 and rerun(site, old) is None


def test_the_policy_judges_a_rerun_and_a_refusal_takes_no_task(site):
    old = site.ended(site.submit("exit 1", "-t 1-2 -l h_rt=100"))
    with site.settings('[[rule]]\nname = "short"\nmax = { h_rt = "50" }\n'):
        wait_until(lambda: site.said("rerun", f"{old}.2", "--", "-l", "nonsense=1")[0], "a refusal")
        code, shown = site.said("rerun", f"{old}.2")
        assert code == 1 and "was not rerun" in shown and "h_rt" in shown
    assert site.json("rerun", old)[0]["tasks"] == "1-2"


def test_a_reservation_that_ended_is_dropped(site):
    site.configure_scheduler(params="MONITOR=1 DURATION_OFFSET=1")
    reservation = site.run(["qrsub", "-d", "8"], user=site.alice).stdout.split()[3]
    old = site.submit("echo $SGE_DEADLINE; [ -e second ] || { touch second; sleep 99; }", f"-ar {reservation}")
    assert abs(int(site.output(site.ended(old))) - site.why(old)[-1]["end_time"]) <= 3
    (found,) = site.json("rerun", old)
    assert found["changes"] == [{"name": "-ar", "before": reservation, "after": ""}]
    assert site.said("wait", found["job_id"])[0] == 0


@needs_root
def test_another_users_job_is_refused(site):
    old = site.ended(site.submit("exit 1"))
    for user in (site.users[1], site.superuser):
        code, shown = site.said("rerun", old, user=user)
        assert code == 1 and f"belongs to {site.alice}" in shown
    assert not site.state(old + 1)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["999999"], "not in the queue or in accounting"),
        (["x"], "is not a job"),
        (["1.5-2"], "not a task range"),
        (["1", "--", "-t", "1-3"], "JOB.TASKS"),
        (["1", "--", "-sync", "y"], "sgetools wait"),
        (["1", "--", "other.sh"], "keeps the script"),
    ],
)
def test_a_mistake_is_named(site, arguments, words):
    code, shown = site.said("rerun", *arguments)
    assert code == 1 and words in shown


def test_it_explains_when_nothing_was_kept(site):
    with site.settings("[submissions]\nkeep = false\n"):
        site.finish(site.submit("true"))  # By then the watcher has the setting.
        old = site.ended(site.submit("exit 1"))
        assert not list(site.home.glob(f"records/submissions/*/{old}-*"))
        code, shown = site.said("rerun", old)
    assert code == 1 and "this site keeps no submissions" in shown
    site.interactive("qrsh -now n false")
    assert "it was interactive" in site.said("rerun", site.finish(old + 1))[1]


def test_the_deadline_is_the_requests_or_the_queues_and_cannot_be_preset(site):
    left = "from sgetools.resources import time_left; print('left=%s' % time_left())"
    script = f'echo now=$(date +%s); env; {SGETOOLS[0]} -c "{left}"'
    site.add_queue("short.q", h_rt="0:10:00", seq_no=9)
    site.install()
    options = {100: "-l h_rt=100", 600: "-q short.q", None: "-q all.q"}
    for limit, job in [(limit, site.submit(script, f"{text} -v SGE_DEADLINE=5")) for limit, text in options.items()]:
        seen = key_values(site.output(site.ended(job)))
        if limit:
            assert (
                0 <= int(seen["now"]) + limit - int(seen["SGE_DEADLINE"]) < 10 and 0 < limit - float(seen["left"]) < 20
            )
        else:
            assert "SGE_DEADLINE" not in seen and seen["left"] == "None"
    site.run(["qconf", "-dq", "short.q"])
