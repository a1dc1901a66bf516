"""Each view against qstat and qacct, as the owner, as another user and as a manager."""

import contextlib
import json

import pytest
from support import CHECKOUT, IS_ROOT, Site, needs_root, python, wait_until

from sgetools.gridengine.attributes import parse_attributes
from sgetools.sandbox.tour import set_up

BURN = python("import time\nwhile time.process_time() < 1: pass")
SCRIPT = "sgetools progress 40 'half, =way'; echo top secret; sleep 600"


@contextlib.contextmanager
def make_site():
    with Site(hosts=2) as site:
        set_up(site)
        site.write(site.home / "sgetools.toml", '[watcher]\ninterval = 1\n[devices.gpu]\nids = [0, 1]\nvariables = "V"')
        burner = site.write("burn", f"#!/bin/sh\n{BURN}\n", 0o755)
        options = "-l gpu=1,scr=1G,h_rt=1000,h_vmem=2G -pe mpi 4 -v KEY=hidden -masterq all.q@node1"
        site.running = site.submit(SCRIPT, options, arguments=["private"])
        site.array = site.submit("[ $SGE_TASK_ID -gt 7 ] && sleep 600; exit $((SGE_TASK_ID % 2))", "-t 1-10 -tc 2")
        site.parallel = site.submit(f"qrsh -inherit -nostdin node2 {burner}; {BURN}", "-pe mpi 2 -masterq all.q@node1")
        site.wasteful = site.submit("sleep 6", "-pe smp 4 -l h_vmem=2G")
        site.killed = site.submit("echo last words; sleep 600", "-l h_rt=1")
        site.blocked, site.later = (
            site.submit("true", f"-hold_jid {site.running}"),
            site.submit("true", "-a 203501010000"),
        )
        site.bobs = site.submit("true", "-l gpu=9", user=site.users[-1])
        site.finish(site.array, 7), site.finish(site.killed), site.finish(site.parallel, 2), site.finish(site.wasteful)
        site.await_output(site.running)
        wait_until(lambda: not site.state(site.wasteful), "the finished jobs to leave")
        yield site


def qacct(site, job):
    blocks = site.run(["qacct", "-j", str(job)]).stdout.split("=" * 62)[1:]
    return [parse_attributes(block) for block in blocks]


def numbers(site, *options):
    return [row["job_id"] for row in site.json("jobs", *options)]


def test_jobs_agrees_with_qstat_and_qacct(site):
    rows = {row["job_id"]: row for row in site.json("jobs", "--all")}
    listed = [line.split() for line in site.run(["qstat", "-u", "*"]).stdout.splitlines()[2:]]
    states = {"r": "running", "qw": "pending", "hqw": "held"}
    assert {job for job, row in rows.items() if not row["end_time"]} == {int(fields[0]) for fields in listed}
    assert all(states[f[4]] in rows[int(f[0])]["task_states"] and rows[int(f[0])]["owner"] == f[3] for f in listed)
    (accounted,), killed = qacct(site, site.killed), rows[site.killed]
    assert (killed["host"], killed["wallclock"]) == (accounted["hostname"], int(accounted["ru_wallclock"].rstrip("s")))
    assert (killed["state"], killed["reason"], killed["limit"]) == ("failed", "limit_exceeded", "h_rt")
    assert rows[site.array]["task_states"] == {"running": 2, "pending": 1, "failed": 4, "completed": 3}
    assert rows[site.running]["percent"] == 40 and rows[site.running]["priority"] > 0
    assert [(rows[job]["eligible"], rows[job]["diagnosis"][:13]) for job in (site.blocked, site.later, site.bobs)] == [
        (False, "waits for job"),
        (False, "waits for its"),
        (True, "(-l gpu=9) ca"),
    ]


def test_filters_columns_sorting_and_the_summary(site):
    assert (site.bobs in numbers(site)) == (not IS_ROOT) and site.bobs in numbers(site, "-u", site.users[-1])
    assert numbers(site, "--reason", "h_rt") == [site.killed] and numbers(site, "-s", "held") == [site.blocked]
    assert numbers(site, "-l", "scr=1024M") == [site.running] and numbers(site, "-N", "other*") == []
    assert site.parallel in numbers(site, "--host", "node2", "-q", "all.*") and numbers(site, "--until", "1h") == []
    assert site.killed not in numbers(site, "--since", "2099-01-01")
    assert numbers(site, "--sort=-id") == numbers(site)[::-1]
    table = site.sgetools("jobs", "-s", "held", "-o", "id,user", user=site.alice).stdout
    assert table.split() == ["JOB", "USER", str(site.blocked), site.alice, "1", "job:", "1", "held"]
    assert site.json("jobs", "--all", "--summary") == {
        "running": 2,
        "pending": 2,
        "held": 1,
        "failed": 1,
        "completed": 2,
    }


