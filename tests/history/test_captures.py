"""Every row of captures/README.md, for both engines: from the node's files, from accounting, and from both."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from support import CAPTURES, ENGINES

from sgetools.diagnosis.evidence import OutputEvidence
from sgetools.diagnosis.output import Output, last_failure
from sgetools.diagnosis.recording import make_record
from sgetools.diagnosis.rules import diagnose
from sgetools.gridengine.cell import Cell
from sgetools.gridengine.job_details import parse_job_details
from sgetools.gridengine.job_list import parse_job_list
from sgetools.gridengine.messages import parse_message
from sgetools.gridengine.spool import JobSpool
from sgetools.history.one_job import read_job
from sgetools.history.sources import Sources
from sgetools.home.places import Home
from sgetools.node.attempt_setup import read_attempt
from sgetools.node.gather import read_evidence
from sgetools.records.abort_reason import dump_record
from sgetools.records.store import RecordStore
from sgetools.system.text import decode
from sgetools.views.why import explain

SOGE, OCS = ENGINES
RIGHT = {
    "1": "completed", "2": "completed", "3": "limit_exceeded h_rt", "4": "limit_exceeded s_rt",
    "5": "limit_exceeded h_cpu", "6": "limit_exceeded s_cpu", "7": "exit_status 1", "8": "limit_exceeded h_vmem",
    "9": "limit_exceeded s_vmem", "10": {SOGE: "completed", OCS: "limit_exceeded h_rss"},
    "11": "limit_exceeded h_fsize", "12": "signal SIGKILL", "13": "exit_status 137", "14": "signal SIGSEGV",
    "15": "start_failed", "16": "start_failed", "17": "start_failed", "18": "exit_status 100",
    "19.1": "limit_exceeded h_rt", "19.2": "limit_exceeded h_rt", "20.1": "completed",
    "20.2": "limit_exceeded h_vmem", "20.3": "completed", "21": "deleted", "22": "deleted", "23": "rescheduled",
}  # fmt: skip


def right(engine, job):
    return RIGHT[job][engine] if isinstance(RIGHT[job], dict) else RIGHT[job]


def text_of(engine, name):
    return decode((CAPTURES / engine / name).read_bytes())


@pytest.fixture(scope="module", params=ENGINES)
def laid_out(request, tmp_path_factory):
    """The captures where the engine had them, with the times that they had."""
    engine, root = request.param, tmp_path_factory.mktemp("cell")
    common, node, master = root / "default/common", root / "node1", root / "qmaster"
    for directory in (common, node / "active_jobs", master, root / "home/records"):
        directory.mkdir(parents=True)
    for path in (*(CAPTURES / engine).glob("accounting*"), *(CAPTURES / engine).glob("reporting*")):
        shutil.copy(path, common)
    (common / "bootstrap").write_text(f"qmaster_spool_dir {master}\n")
    for name, target in (("execd-messages", node / "messages"), ("qmaster-messages", master / "messages")):
        shutil.copy(CAPTURES / engine / name, target)
        written = parse_message(text_of(engine, name).splitlines()[-1]).time
        os.utime(target, (written, written))
    for job in (CAPTURES / engine / "jobs").iterdir():
        spool = JobSpool(str(shutil.copytree(job, node / "active_jobs" / job.name.partition(".")[2])))
        began = parse_message(text_of(engine, "execd-messages").splitlines()[0]).time
        os.utime(f"{spool.path}/config", (began, began))
    return engine, root


def evidence_of(root, job):
    spool = JobSpool(f"{root}/node1/active_jobs/{job if '.' in job else job + '.1'}")
    return read_evidence(spool, read_attempt(spool, None))


def node_record(root, job):
    evidence = evidence_of(root, job)
    verdict = diagnose(evidence)
    return verdict and make_record(evidence, verdict)


@pytest.mark.parametrize("job", [job for job in RIGHT if job not in ("15", "16")])
def test_from_the_nodes_files(laid_out, job):
    engine, root = laid_out
    record = node_record(root, job)
    label, confidence = (record.outcome.label, record.verdict.confidence) if record else ("completed", "observed")
    assert label == ("deleted" if job == "23" else right(engine, job))
    assert confidence == ("inferred" if job in ("5", "6", "11", "21", "22", "23") else "observed")


def test_a_failed_allocation_given_its_error_output(laid_out):
    errors = 'Traceback (most recent call last):\n  File "<string>", line 1, in <module>\nMemoryError\n'
    verdict = diagnose(evidence_of(laid_out[1], "7")._replace(output=OutputEvidence(last_failure(Output(errors), 1))))
    assert (verdict.limit, verdict.limit_value, verdict.confidence) == ("h_vmem", 200 << 20, "inferred")


def answers(root, job):
    sources = Sources(Cell({"SGE_ROOT": str(root)}), Home(f"{root}/home"))
    sources.qmaster.is_away = True
    number, _, task = job.partition(".")
    return [answer.record for answer in explain(read_job(sources, int(number), int(task or 0)), sources)]


@pytest.mark.parametrize("with_records", [False, True])
def test_with_qmasters_files(laid_out, with_records):
    engine, root = laid_out
    store = RecordStore(f"{root}/home/records")
    shutil.rmtree(store.jobs, ignore_errors=True)
    for job in RIGHT.keys() - {"15", "16"} if with_records else ():
        if record := node_record(root, job):
            store.write(store.path_of(evidence_of(root, job).attempt.name), dump_record(record))
    found = {job: answers(root, job) for job in RIGHT}
    expected = {job: [right(engine, job)] for job in RIGHT} | {"23": ["rescheduled", "completed"]}
    assert {job: [record.outcome.label for record in found[job]] for job in RIGHT} == expected
    deletions = [found[job][0].verdict for job in ("21", "22")]
    assert [(verdict.by, verdict.confidence) for verdict in deletions] == [("alice", "observed"), ("root", "observed")]
    assert found["23"][0].verdict.by == {SOGE: None, OCS: "root"}[engine]
    assert (found["15"][0].verdict.cause, found["15"][0].verdict.subject) == ("no_output_directory", "/nonexistent")


@pytest.mark.parametrize("engine", ENGINES)
def test_why_needs_no_cell_for_an_accounting_file(engine):
    (path,) = (CAPTURES / engine).glob("accounting*")
    command = [sys.executable, "-m", "sgetools", "why", "h_rt.o3", "--json", "--accounting", path]
    (answer,) = json.loads(subprocess.run(command, env={}, capture_output=True, check=True).stdout)
    assert (answer["limit"], answer["limit_value"], answer["confidence"]) == ("h_rt", 3, "inferred")


@pytest.mark.parametrize("engine", ENGINES)
def test_qstat(engine):
    listed = {row.job_id: row for row in parse_job_list(text_of(engine, "qstat-r.xml"))}
    assert (listed[24].name, listed[24].state, listed[24].requests) == ("pending<big", "pending", {"gpu": "9"})
    assert (listed[1].host, listed[1].slots, listed[15].state) == ("node1", 4, "error")
    running = parse_job_details(text_of(engine, "qstat-j-running.xml"))[1]
    assert (running.hard["global"]["scratch"], running.pe, running.task_range) == ("88G", "smp 2-4", None)
    assert running.environment["LATIN"] == "caf\ufffd" and running.tasks[1].usage["maxvmem"] > 0
    assert parse_job_details(text_of(engine, "qstat-j-array.xml"))[20].task_range == range(1, 4)
    assert "/nonexistent/x" in parse_job_details(text_of(engine, "qstat-j-error.xml"))[15].tasks[1].errors[0]
    assert "offers only" in parse_job_details(text_of(engine, "qstat-j-pending.xml"))[24].scheduler_says[0]
    assert parse_job_details(text_of(engine, "qstat-j-unknown.xml")) == {}
