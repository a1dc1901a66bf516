"""What a job's requests add up to on a host, and the signature on them."""

import pytest
from support import CAPTURES, ENGINES

from sgetools.grants.requests import Requests, SlaveRules, resolve_requests
from sgetools.grants.signature import sign, verify
from sgetools.gridengine.complexes import parse_complexes

KEY = b"k" * 32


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


def test_a_signature_holds_for_one_job_owner_key_and_set_of_values():
    requests = resolve_requests({"global": {"gpu": "1"}}, complexes_of("soge-8.1.9"))
    signature = sign(KEY, 7, "alice", requests)
    assert verify(KEY, 7, ["root", "alice"], ["junk\udcff", signature]) == ("alice", requests)
    assert verify(KEY, 8, ["alice"], [signature]) is None
    assert verify(KEY, 7, ["bob"], [signature]) is None
    assert verify(b"x" * 32, 7, ["alice"], [signature]) is None
    assert verify(KEY, 7, ["alice"], [signature.replace("global:1", "global:4")]) is None
    assert verify(KEY, 7, ["alice"], [signature, sign(KEY, 7, "alice", Requests())]) is None
