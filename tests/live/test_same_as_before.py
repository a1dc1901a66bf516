"""Whatever works with nothing installed works the same with sgetools: one set of work, before and after."""

import re
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pytest
from ordinary_work import BROKEN_BY_ANY_HOOK, BROKEN_BY_ANY_HOOK_ON_OCS, PREAMBLE, UNRELIABLE, WORK
from support import CHECKOUT, Site, needs_root, wait_until

from sgetools.admin.differences import DIFFERENCES
from sgetools.sandbox.tour import start_watcher

pytestmark = needs_root

# The work that may come out otherwise, and the entry of the install's plan that says so.
DIFFERS = {
    "qalter -q": "qalter",
    "an argument like the protocol": "newline",
    "a removed directory": "removed directory",
    "a removed directory, waited for": "removed directory",
    "a renamed output directory": "removed directory",
    "write-protected output": "removed directory",
    "a small h_vmem": "small limit",
    "a time limit": "message",
    "qdel": "message",
}


class Outcome(NamedTuple):
    output: str
    endings: list
    """`failed` and `exit_status` of each accounting record."""


def do(site, phase, names):
    def one(name):
        directory = f"{phase}/{list(WORK).index(name)}"
        jobs = site.home_of(site.alice) / f"{directory}.jobs"
        script = f"mkdir -p {directory} && cd {directory} && : > $JOBS\n{PREAMBLE}\n{WORK[name].script}"
        variables = {"JOBS": str(jobs), "DRMAA": drmaa}
        done = site.run(["sh", "-c", script], user=site.alice, env=variables, timeout=200, check=False)
        return re.sub(r"/(before|after|no-epilog)/", "/", done.stdout + done.stderr), jobs.read_text().split()

    def patiently(name):
        tries = (one(name) for _ in range(3))
        return next((result for result in tries if WORK[name].sign in result[0]), ("failed three times", []))

    drmaa, results = " ".join(site.drmaa), {}
    for group, run in (
        ([n for n in names if n not in UNRELIABLE], one),
        ([n for n in names if n in UNRELIABLE], patiently),
    ):
        with ThreadPoolExecutor(12) as pool:
            results |= zip(group, pool.map(run, group))
    site.finish(site.submit("true", "-q all.q"))  # Accounting has been written up to here.
    return {
        name: Outcome(output, [sorted(record[11:13] for record in site.accounted(job)) for job in jobs])
        for name, (output, jobs) in results.items()
    }


def queue_states(site):
    return [line.split()[::5] for line in site.run(["qstat", "-f"]).stdout.splitlines() if "@" in line]


@pytest.fixture(scope="module", params=["bare", "stock"])
def site(request, engine):
    with Site(hosts=2, slots=32, profile=request.param) as site:
        site.profile = request.param
        site.hurry()
        checkpointing = "ckpt_name migrate\ninterface userdefined\nckpt_dir /tmp\nsignal none\nwhen x\n"
        commands = "".join(f"{name}_command none\n" for name in ("ckpt", "migr", "restart", "clean"))
        site.run(["qconf", "-Ackpt", site.write("checkpointing", checkpointing + commands)])
        site.configure_queue(ckpt_list="migrate")
        broken = (*BROKEN_BY_ANY_HOOK, *(BROKEN_BY_ANY_HOOK_ON_OCS if site.is_ocs else ()))
        site.before = do(site, "before", [name for name in WORK if site.profile == "bare" or name not in broken])
        site.states_before = queue_states(site)
        site.plan = site.install().stderr
        for host in site.hosts:
            start_watcher(site, host)
        # The reader leaves at the site prolog's own line, and then the job waits for another, with or without us.
        site.after = do(site, "after", [name for name in WORK if site.profile == "bare" or "leaves" not in name])
        yield site