def test_a_running_job_in_depth(site):
    wait_until(lambda: site.json("job", site.running)["processes"], "the watcher's snapshot")
    view = site.json("job", site.running)
    shares = [line.split()[:2] for line in (site.spool(site.running) / "pe_hostfile").read_text().splitlines()]
    assert [[share["host"], str(share["slots"])] for share in view["allocations"]] == shares
    assert {item["name"]: item["granted"] for item in view["resources"]}.items() >= {
        "scratch": 4 << 30,
        "gpu": 1,
    }.items()
    assert view["progress"] == {"percent": 40, "message": "half, =way"} and 800 < view["time_left"] < 1000
    assert view["devices"] == [{"host": "node1", "name": "gpu", "id": "0"}] and view["usage"][2]["available"] == 8 << 30
    assert "sleep" in [process["name"] for process in view["processes"]] and view["output"][0]["text"] == "top secret\n"
    assert site.sgetools("job", site.running, "--script", user=site.alice).stdout == f"#!/bin/sh\n{SCRIPT}\n"
    assert "top secret" in site.sgetools("job", site.running, user=site.alice).stdout


def test_finished_jobs_in_depth(site):
    parallel, killed, wasteful = (site.json("job", job) for job in (site.parallel, site.killed, site.wasteful))
    total = sum(float(record["cpu"].rstrip("s")) for record in qacct(site, site.parallel))
    assert total > 1.8 and parallel["usage"][1]["used"] == pytest.approx(total, abs=0.02)
    assert [line["event"] for line in killed["activity"]] == ["submitted", "started", "ended"]
    assert killed["output"][0]["text"] == "last words\n"
    assert "of its 4 cores" in wasteful["waste"][0] and "times the memory" in wasteful["waste"][1]


@needs_root
def test_others_see_the_row_and_the_reason_and_managers_see_all(site):
    def seen_by(user):
        return "".join(
            site.sgetools("job", site.running, *more, user=user, check=False).stdout
            for more in ([], ["--json"], ["--script"])
        )

    secrets = ("private", "hidden", "top secret", "half")
    assert not any(word in seen_by("bob") for word in secrets) and "running" in seen_by("bob")
    assert site.json("job", site.killed, user="bob")["attempts"][0]["limit"] == "h_rt"
    site.run(["qconf", "-am", "bob"])
    assert all(word in seen_by("bob") for word in secrets)
    site.run(["chmod", "600", f"job.o{site.running}"], user="alice")
    assert site.json("job", site.running, user="bob")["output"][0]["problem"] == "Permission denied"
    site.run(["qconf", "-dm", "bob"])


def test_tasks(site):
    def tasks(*options):
        return [row["task_id"] for row in site.json("tasks", site.array, *options)]

    statuses = {int(record["taskid"]): int(record["exit_status"]) for record in qacct(site, site.array)}
    assert {row["task_id"]: row["exit_status"] for row in site.json("tasks", site.array, "-t", "-7")} == statuses
    assert (tasks("-t", "8-"), tasks("-t", "1-10:3"), tasks("-s", "running")) == ([8, 9, 10], [1, 4, 7, 10], [8, 9])
    assert tasks("--exit", "0") == [2, 4, 6] and tasks("-r", "exit_status", "-N", "*.3") == [3]
    assert site.sgetools("tasks", site.array, "--failed", "--ranges", user=site.alice).stdout == "1\n3\n5\n7\n"


