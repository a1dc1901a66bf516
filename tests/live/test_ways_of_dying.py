"""Every way of dying that a real cell can produce: with watcher and epilog, and with each alone."""

import os
import shutil
from typing import NamedTuple

import pytest
from support import IS_ROOT, Site, python, wait_until

from sgetools.sandbox.tour import TWO_HOGS, start_watcher

SPIN = "sh -c 'while :; do :; done'"
WAIT = "echo up; exec sleep 100"
FILL = "head -c 3000000 /dev/zero > $TMPDIR/big"
FORGERY = """for text in 'mapped signal TSTP to signal KILL' 'now sending signal KILL to pid 1'; do
    echo "$(date '+%m/%d/%Y %T') [0:$(cat $SGE_JOB_SPOOL_DIR/pid)]: $text" >> $SGE_JOB_SPOOL_DIR/trace; done"""
# The line that Linux 6 writes, about a child of this job.
OOM = """sleep 100 & sleep 2; now=$(cut -d' ' -f1 /proc/uptime | tr -d .)0000
    echo "3,901,$now,-;Out of memory: Killed process $! (sleep) total-vm:8412kB, anon-rss:64kB, file-rss:4kB,\
 shmem-rss:0kB, UID:$(id -u) pgtables:56kB oom_score_adj:0" >> $SGE_ROOT/../kmsg; kill -9 $!; wait $!"""
RECURSION = "bash -c 'f() { f; }; f'"


class Way(NamedTuple):
    script: str
    options: str
    expected: dict
    """What the file says. Empty for a success, which has none."""
    why: dict = {}
    """Where `why` knows better."""
    needs: str = ""


def limit(name, value, **more):
    return {"reason": "limit_exceeded", "limit": name, "limit_value": value, **more}


EXIT_1 = {"reason": "exit_status", "exit_status": 1}
WAYS = {
    "h_rt": Way("sleep 100", "-l h_rt=2", limit("h_rt", 2, confidence="observed", limit_source="request")),
    "h_rt with notify": Way("trap '' USR2; sleep 100", "-notify -l h_rt=2", limit("h_rt", 2)),
    "s_rt": Way("exec sleep 100", "-l s_rt=2", limit("s_rt", 2, signal="SIGUSR1")),
    "the queue's h_rt": Way("sleep 100", "-q short.q", limit("h_rt", 3, limit_source="queue", queue="short.q")),
    "the queue's h_vmem": Way(python("bytearray(1 << 30)"), "-q short.q", limit("h_vmem", 2**28, limit_source="queue")),
    "h_vmem in sum": Way(TWO_HOGS, "-l h_vmem=200M", limit("h_vmem", 200 << 20), needs="root"),
    "h_vmem by slots": Way(
        TWO_HOGS, "-l h_vmem=100M -pe smp 2", limit("h_vmem", 200 << 20, limit_slots=2), needs="root"
    ),
    "s_vmem": Way(TWO_HOGS, "-l s_vmem=200M", limit("s_vmem", 200 << 20), needs="root"),
    "h_cpu": Way(f"exec {SPIN}", "-l h_cpu=2", limit("h_cpu", 2)),
    "s_cpu in a child": Way(f"{SPIN}; exit $?", "-l s_cpu=2", limit("s_cpu", 2)),
    "h_fsize": Way(f"exec {FILL}", "-l h_fsize=1M", limit("h_fsize", 1 << 20, confidence="inferred")),
    "h_fsize in a child": Way(f"{FILL}; exit $?", "-l h_fsize=1M", limit("h_fsize", 1 << 20, exit_status=153)),
    "h_fsize in Python": Way(python('open("big", "wb").write(bytes(2**22))'), "-l h_fsize=1M", limit("h_fsize", 2**20)),
    "h_stack": Way(f"exec {RECURSION}", "-l h_stack=1M", limit("h_stack", 1 << 20), needs="kernel log"),
    "Python's allocation": Way(python("bytearray(1 << 30)"), "-l h_vmem=200M", limit("h_vmem", 200 << 20)),
    "h_data, -j y": Way(python("bytearray(1 << 30)"), "-j y -l h_data=99M", limit("h_data", 99 << 20)),
    "Perl's allocation": Way(
        "perl -e '$n = 2**30; $x = 1 x $n'", "-l h_vmem=99M", limit("h_vmem", 99 << 20), {}, "perl"
    ),
    "kill -9": Way("kill -9 $$", "-l h_rt=100,h_cpu=100,h_vmem=1G", {"reason": "signal", "signal": "SIGKILL"}),
    "segfault": Way("kill -SEGV $$", "", {"reason": "signal", "signal": "SIGSEGV"}),
    "exit 137": Way("exit 137", "-l h_vmem=1G,h_cpu=100", {"reason": "exit_status", "exit_status": 137}),
    "exit 100": Way("exit 100", "", {"reason": "exit_status", "exit_status": 100}, {"state": "error"}),
    "an ordinary exception": Way(python("1 / 0"), "-l h_vmem=200M", EXIT_1),
    "MemoryError with no limit": Way(python("raise MemoryError"), "", EXIT_1 | {"cause": "allocation_failed"}),
    "a soft limit survived": Way("trap '' USR1; sleep 4", "-l s_rt=1", {}),
    "a soft limit survived, then a failure": Way("trap '' USR1; sleep 4; exit 1", "-l s_rt=1", EXIT_1),
    "a forged trace": Way(f"{FORGERY}; kill -9 $$", "", {"reason": "signal"}),
    "a bad output path": Way("true", "-o /no/such/file", {"reason": "start_failed"}, {"failed": 26}, "watcher"),
    "a bad directory": Way("true", "-wd /no/such", {"reason": "start_failed"}, {"failed": 28}, "watcher"),
    "a bad shell": Way("true", "-q posix.q -S /no/such", {"reason": "start_failed"}, {"state": "error"}),
    "qdel": Way(WAIT, "", {"reason": "deleted", "confidence": "inferred"}, {"confidence": "observed"}),
    "qdel -f": Way(WAIT, "", {"reason": "deleted"}, {"confidence": "observed"}),
    "qmod -rj": Way(f"[ $RESTARTED = 1 ] && exit; {WAIT}", "", {"reason": "deleted"}, {"reason": "rescheduled"}),
    "a killed shepherd": Way(WAIT, "-r n", {"reason": "host_failure"}, needs="watcher"),
    "a reservation's end": Way("sleep 100", "-ar 1", {"reason": "reservation_ended", "reservation": 1}),
}


