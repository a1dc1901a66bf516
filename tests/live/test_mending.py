"""From failures to finished work, on a stock cell with a site's own hooks and JSV."""

import collections
import contextlib
import os
import shutil

import pytest
from support import CHECKOUT, SGETOOLS, Site, needs_root, python, wait_until

from sgetools.sandbox.tour import set_up, start_watcher

TASKS = range(5, 603, 3)
HUNGRY, SLOW = (11, 95, 98, 302, 431), (8, 50, 131)
SNAKEFILE = """
rule all:
    input: "sum.txt"
rule small:
    output: "small.txt"
    resources: mem_mb=1500
    shell: "echo 1 > {output}"
rule hungry:
    output: "hungry.txt"
    resources: mem_mb=1500
    shell: "%s; echo 2 > {output}"
rule quiet:
    output: "quiet.txt"
    log: "quiet.log"
    resources: mem_mb=1500
    shell: "%s 2> {log}; echo 3 > {output}"
rule sum:
    input: "small.txt", "hungry.txt", "quiet.txt"
    output: "sum.txt"
    resources: mem_mb=1500
    shell: "cat {input} > {output}"
"""


@contextlib.contextmanager
def make_site():
    with Site(hosts=2, slots=8, profile="stock") as site:
        site.hurry()
        set_up(site)
        yield site


@needs_root
@pytest.mark.spoils_the_cell
def test_an_array_that_dies_of_memory_time_and_a_crashed_host_is_completed_by_wait(site):
    script = f"""case $SGE_TASK_ID in
    {"|".join(map(str, HUNGRY))}) {python("bytearray(300 << 20)")} || exit ;;
    {"|".join(map(str, SLOW))}) sleep 40 ;;
    5[7-9]?|60?) case $HOSTNAME in node2*) [ -e crashed ] || {{ touch doomed.$SGE_TASK_ID; sleep 999; }} ;; esac ;;
    esac
    echo $SGE_TASK_ID $SGE_TASK_FIRST $SGE_TASK_LAST $SGE_TASK_STEPSIZE >>succeeded"""
    job = site.submit(script, "-S /bin/sh -t 5-602:3 -l h_vmem=200M,h_rt=25")
    log, home = site.write("wait.log", ""), site.home_of(site.alice)
    waiting = site.spawn([*SGETOOLS, "wait", str(job), "--retry", "3"], user=site.alice, log=log)

    def only_the_doomed_run_on_node2():
        rows = [line.split() for line in site.run(["qstat", "-u", "*"]).stdout.splitlines()[2:]]
        there = {row[-1] for row in rows if "node2" in row[7]}
        doomed = {path.suffix[1:] for path in home.glob("doomed.*")}
        return doomed and there <= doomed | set(map(str, SLOW)) and all("q" not in row[4] for row in rows)

    wait_until(only_the_doomed_run_on_node2, "the array's end", 400)
    site.crash_host("node2")
    site.own_file("crashed", "")
    site.start_execd("node2")
    start_watcher(site, "node2")
    wait_until(
        lambda: ": completed" in log.read_text().rpartition("reruns")[2].strip().rpartition("\n")[2], "the wait", 400
    )
    assert waiting.wait() == 0, log.read_text()
    assert sorted((home / "succeeded").read_text().splitlines()) == sorted(f"{task} 5 602 3" for task in TASKS)
    first = site.why(job)
    assert {each.get("limit", each["reason"]) for each in first} == {"completed", "h_vmem", "h_rt", "host_failure"}
    jobs = [row["job_id"] for row in site.json("jobs") if row["job_id"] >= job]
    answers = site.json("why", *jobs)
    assert collections.Counter(each["task_id"] for each in answers if each["reason"] == "completed") == dict.fromkeys(
        TASKS, 1
    )
    print(log.read_text())


def test_a_parallel_job_whose_tasks_are_killed_at_h_rt_is_retried_although_its_script_exits_with_0(site):
    script = "qrsh -inherit $(tail -1 $PE_HOSTFILE | cut -d' ' -f1) 'sleep 12; echo done' & wait"
    job = site.submit(script, "-S /bin/sh -V -pe mpi 2 -l h_rt=4")
    code, shown = site.said("wait", job, "--retry", 1)
    assert code == 0 and "limit_exceeded h_rt" in shown and "done" in site.output(job + 1), shown


@pytest.mark.skipif(not shutil.which("snakemake"), reason="needs Snakemake, which scripts/corpus installs")
def test_a_snakemake_run_finishes_through_the_profile_after_a_rule_dies_at_h_vmem(site):
    hog = python("bytes(1800 << 20)")
    work = site.own_file("workflow/Snakefile", SNAKEFILE % (hog, hog)).parent
    profile = shutil.copytree(CHECKOUT / "examples/snakemake", site.directory / "profile")
    snakemake = os.environ.get("SNAKEMAKE", "snakemake")
    done = site.run([snakemake, "--profile", profile], user=site.alice, cwd=work, timeout=500, check=False)
    assert done.returncode == 0 and (work / "sum.txt").read_text() == "1\n2\n3\n", done.stderr
    runs = collections.defaultdict(list)
    for answer in site.json("why", *(path.name for path in sorted(work.glob("logs/*/*"), key=os.path.getmtime))):
        runs[answer["job_name"]].append(answer.get("limit", answer["reason"]))
    assert runs == {
        "smk.small": ["completed"],
        "smk.hungry": ["h_vmem", "completed"],
        "smk.quiet": ["exit_status", "completed"],
        "smk.sum": ["completed"],
    }