@pytest.mark.spoils_the_cell
def test_hosts_agrees_with_qhost_and_gives_a_queues_error_its_cause(site):
    site.add_queue("broken.q", seq_no=99, hostlist="node2", prolog="/bin/false")
    job = site.finish(site.submit("true", "-q broken.q"))
    site.run(["qdel", str(job)])
    view = site.json("hosts")
    for host in view["hosts"]:
        left = site.run(["qhost", "-F", "gpu", "-h", host["host"]]).stdout.rpartition("gpu=")[2]
        assert [item["capacity"] - item["used"] for item in host["consumables"] if item["name"] == "gpu"] == [
            float(left)
        ]
        assert host["watcher"] == "ok" and host["memory_total"] > 1 << 29
    assert sum(host["slots_used"] for host in view["hosts"]) == 6 and view["hosts"][1]["state"] == "error"
    assert [(row["used"], row["capacity"]) for row in view["resources"] if row["name"] == "lic"] == [(6, 100000)]
    assert f"job {job}'s failure" in site.sgetools("hosts", user=site.alice).stdout


def test_report_agrees_with_qacct(site):
    records = qacct(site, "*")
    aborts = [record for record in records if (record["failed"], record["exit_status"]) != ("0", "0")]
    total = site.json("report", "--since", "7d")["total"]
    assert (total["jobs"], total["aborts"]) == (len(records) - 1, len(aborts))  # One record is a parallel task's.
    assert total["core_seconds_lost"] == sum(int(r["ru_wallclock"].rstrip("s")) * int(r["slots"]) for r in aborts)
    for by in ("user", "queue", "host"):
        assert sum(row["jobs"] for row in site.json("report", "--by", by)["rows"]) == total["jobs"]


@pytest.mark.spoils_the_cell
def test_what_was_deleted_while_it_waited_is_listed_and_has_no_exit_status(site):
    plain, array = site.submit("true", "-h"), site.submit("true", "-h -t 1-4")
    site.run(["qdel", str(plain), f"{array}.2"], user=site.alice)
    wait_until(lambda: numbers(site, "-r", "deleted")[-2:] == [plain, array], "the job log")
    for job in (plain, array):
        (row,), view = [row for row in site.json("jobs") if row["job_id"] == job], site.json("job", job)
        assert (row["task_states"], row["exit_status"]) == (view["task_states"], None) and row["task_states"][
            "failed"
        ] == 1


@pytest.mark.spoils_the_cell
def test_a_rerun_shows_its_latest_host_and_its_first_submission(site):
    job = site.submit("[ $RESTARTED = 0 ] || exit 0; echo up; sleep 600", "-soft -q all.q@node2")
    site.await_output(job)
    site.await_state(job, "r")
    site.run(["qmod", "-d", "all.q@node2"]), site.run(["qmod", "-rj", str(job)], check=False)
    view = site.json("job", site.finish(job, 2))
    site.run(["qmod", "-e", "all.q@node2"])
    assert (view["host"], view["activity"][0]["event"], view["failed_attempts"]) == ("node1", "submitted", 1)


@pytest.mark.parametrize("words, nearest", [("hosts nod1", "node1"), ("jobs -l h_vmen", "h_vmem")])
def test_a_typo_is_not_an_empty_answer(site, words, nearest):
    assert f"Did you mean {nearest}?" in site.sgetools(*words.split(), check=False).stderr


@pytest.mark.spoils_the_cell
def test_the_example_job_reports_its_progress(site):
    job = site.finish(site.submit((CHECKOUT / "examples/jobs/granted.sh").read_text()))
    assert (site.output(job), site.errors(job)) == (f"asked for 2G a slot, and has {4 << 30} bytes on this host\n", "")


@pytest.mark.spoils_the_cell
def test_the_number_of_requests_does_not_grow_with_the_jobs(site):

    def requests():
        with site.counted_clients() as calls:
            site.json("jobs"), site.json("hosts"), site.json("job", site.running), site.json("tasks", site.array)
        return len(calls)

    before = requests()
    site.run(["sh", "-c", "for i in $(seq 40); do qsub -h -b y true; done"], user=site.alice)
    assert 0 < requests() == before


@pytest.mark.parametrize("how", ["hung", "down"])
def test_history_without_qmaster(engine, how):
    with Site() as site:
        job = site.finish(site.submit("true"))
        pid = (site.qmaster_spool / "qmaster.pid").read_text().strip()
        site.run(["kill", "-STOP" if how == "hung" else "-KILL", pid])
        done = site.sgetools("jobs", "--json", user=site.alice, timeout=30)
        assert [row["job_id"] for row in json.loads(done.stdout)] == [job] and "Only history is shown" in done.stderr
        assert site.sgetools("hosts", check=False, timeout=30).returncode == 1
