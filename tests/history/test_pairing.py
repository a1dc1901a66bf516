"""Which abort-reason file belongs to which accounting entry."""

import pytest
from histories import entry, file, timeless

from sgetools.history.pairing import pair_up

FIRST, SECOND = (0, 10, 70), (70, 100, 160)
CASES = {
    "the same times": ([entry(0, 1, FIRST), entry(0, 1, SECOND)], [file("x", SECOND)], [(0, None), (1, 0)]),
    "a success with a file": ([entry()], [file("limit_exceeded")], [(0, 0)]),
    "a full name and a short one": ([entry(0, 1, host="n1.example.org")], [file("x")], [(0, 0)]),
    "another host's": ([entry(0, 1)], [file("x", host="n2")], [(0, None), (None, 0)]),
    "entries with no times, in order": (
        [timeless(), timeless(), entry(times=(160, 200, 210))], [file("x", FIRST), file("x", SECOND)],
        [(0, 0), (1, 1), (2, None)],
    ),
    "a file from after an entry with no times": ([timeless(written=80)], [file("x", SECOND)], [(0, None), (None, 0)]),
    "a failed start, written before an entry that ended earlier": (
        [timeless(26, written=5)], [file("start_failed", (30, None, 31))], [(0, 0)],
    ),
    "qmaster's own start, before a long prolog": (
        [entry(25, 0, (0, 1, 69))], [file("x", (0, 40, 70), dispatched=1)], [(0, 0)],
    ),
    "a host that came back long after": (
        [entry(25, 0, FIRST)], [file("host_failure", (0, None, 9000), dispatched=10)], [(0, 0)],
    ),
    "a forced deletion that the host learnt of later": (
        [entry(times=FIRST, wallclock=0, cpu=0, max_rss=0)], [file("x", (0, None, 9000))], [(0, 0)],
    ),
    "a file before the first entry": ([entry(times=SECOND)], [file("x", FIRST)], [(None, 0), (0, None)]),
    "a file that is not yet accounted": ([entry(25, 0, FIRST)], [file("x", SECOND)], [(0, None), (None, 0)]),
    "a log line on a parallel job's other host": ([entry(0, 1)], [file("x", host="n2", owner=None)], [(0, None)]),
    "a log line alone": ([], [file("x", owner=None)], [(None, 0)]),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_pairs(name):
    entries, files, expected = CASES[name]
    assert pair_up(entries, files) == [
        (None if e is None else entries[e], None if f is None else files[f]) for e, f in expected
    ]
