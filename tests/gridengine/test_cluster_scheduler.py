"""What Open Cluster Scheduler says and refuses, from its captures. These hold where only 8.1.9 can be run."""

import json
import os
import shutil
import subprocess
from types import SimpleNamespace

import pytest
from support import CAPTURES

from sgetools.admin.deploy import entry_scripts
from sgetools.diagnosis.evidence import Limit
from sgetools.grants.job_notes import JobNotes
from sgetools.grants.requests import SlaveRules, resolve_requests
from sgetools.gridengine.accounting import parse_entry
from sgetools.gridengine.attributes import parse_attributes
from sgetools.gridengine.complexes import parse_complexes
from sgetools.gridengine.engines import Capabilities, Engine
from sgetools.gridengine.job_details import parse_job_details
from sgetools.gridengine.job_list import parse_job_list
from sgetools.gridengine.schedule import latest_debits
from sgetools.gridengine.spool import JobSpool
from sgetools.home.installation import Installation, Setting, write_installation
from sgetools.home.places import Home
from sgetools.hooks.engine_ids import ids_in_environment
from sgetools.jsv.protocol import Conversation, encode_answer
from sgetools.jsv.qsub_options import submission_for
from sgetools.jsv.server import ServerVerifier
from sgetools.node.attempt_setup import read_attempt

OCS = CAPTURES / "ocs-9.1.4"
SITE = OCS / "site"
ENGINE = Engine.from_help((OCS / "version.txt").read_text())
COMPLEXES = parse_complexes((OCS / "qconf-sc.txt").read_text())


def spool_of(name, execd_spool):
    (source,) = SITE.glob(f"{name}.*")
    return JobSpool(str(shutil.copytree(source, execd_spool / "active_jobs" / source.name.partition(".")[2])))


def submissions():
    for text in (OCS / "jsv-input.txt").read_bytes().split(b"START\n")[1:]:
        conversation = Conversation()
        conversation.greet(wants_environment=True)
        conversation.receive(text.removesuffix(b"QUIT\n"))
        yield conversation.next_event()


def test_the_table_knows_the_engines_and_is_careful_with_others():
    assert ENGINE.has_been_run and ENGINE.capabilities.needs_shepherd_script
    assert not Engine.from_help((CAPTURES / "soge-8.1.9/version.txt").read_text()).capabilities.passes_loader_variables
    assert Engine("OCS", "9.2.0").capabilities == ENGINE.capabilities and not Engine("OCS", "9.2.0").has_been_run
    assert Engine("UGE", "8.6.0").capabilities == Engine.from_help("").capabilities == Capabilities()


def test_the_jsv_sends_no_serial_job_a_line_that_the_engine_refuses(tmp_path, monkeypatch):
    refused = {
        case["line"].split()[1] for case in json.loads((SITE / "jsv-answers.json").read_text()) if case["refusal"]
    }
    home = Home(str(tmp_path))
    os.mkdir(home.state)
    # The real one starts a thread that keeps asking qmaster.
    captured = SimpleNamespace(current=lambda: (COMPLEXES, True), hurry=lambda: None)
    monkeypatch.setattr("sgetools.jsv.server.FreshComplexes", lambda *_: captured)
    write_installation(home, Installation({"SGE_ROOT": str(tmp_path)}, ENGINE, "", "", [], ""))
    verifier = ServerVerifier(home)
    answers = [encode_answer(verifier.verify(job)).decode() for job in submissions() if "pe_name" not in job.parameters]
    assert len(answers) > 20 and all(answer.endswith("CORRECT\n") for answer in answers) and refused
    assert not {word for answer in answers for word in answer.split()} & refused


def test_policy_try_makes_up_the_binding_that_the_engine_sends():
    real, tried = (
        next(submissions()).parameters,
        submission_for(["job"], "alice", "", COMPLEXES, engine=ENGINE).parameters,
    )
    names = [name for name in real if name.startswith("b") and name != "b"]
    assert len(names) == 9 and [tried[name] for name in names] == [real[name] for name in names]
    options = "-bamount 2 -btype host -dept physics -par 2 -sync r job"
    assert submission_for(options.split(), "alice", "", COMPLEXES).parameters["bamount"] == "2"


