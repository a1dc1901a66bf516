"""execd's copy of a job, as both engines wrote it."""

import math

import pytest
from support import CAPTURES, ENGINES

from sgetools.gridengine.job_details import parse_submitted_job
from sgetools.gridengine.packed_job import parse_packed_job, time_allowed
from sgetools.gridengine.submitted_job import submitted_job

BINDING = {
    "soge-8.1.9": {"-binding": ["env", "linear:1"]},
    "ocs-9.1.4": {"-bamount": ["1"], "-btype": ["slot"], "-binstance": ["set"], "-bunit": ["C"]},
}


@pytest.mark.parametrize("engine", ENGINES)
def test_it_gives_the_options_that_were_typed_and_that_qstat_shows(engine):
    fields = parse_packed_job((CAPTURES / engine / "packed-job").read_bytes())
    job = submitted_job(fields)
    typed = "-N job,-A acc,-tc 1,-S /bin/sh,-b n,-j y,-R y,-r n,-notify,-p -5,-m ae,-pe smp 1-2,-q all.q@node1"
    lists = {"-o": ["node1:/tmp/x,out"], "-M": ["a@b,c"], "-soft -q": ["all.q"], "-wd": [job.origin["WORKDIR"]]}
    assert job.options == {key: values for key, *values in map(str.split, typed.split(","))} | lists | BINDING[engine]
    assert (job.arguments, job.tasks, job.context) == (["a b", "", "c"], [3, 9, 2], {"k": "v", "z": ""})
    assert job.requests == {"global": {"h_rt": "500", "h_vmem": "1G"}} and job.environment["A"] == "1"
    assert parse_submitted_job((CAPTURES / engine / "qstat-j-packed.xml").read_text()) == job
    assert time_allowed(fields, "node1") == (500, math.inf)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_file_of_another_version_or_length_is_not_read(engine):
    data = (CAPTURES / engine / "packed-job").read_bytes()
    others = [data + bytes(4), data[:5] + b"\x09" + data[6:], *(data[:length] for length in range(0, len(data), 7))]
    assert not any(map(parse_packed_job, others))
