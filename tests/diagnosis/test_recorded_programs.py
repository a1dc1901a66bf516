"""The corpus of real programs from their recorded output, for machines that lack them."""

import json
import re
import signal

import pytest
from programs.corpus import JOBS
from programs.record import RECORDED

from sgetools.diagnosis.evidence import AttemptSetup, Evidence, Limit, OutputEvidence
from sgetools.diagnosis.output import Output, dead_step, last_failure, may_show_a_dead_step
from sgetools.diagnosis.program_rules import warning_for
from sgetools.diagnosis.rules import diagnose
from sgetools.diagnosis.script import parse_script
from sgetools.gridengine.spool import Usage
from sgetools.gridengine.values import parse_number

RUNS = json.loads(RECORDED.read_text())


@pytest.mark.parametrize("name", RUNS)
def test_the_cause(name):
    job, run = JOBS[name], RUNS[name]
    shell = re.findall(r"-S (\S+)", job.options) or ["/usr/bin/tcsh" * ("csh.q" in job.options)]
    script, status = parse_script(job.text, shell[0]), run["exit_status"]
    errors, printed = "\n".join(run["errors"]), "\n".join(run["output"])
    output = Output(printed) if "-j y" in job.options else Output(errors, printed, script.is_run_by_csh)
    requests = re.findall(r"([hs]_\w+)=(\w+)", job.options)
    limits = {limit: Limit(parse_number(text), "request", run["slots"]) for limit, text in requests}
    usage = Usage(
        status, signal.Signals[run["signal"]] if "signal" in run else 0, 0, run["wallclock"], run.get("cpu", 0), 0
    )
    found = OutputEvidence(last_failure(output, status) if status else dead_step(output))
    evidence = Evidence(AttemptSetup(1, 1, 0, "node1", limits=limits), 0, usage, output=found, script=script)
    verdict = diagnose(evidence) or warning_for(evidence)
    assert job.is_explained_by({key: value for key, value in verdict._asdict().items() if value})
    assert status or may_show_a_dead_step(output)


def test_most_of_those_that_need_a_program_are_recorded():
    assert len(RUNS) > 0.8 * sum(bool(job.needs) for job in JOBS.values())