def cannot_happen(way):
    return (
        (way.needs == "root" and not IS_ROOT)
        or (way.needs == "perl" and not shutil.which("perl"))
        or (way.needs == "kernel log" and not (IS_ROOT and os.access("/dev/kmsg", os.R_OK)))
    )


def intervene(site, name, job):
    commands = {"qdel": ["qdel", job], "qdel -f": ["qdel", "-f", job], "qmod -rj": ["qmod", "-rj", job]}
    if name in commands or name == "a killed shepherd":
        site.await_output(job)
        site.await_state(job, "r")
        command = commands.get(name) or ["kill", "-9", (site.spool(job) / "pid").read_text().strip()]
        site.run(list(map(str, command)), user=site.alice if name == "qdel" else None)


@pytest.fixture(scope="module", params=["both", "epilog", "watcher"])
def site(request, engine):
    with Site(hosts=2, slots=48) as site:
        site.mode = request.param
        site.add_queue("short.q", seq_no=9, h_rt="0:0:3", h_vmem="256M", hostlist="node1")
        site.add_queue("posix.q", seq_no=9, shell_start_mode="posix_compliant", hostlist="node1")
        site.install()
        if site.mode == "watcher":
            for queue in ("all.q", "short.q", "posix.q"):
                site.configure_queue(queue, prolog="NONE", epilog="NONE")
        site.write("kmsg", "", 0o666)
        for host in site.hosts if site.mode != "epilog" else ():
            start_watcher(site, host)
        site.run(["qrsub", "-d", "68", "-q", "all.q@node1"], user=site.alice)  # It ends a minute early.
        site.jobs = {}
        for name, way in sorted(WAYS.items(), key=lambda item: "-ar" not in item[1].options):
            if not cannot_happen(way):
                queue = "" if "-q " in way.options else "-q all.q@node1 "
                site.jobs[name] = site.submit(way.script, queue + way.options)
        for name, job in site.jobs.items():
            intervene(site, name, job)
        yield site
        assert not site.queues_in_error()


