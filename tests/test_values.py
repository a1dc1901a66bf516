import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import CAPTURES, ENGINES

from sgetools.errors import SgetoolsError
from sgetools.grants import Requests, SlaveRules, resolve_requests, sign, verify
from sgetools.gridengine.complexes import parse_complexes
from sgetools.gridengine.values import BadValue, format_bytes, format_duration, parse_number

READINGS = {
    "1k": 1e3, "1m": 1e6, "1g": 1e9, "1t": 1e12, "1K": 2**10, "1M": 2**20, "1G": 2**30, "1T": 2**40,
    "1.5G": 1.5 * 2**30, ".5G": 2**29, "1e3": 1000, "1E3K": 1024000, "+5": 5, "-1": -1, "0": 0, "0G": 0,
    "010": 8, "010M": 8 * 2**20, "0x10": 16, "0x10M": 16 * 2**20, "010.0": 10, "+010": 10, "0x1.8": 1.5,
    "0x100000000": 0, "1G/x": 2**30, "1/2": 1, "TRUE": 1, "false": 0, "INFINITY": math.inf, "inf": math.inf,
    "1:2:3": 3723, "1::": 3600, ":1:": 60, "::1": 1, "::": 0, "0:90:0": 5400, "08:09:010": 29350, "1.5:0:0": 5400,
}  # fmt: skip
KEY = b"k" * 32


@pytest.mark.parametrize("text", READINGS)
def test_numbers_are_read_as_the_engine_reads_them(text):
    assert parse_number(text) == READINGS[text]


@pytest.mark.parametrize(
    "text",
    ["08", "09G", "0e3", "1GB", "1Gi", "1b", "1h", "1 G", "1 ", "", "yes", "G", "1:30", "1:0:0:0", "1:0:0G", "١"],
)
def test_what_the_engine_refuses_is_refused(text):
    with pytest.raises(BadValue, match="not a Grid Engine value"):
        parse_number(text)


@given(st.text("0123456789.:xXeEpP+-kKmMgGtT /,infa\n") | st.text())
def test_any_text_is_a_number_or_a_clear_error(text):
    try:
        assert isinstance(parse_number(text), float)
    except BadValue as error:
        assert error.fragment in text


@given(st.integers(0, 2**50))
def test_what_is_printed_reads_back(number):
    assert parse_number(format_duration(number % 10**9)) == number % 10**9
    assert parse_number(format_bytes(number)) == pytest.approx(number, rel=0.05)


def complexes_of(engine):
    return parse_complexes((CAPTURES / engine / "qconf-sc.txt").read_text())


@pytest.mark.parametrize("engine", ENGINES)
def test_totals_equal_the_captured_debits(engine):
    hard = {"scr": "88G", "gpu": "2", "h_rt": "100", "card": "1", "arch": "lx*"}
    lines = [line.split(":") for line in (CAPTURES / engine / "schedule").read_text().splitlines()]
    debits = {fields[7]: float(fields[8]) for fields in lines if fields[:3] == ["1", "1", "STARTING"]}
    assert resolve_requests({"global": hard}, complexes_of(engine)).granted(4) == debits


def test_scoped_requests_count_the_master_once():
    hard = {"master": {"scratch": "8"}, "slave": {"scratch": "2", "lic": "0"}}
    assert resolve_requests(hard, complexes_of("ocs-9.1.4")).granted(4) == {"scratch": 14, "lic": 4, "slots": 4}


@pytest.mark.parametrize(
    "rules, is_master, total", [((False, False), True, 16), ((True, True), True, 8), ((False, True), False, 8)]
)
def test_the_parallel_environment_decides_how_many_slaves_count(rules, is_master, total):
    requests = resolve_requests({"master": {"scratch": "8"}, "slave": {"scratch": "2"}}, complexes_of("ocs-9.1.4"))
    assert requests.granted(4, SlaveRules(*rules), is_master=is_master)["scratch"] == total


def test_wider_tables_are_read_by_their_header():
    text = "#name shortcut type relop requestable consumable aapre default urgency\n#---\nlic l INT <= YES JOB NO 2 0\n"
    entry = parse_complexes(text).get("l")
    assert (entry.name, entry.consumable, entry.default) == ("lic", "JOB", "2")


@given(st.text("#ab YES\n\t"))
def test_any_table_is_read_or_refused(text):
    try:
        assert list(parse_complexes(text))
    except SgetoolsError as error:
        assert "qconf -sc" in str(error) or "empty" in str(error)


def test_a_signature_holds_for_one_job_owner_key_and_set_of_values():
    requests = resolve_requests({"global": {"gpu": "1"}}, complexes_of("soge-8.1.9"))
    signature = sign(KEY, 7, "alice", requests)
    assert verify(KEY, 7, ["root", "alice"], ["junk\udcff", signature]) == ("alice", requests)
    assert verify(KEY, 8, ["alice"], [signature]) is None
    assert verify(KEY, 7, ["bob"], [signature]) is None
    assert verify(b"x" * 32, 7, ["alice"], [signature]) is None
    assert verify(KEY, 7, ["alice"], [signature.replace("global:1", "global:4")]) is None
    assert verify(KEY, 7, ["alice"], [signature, sign(KEY, 7, "alice", Requests())]) is None
