"""Every parser on damaged input, and on input past its limit."""

import subprocess
import sys

import pytest
from fuzz import PARSERS, try_one
from hypothesis import given
from hypothesis import strategies as st


@pytest.mark.parametrize("name", PARSERS)
@given(generator=st.randoms(use_true_random=False))
def test_damaged_input_is_read_or_refused_and_nothing_else(name, generator):
    try_one(name, generator)


def capped(*arguments):
    """With less memory than the file has bytes, and little CPU time."""
    command = ["sh", "-c", 'ulimit -v 400000; ulimit -t 20; exec "$@"', "sh", sys.executable, "-m", "sgetools"]
    return subprocess.run([*command, *map(str, arguments)], capture_output=True, text=True, env={})


def test_input_past_a_limit_is_refused_without_being_held(tmp_path):
    with open(huge := tmp_path / "huge", "wb") as file:
        file.truncate(500 << 20)
    assert "larger than the limit of 1 MiB" in capped("policy", "check", huge).stderr
    report = capped("report", "--accounting", huge)
    assert report.returncode == 0 and "could not be read" in report.stderr
    (many := tmp_path / "many").write_text("".join(f'[[rule]]\nname = "{n}"\nexempt = true\n' for n in range(1001)))
    assert "limit of 1000" in capped("policy", "check", many).stderr
    (deep := tmp_path / "deep").write_text("a = " + "[" * 100_000)
    assert "not valid TOML" in capped("policy", "check", deep).stderr