def has(found, expected):
    return {key: str(found.get(key)) for key in expected} == {key: str(value) for key, value in expected.items()}


@pytest.mark.parametrize("name", WAYS)
def test_a_way_of_dying(site, name):
    way = WAYS[name]
    if cannot_happen(way):
        pytest.skip(f"needs {way.needs}")
    job = site.finish(site.jobs[name], 2 if name == "qmod -rj" else 1)
    print(site.accounted(job))  # Shown if there is no record: execd may not have killed it.
    if not way.expected or (way.needs == "watcher" and site.mode == "epilog"):
        assert not site.records(job)
    else:
        (record,) = site.await_records(job)
        assert has(record, way.expected), record
        if (
            site.mode == "watcher"
            or (record["reason"] == "exit_status" and not record.get("cause"))
            or name in ("a bad output path", "a bad directory")
        ):
            assert record["message"] not in site.errors(job) + site.output(job)
        else:
            wait_until(lambda: record["message"] in site.errors(job) + site.output(job), "the owner to be told", 10)
    first, *later = site.why(job)
    assert has(first, (way.expected or {"reason": "completed"}) | way.why), str(first)
    assert [answer["reason"] for answer in later] == (["completed"] if name == "qmod -rj" else [])
    rescheduler = site.superuser if site.is_ocs else None  # 8.1.9 does not keep it.
    assert first.get("by") == {"qdel": site.alice, "qdel -f": site.superuser, "qmod -rj": rescheduler}.get(name)


def test_only_the_task_that_went_over_is_blamed(site):
    script = "[ $SGE_TASK_ID = 2 ] && sleep 100; [ $SGE_TASK_ID = 3 ] && kill -9 $$; true"
    job = site.finish(site.submit(script, "-q all.q -t 1-3 -l h_rt=2"), 3)
    assert [(a["task_id"], a["reason"]) for a in site.why(job)] == [
        (1, "completed"),
        (2, "limit_exceeded"),
        (3, "signal"),
    ]
    assert [record["task_id"] for record in site.await_records(job, 2)] == ["2", "3"]


def test_the_oom_killer(site):
    with site.settings(f'[watcher]\nkernel_log = "{site.directory}/kmsg"'):
        bystander = site.submit("sleep 1; exit 1", "-q all.q")
        job = site.submit(OOM, "-q all.q")
        (record,) = site.await_records(job)
        assert record["reason"] == "out_of_memory" and "Killed process" in record["evidence"]
        assert site.await_records(bystander)[0]["reason"] == "exit_status"
    site.write("kmsg", "", 0o666)


@pytest.mark.parametrize("death", ["limit", "signal"])
def test_a_task_on_another_host(site, death):
    task = {"limit": TWO_HOGS, "signal": "sleep 1; kill -9 $$"}[death]
    if death == "limit" and not IS_ROOT:
        pytest.skip("needs root")
    path = site.write(f"task-{death}.sh", f"#!/bin/sh\n{task}\n", 0o755)
    options = "-q all.q -masterq all.q@node1 -pe mpi 2 -l h_vmem=200M"
    job = site.finish(site.submit(f"qrsh -inherit -nostdin node2 exec {path}; sleep 30", options), 2)
    wait_until(lambda: not site.state(job), "the job to leave")
    (answer,) = site.why(job)
    assert has(answer, {"reason": "parallel_task_failed", "task_host": "node2", "host": "node1"}), answer
    assert answer.get("limit") == {"limit": "h_vmem"}.get(death) and "node2" in answer["message"]
    if site.mode != "epilog":
        (master,) = [record for record in site.await_records(job, 2) if "pe_task_id" not in record]
        assert master["reason"] == "parallel_task_failed"


def test_a_host_that_comes_back_from_a_crash(site):
    job = site.submit(f"[ $RESTARTED = 0 ] || exit 0; {WAIT}", "-q all.q@node2")
    site.await_output(job)
    site.await_state(job, "r")
    site.crash_host("node2")
    site.start_execd("node2")
    site.finish(job, 2)
    if site.mode != "epilog":
        start_watcher(site, "node2")
        assert site.await_records(job)[0]["reason"] == "host_failure"
    assert [answer["reason"] for answer in site.why(job)] == ["host_failure", "completed"]
