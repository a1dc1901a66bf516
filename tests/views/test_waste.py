"""Advice on waste, from plain values."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgetools.gridengine.complexes import Complex, Complexes, parse_resource_list
from sgetools.gridengine.values import parse_number
from sgetools.history.use import Used
from sgetools.views.job.usage import bars
from sgetools.views.job.waste import Waste

M, G = 1 << 20, 1 << 30


def advice(used, requests, slots, kind="NO", default="0", allows=lambda slots, requests: True, is_on_one_host=True):
    h_vmem = Complex("h_vmem", "h_vmem", "MEMORY", "<=", "YES", kind, default)
    complexes = Complexes([h_vmem, Complex("mem_free", "mf", "MEMORY", "<=", "YES", "NO", "0")])
    requests = parse_resource_list(requests)
    waste = Waste(used, bars(used, requests, slots, complexes), requests, slots, "smp", complexes)
    return " ".join(waste.of_a_finished_job(allows, is_on_one_host=is_on_one_host))


@given(
    st.integers(1, 64), st.floats(0, 1), st.integers(1, 4096), st.floats(0.001, 0.99), st.sampled_from(["YES", "JOB"])
)
def test_what_is_advised_holds_what_the_job_used(slots, busy, megabytes, share, kind):
    total = megabytes * M * (1 if kind == "JOB" else slots)
    used = Used(1000, 1000 * slots * busy, share * total, 0)
    text = advice(used, f"h_vmem={megabytes}M,h_rt=1100", slots, kind)
    fewer = int(next(iter(re.findall(r"-pe smp (\d+)", text)), slots))
    (amount,) = set(re.findall(r"h_vmem=(\w+)", text)) or {f"{megabytes}M"}
    assert parse_number(amount) * (1 if kind == "JOB" else fewer) >= used.vmem
    assert parse_number(next(iter(re.findall(r"h_rt=([\d:]+)", text)), "1100")) >= used.cpu / fewer


@pytest.mark.parametrize(
    "used, requests, more, expected",
    [
        (Used(60, 60, 10 * M, 700 * M), "h_vmem=8G", {}, ""),
        (Used(60, 60, 10 * M, 700 * M), "mem_free=8G", {}, "mem_free=1100M"),
        (Used(60, 60, 0, 5 * M), "h_vmem=8G", {}, ""),
        (Used(2, 2, 100 * M, 5 * M), "h_vmem=8G", {}, ""),
        (Used(60, 60, 100 * M, 5 * M), "h_vmem=8G", {"is_on_one_host": False}, ""),
        (Used(60, 60, 100 * M, 5 * M), "h_vmem=8G", {"allows": lambda slots, requests: False}, ""),
        (Used(60, 60, 100 * M, 5 * M), "h_vmem=8G", {}, "h_vmem=200M"),
    ],
)
def test_nothing_is_said_where_the_evidence_is_thin(used, requests, more, expected):
    text = advice(used, requests, 1, **more)
    assert expected in text and bool(text) == bool(expected)


def test_a_default_that_counts_per_slot_is_made_up_for():
    assert advice(Used(60, 60, 3 * G, G), "", 4, "YES", "1G").endswith("-pe smp 1 -l h_vmem=4G")
