"""The qsub command of a rerun."""

import os

import pytest
from support import CHECKOUT

from sgetools.actions.qsub_command import (
    checked_options,
    concurrency_of,
    hard_requests_in,
    new_directives,
    qsub_environment,
    qsub_options,
)
from sgetools.errors import SgetoolsError
from sgetools.records.submissions import parse_submission

JOB = parse_submission((CHECKOUT / "tests/formats/1/submission").read_bytes())


@pytest.mark.parametrize(
    ("own", "stays", "goes"),
    [
        ("-q long.q", "-soft -q all.q -hard", "-q all.q@node1"),
        ("-soft -q long.q", "-q all.q@node1", "-soft -q all.q"),
        ("-scope master -q long.q", "-q all.q@node1", "nothing"),
        ("-M me -l h_rt=9", "-l h_rt=500,h_vmem=1G", "-M a@b,c"),
        ("-pe mpi 4 -p -9", "-N job", "-pe smp"),
    ],
)
def test_the_users_options_come_last_and_replace_only_their_like(own, stays, goes):
    line = " ".join(qsub_options(JOB, own.split()))
    assert line.endswith(own) and stays in line and goes not in line


def test_values_stay_off_the_command_line_and_ours_are_not_passed_on():
    job = JOB._replace(environment={"TOKEN": "secret", "SGE_RES_gpu": "1", "SGE_DEADLINE": "5", "a,b": "c"})
    words = qsub_options(job, [])
    assert words[words.index("-v") + 1] == "TOKEN" and "secret" not in str(words)
    environment = qsub_environment(job, {"TOKEN": "other", "PATH": "/now", "TZ": "UTC", "KRB5CCNAME": "x"})
    assert (environment["TOKEN"], environment["PATH"], environment["KRB5CCNAME"]) == ("secret", JOB.origin["PATH"], "x")
    assert "TZ" not in environment


def test_paths_in_the_users_options_are_from_where_the_user_is():
    here = os.getcwd()
    assert checked_options(["-cwd", "-@", "more", "-o", "out"]) == ["-wd", here, "-@", f"{here}/more", "-o", "out"]


def test_what_the_user_names():
    assert hard_requests_in(["-l", "a=1,b", "-soft", "-l", "c=2", "-hard", "-scope", "slave", "-l", "d=1"]) == {
        "a",
        "b",
        "d",
    }
    assert [concurrency_of(JOB, own) for own in ([], ["-tc", "7"], ["-tc", "0"])] == [1, 7, 0]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_an_edited_script_brings_only_its_new_options(end):
    now = end.join(["#!/bin/sh", "#$ -cwd", "#$ -l h_rt=9 # more", "#$ -N 'a b'", "echo #$ -V"])
    assert new_directives("#!/bin/sh\n#$ -cwd\n#$ -l h_rt=1\n", now) == ["-l", "h_rt=9", "-N", "a b"]
    with pytest.raises(SgetoolsError, match="cannot be read"):
        new_directives("", "#$ -N 'a")