@pytest.mark.parametrize("name", WORK)
def test_it_works_the_same(site, name):
    if not (after := site.after.get(name)):
        assert name not in site.before
        return
    before = site.before.get(name)
    assert "in vain" not in after.output and WORK[name].sign in after.output
    if not before or WORK[name].sign not in before.output:
        assert site.profile == "stock"  # The site's own hooks or JSV broke it, and now it works.
    elif (difference := DIFFERS.get(name)) == "message":
        told = [line for line in after.output.splitlines(keepends=True) if line.startswith("sgetools: ")]
        assert told and after._replace(output=after.output.replace("".join(told), "")) == before
    elif name == "a removed directory, waited for":
        assert before.output == "sync: 0\nexited 0\n" and after.output.endswith("aborted\n")
    elif difference == "removed directory":
        assert after.output == before.output == "the next ran\n"
        assert after.endings[0] in ([["26", "0"]], [["28", "0"]]) and after.endings[1:] == before.endings[1:]
    elif difference and after != before:
        assert DIFFERENCES[difference].partition("{")[0] in " ".join(site.plan.split())
    else:
        assert after == before


def test_the_queues_are_as_they_were_and_empty(site):
    assert queue_states(site) == site.states_before and not site.queues_in_error()
    wait_until(lambda: not site.run(["qstat", "-u", "*"]).stdout, "the queue to be empty", 20)


def test_every_difference_is_in_the_docs_and_has_a_case():
    docs = " ".join((CHECKOUT / "docs/install.md").read_text().replace("`", "").split()).lower()
    assert set(DIFFERS.values()) == set(DIFFERENCES) - {"altered"}  # That needs rules: see test_policy_holds.py.
    for text in DIFFERENCES.values():
        assert text.format(options="-q, -masterq, -pe, -P, -ar", altering="-l").lower() in docs


def test_the_views_know_each_host_by_one_name(site):
    aliased = site.engine_name("node2")
    assert aliased.partition(".")[0] != site.run(["hostname"], host="node2").stdout.strip()
    assert [(row["host"], row["watcher"]) for row in site.json("hosts")["hosts"]] == [
        (site.engine_name(host), "ok") for host in site.hosts
    ]
    assert [row["host"] for row in site.json("hosts", "node2")["hosts"]] == [aliased]
    assert "watcher" not in [finding["check"] for finding in site.findings()]
    script = site.write("task", "#!/bin/sh\ntouch $HOME/up; until [ -e $HOME/go ]; do sleep 1; done; kill -9 $$", 0o755)
    task = f"qrsh -inherit -nostdin {aliased} exec {script}"
    job = site.submit(task, f"-S /bin/sh -q all.q -masterq all.q@{site.engine_name()} -pe mpi 2")
    wait_until((site.home_of(site.alice) / "up").exists, "the task to start")
    hosts = lambda: {process["host"] for process in site.json("job", job)["processes"]}  # noqa: E731
    wait_until(lambda: hosts() == {site.engine_name(), aliased}, "both hosts' processes", 20)
    (site.home_of(site.alice) / "go").touch()
    # A task's end reaches qmaster with its host's next load report.
    wait_until(lambda: len(site.accounted(job)) == 2, "the job to end", 200)
    assert {record["host"] for record in site.await_records(job, 2)} == {site.engine_name(), aliased}
    assert site.why(job)[0]["task_host"] == aliased
    assert job in [row["job_id"] for row in site.json("jobs", "--all", "--host", "node2")]


def test_doctor_finds_a_stock_cell_in_order(site):
    # The checkout and its interpreter are wherever the person who runs the tests has them.
    found = [
        each for each in site.findings("--probe", user=site.alice) if each["check"] not in ("permissions", "reach")
    ]
    assert [each["check"] for each in found] == []


def test_without_the_epilog_a_removed_directory_makes_no_difference(site):
    site.install("--no-epilog")
    if site.profile == "bare":
        assert do(site, "no-epilog", BROKEN_BY_ANY_HOOK) == {name: site.before[name] for name in BROKEN_BY_ANY_HOOK}
    else:
        assert do(site, "no-epilog", ["a binary"]) == {"a binary": site.before["a binary"]}
