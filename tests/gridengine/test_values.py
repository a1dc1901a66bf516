"""Numbers, sizes and times as the engine writes them."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgetools.gridengine.values import BadValue, format_bytes, format_duration, parse_number

READINGS = {
    "1k": 1e3, "1m": 1e6, "1g": 1e9, "1t": 1e12, "1K": 2**10, "1M": 2**20, "1G": 2**30, "1T": 2**40,
    "1.5G": 1.5 * 2**30, ".5G": 2**29, "1e3": 1000, "1E3K": 1024000, "+5": 5, "-1": -1, "0": 0, "0G": 0,
    "010": 8, "010M": 8 * 2**20, "0x10": 16, "0x10M": 16 * 2**20, "010.0": 10, "+010": 10, "0x1.8": 1.5,
    "0x100000000": 0, "1G/x": 2**30, "1/2": 1, "TRUE": 1, "false": 0, "INFINITY": math.inf, "inf": math.inf,
    "1:2:3": 3723, "1::": 3600, ":1:": 60, "::1": 1, "::": 0, "0:90:0": 5400, "08:09:010": 29350, "1.5:0:0": 5400,
}  # fmt: skip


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