def test_scoped_totals_are_the_schedulers():
    listed = {job.job_id: job for job in parse_job_list((SITE / "qstat-r-scoped.xml").read_text())}[2]
    rules = SlaveRules.of(parse_attributes((SITE / f"qconf-sp-{listed.pe}.txt").read_text()))
    debits = {debit.resource: debit.amount for debit in latest_debits(str(SITE / "schedule"), 2, 1)}
    assert resolve_requests(listed.scoped_requests, COMPLEXES).granted(3, rules) == debits
    assert debits["scratch"] == 7 << 30


def test_only_qstat_has_the_master_hosts_ids(tmp_path):
    spool = spool_of("two_hosts", tmp_path)
    assert spool.spans_hosts and ids_in_environment(["card"], spool.environment_lines()) == {"card": ["b0"]}
    task = parse_job_details((SITE / "qstat-j-two-hosts.xml").read_text())[1].tasks[1]
    assert task.resource_ids["card", spool.host] == ["a0", "a1"]


def test_summed_and_garbled_limits_are_read_as_the_requests(tmp_path):
    requests = resolve_requests({"global": {"h_vmem": "100M", "h_cpu": "100", "h_rss": "50M"}}, COMPLEXES)
    limits = read_attempt(spool_of("forks", tmp_path), JobNotes("alice", requests)).limits
    amounts = {"h_vmem": 100 << 20, "h_cpu": 100, "h_rss": 50 << 20}
    assert limits == {name: Limit(amount, "request", 3) for name, amount in amounts.items()}


def test_a_job_that_left_no_directory_for_the_epilog_has_not_failed():
    lines = (SITE / "accounting.jsonl").read_bytes().splitlines()
    assert [(json.loads(line)["failed"], parse_entry(line).failed) for line in lines] == [(28, 0), (28, 28)]


@pytest.mark.parametrize(
    "job, lines, corrections",
    [
        ("no_terminal", "", ""),
        ("no_terminal", "prolog=/p", "pty=3"),
        ("scoped", "prolog=/p", ""),
        ("scoped", "epilog=/e job_owner=nobody min_uid=1000", "min_uid=0 min_gid=0"),
        ("scoped", "epilog=/e job_owner=root min_gid=1", "prolog=none epilog=none"),
        ("scoped", "epilog=/e job_owner=nobody min_uid=a[$(>ran)]", "prolog=none epilog=none"),
    ],
)
def test_the_shepherd_script_corrects_config_and_becomes_the_shepherd(tmp_path, job, lines, corrections):
    spool, common = spool_of(job, tmp_path), tmp_path / "default/common"
    for directory in (common, tmp_path / "bin/arch"):
        directory.mkdir(parents=True)
    (common / "bootstrap").write_text(f"binary_path {tmp_path}/bin\nadmin_user none\n")
    (tmp_path / "bin/arch/sge_shepherd").symlink_to(shutil.which("sh"))
    settings = [Setting("", "shepherd_cmd", "NONE", "ours")]
    script = entry_scripts(Installation({"SGE_ROOT": str(tmp_path)}, ENGINE, "", "", settings, ""), Home(""), "")
    (tmp_path / "shepherd").write_bytes(script["shepherd"])
    with open(f"{spool.path}/config", "a") as config:
        config.write("".join(f"{line}\n" for line in lines.split()))
    before = spool.read("config")
    done = subprocess.run(
        ["bash", tmp_path / "shepherd", "-c", "echo $0"], cwd=spool.path, capture_output=True, text=True
    )
    assert done.stdout == f"sge_shepherd-{spool.job_id}\n" and not os.path.exists(f"{spool.path}/ran")
    assert spool.read("config").removeprefix(before).split() == corrections.split()
