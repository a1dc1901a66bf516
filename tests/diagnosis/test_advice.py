"""Suggestions, advice and believable peaks, from plain values."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgetools.diagnosis.advice import SiteWords, advise, is_retryable, site_advice
from sgetools.diagnosis.peaks import with_believable_peaks
from sgetools.diagnosis.record import Record
from sgetools.diagnosis.script import Script
from sgetools.diagnosis.start_failures import not_started
from sgetools.diagnosis.suggestion import Fit, Suggestion, suggest
from sgetools.diagnosis.verdict import Verdict
from sgetools.settings.tables import SettingsError, Table

M, G = 1 << 20, 1 << 30


def at_limit(name, value, used=None, slots=None, needed=None, **facts):
    verdict = Verdict("limit_exceeded", limit=name, limit_value=value, used=used, limit_slots=slots, needed=needed)
    return Record(7, verdict, **facts)


def up_to(most, other_queue=""):
    return lambda requests: Fit("too much", other_queue) if max(requests.values()) > most else Fit()


@pytest.mark.parametrize(
    "record, requests",
    [
        (at_limit("h_vmem", 200 * M, 201 * M), {"h_vmem": 400 * M}),
        (at_limit("h_vmem", 8 * G, 9 * G, slots=4), {"h_vmem": 4 * G}),
        (at_limit("h_vmem", G, needed=37 * G), {"h_vmem": 48 * G}),
        (at_limit("h_rt", 3600, 3601), {"h_rt": 7200}),
        (at_limit("h_rt", 3600, 3600, progress=10), {"h_rt": 13 * 3600}),
        (at_limit("h_rt", 3600, 3600, progress=90), {"h_rt": 5400}),
        (at_limit("s_rt", 3600, 3600, limits="s_rt=3600,h_rt=3900"), {"s_rt": 7200, "h_rt": 7500}),
        (at_limit("s_rt", 3600, 3600, limits="s_rt=3600,h_rt=99999"), {"s_rt": 7200}),
        (at_limit("h_rt", 600, 600, cpu=600, limits="h_rt=600,h_cpu=700"), {"h_rt": 1200, "h_cpu": 1500}),
        (at_limit("h_rt", None), {}),
    ],
)
def test_what_is_suggested(record, requests):
    assert suggest(record).requests == requests


@given(st.integers(60, 10**6), st.integers(1, 10**5), st.integers(1, 10**7), st.none() | st.floats(0, 100))
def test_a_suggestion_is_more_than_before_within_the_room_and_keeps_soft_below_hard(soft, gap, most, progress):
    record = at_limit("s_rt", soft, soft, limits=f"s_rt={soft},h_rt={soft + gap}", progress=progress)
    suggested = suggest(record, up_to(most))
    requests = {"h_rt": soft + gap} | suggested.requests
    assert suggested.objection if not suggested.requests else soft < requests["s_rt"] < requests["h_rt"]
    assert max(suggested.requests.values(), default=0) <= most


@pytest.mark.parametrize(
    "room, advice",
    [
        (up_to(99 * G), "Ask for more: qsub -l h_vmem=9G"),
        (up_to(G, "big.q"), "Ask for more, in a queue that allows it: qsub -q big.q -l h_vmem=9G"),
        (up_to(7 * G), "Ask for the most that is to be had, which may not be enough: qsub -l h_vmem=7G"),
        (up_to(5 * G), "Enough h_vmem is not to be had: too much. Have it use less, or ask the admins."),
    ],
)
def test_advice_says_what_is_to_be_had(room, advice):
    record = at_limit("h_vmem", G, needed=6 * G)
    assert advise(record, SiteWords(), suggest(record, room)) == advice


def test_advice_is_per_slot_where_the_limit_is_and_a_site_can_reword_it():
    record = at_limit("h_vmem", 8 * G, 8 * G, slots=4)
    assert "per slot" in advise(record, SiteWords(), suggest(record))
    texts = site_advice(
        Table({"advice": {"h_vmem": "Try -l mem={suggested}.", "link": "https://hpc.example/{reason}"}})
    )
    assert (
        advise(record, SiteWords(texts), suggest(record)) == "Try -l mem=4G. (see https://hpc.example/limit_exceeded)"
    )
    assert "mem=" not in advise(record, SiteWords(texts), Suggestion(objection="too much")).replace("h_vmem", "")
    with pytest.raises(SettingsError, match="Did you mean suggested"):
        site_advice(Table({"advice": {"h_rt": "{sugested}"}}))


def test_a_job_in_error_gets_one_remedy():
    no_script = "cannot run /spool/job_scripts/7: No such file or directory"
    directory = Record(7, not_started("", 'can\'t open output file "/a b/": Is a directory', ""))
    line_ends = Record(7, not_started("", no_script, "", Script("/bin/sh", "", True)))
    cleared, gone, replaced = (
        advise(record, SiteWords(), Suggestion(), is_in_error=is_in_error)
        for record, is_in_error in ((directory, True), (directory, False), (line_ends, True))
    )
    assert cleared.endswith("mkdir -p '/a b' and then clear the job's error.") and gone.endswith(
        "submit the job again."
    )
    assert "submit it again" in replaced and "clear" not in replaced


@pytest.mark.parametrize(
    "record, expected",
    [
        (Record(7, Verdict("host_failure")), True),
        (Record(7, Verdict("parallel_task_failed", task_reason="host_failure")), True),
        (Record(7, Verdict("start_failed"), failed=8), True),
        (Record(7, Verdict("start_failed"), failed=26), False),
        (Record(7, Verdict("deleted")), False),
        (at_limit("h_rt", 60), False),
    ],
)
def test_retryable(record, expected):
    assert is_retryable(record, SiteWords()) == expected


@pytest.mark.parametrize(
    "limit, facts, peaks",
    [
        ("h_vmem", {"peak_vmem": 900 * M, "peak_rss": 8 * M}, (900 * M, None, None)),
        ("h_vmem", {"peak_vmem": 5 * M, "peak_rss": M, "memory_samples": "0:5:1,5:5:1"}, (None, None, None)),
        ("h_rt", {"peak_vmem": 5 * M, "peak_rss": M, "memory_samples": "0:5:1,5:5:1"}, (5 * M, M, "R")),
        ("h_rt", {"peak_vmem": 5 * M, "peak_rss": 8 * M}, (5 * M, None, None)),
        ("h_rt", {"peak_vmem": 5 * M, "peak_rss": G, "memory_samples": "0:5:1,5:5:1"}, (G, G, None)),
        (
            "h_rt",
            {"peak_vmem": G, "peak_rss": G, "memory_samples": "0:1024:1024", "largest_process": "7"},
            (G, G, None),
        ),
    ],
)
def test_no_peak_that_misleads(limit, facts, peaks):
    record = with_believable_peaks(
        at_limit(limit, 1, signal="SIGKILL", wallclock=9, **{"largest_process": "R"} | facts)
    )
    assert (record.peak_vmem, record.peak_rss, record.largest_process) == peaks
    assert with_believable_peaks(record) == record
