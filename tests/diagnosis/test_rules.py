"""Verdicts from plain values."""

import pytest
from support import CHECKOUT

from sgetools.diagnosis.causes import CAUSES
from sgetools.diagnosis.evidence import AttemptSetup, Evidence, Limit, OutputEvidence, Peaks
from sgetools.diagnosis.kernel_log import Match
from sgetools.diagnosis.output import Finding
from sgetools.diagnosis.reasons import REASONS
from sgetools.diagnosis.record import Record
from sgetools.diagnosis.recording import make_record
from sgetools.diagnosis.rules import RULES, diagnose
from sgetools.diagnosis.script import Script
from sgetools.diagnosis.signatures import SIGNATURES
from sgetools.diagnosis.suggestion import suggest
from sgetools.diagnosis.verdict import Verdict
from sgetools.gridengine.execd_log import CANNOT_START, LIMIT, SHEPHERD_FAILED, SHEPHERD_LOST, SPOOL_FAILED, ExecdEvent
from sgetools.gridengine.spool import Usage

G = 1 << 30


def ended(status, signal=0, ran=100, cpu=0, limits=None, **more):
    attempt = AttemptSetup(7, 1, 1000_000, "node1", limits=limits or {})
    return Evidence(attempt, 2000, Usage(status, signal, 1000, 1000 + ran, cpu, 0), **more)


def said(kind, limit="", used=0, value=0, time=1099, task=1):
    """A line of execd's log."""
    return (ExecdEvent(time, kind, 7, task, limit, used, value, "", "the line"),)


def shows(name):
    return OutputEvidence(Finding(next(row for row in SIGNATURES if row.name == name)))


def without_usage(**more):
    return ended(0, **more)._replace(usage=None)


def with_setup(evidence, **changes):
    return evidence._replace(attempt=evidence.attempt._replace(**changes))


KILLED, ORDERED = ended(137, 9), ended(137, 9, kill_requested=True)
H_RT, AT_H_RT = {"h_rt": Limit(99)}, said(LIMIT, "h_rt")
DEAD_TASK = Record(7, Verdict("limit_exceeded", limit="h_vmem"), host="node2")
# For each rule: evidence, and its label with `?` if it is inferred. The rule decides the first, and the rest are near.
CASES = {
    "spool_disk_full": [
        (with_setup(without_usage(spool_is_full=True, shepherd_lost=True), job_pid=5), "unknown"),
        (without_usage(spool_is_full=True), "start_failed"),
        (without_usage(events=said(SPOOL_FAILED) + said(SHEPHERD_LOST)), "unknown"),
        (ended(1, spool_is_full=True), "exit_status 1"),
    ],
    "execd_could_not_start_it": [(without_usage(events=said(CANNOT_START)), "start_failed")],
    "never_started": [
        (without_usage(failed=28), "start_failed"),
        (without_usage(events=said(SHEPHERD_FAILED, value=26)), "start_failed"),
        (without_usage(refusal="no GPU is free"), "start_failed"),
        (ended(100, failed=30), "exit_status 100"),
    ],
    "reservation_ended": [
        (with_setup(KILLED._replace(events=AT_H_RT), reservation=3), "reservation_ended?"),
        (with_setup(KILLED._replace(events=AT_H_RT), reservation=3, limits=H_RT), "limit_exceeded h_rt"),
    ],
    "hard_limit_logged": [
        (KILLED._replace(events=said(LIMIT, "h_vmem", 2 * G, G)), "limit_exceeded h_vmem"),
        (ended(0, kill_requested=True, events=AT_H_RT), "limit_exceeded h_rt"),
        (ended(1, events=AT_H_RT), "exit_status 1"),
        (with_setup(ended(0, events=AT_H_RT), spans_hosts=True), "limit_exceeded h_rt?"),
        (KILLED._replace(events=said(LIMIT, "h_rt", time=1105)), "signal SIGKILL"),
        (with_setup(KILLED._replace(events=said(LIMIT, "h_rt", task=0)), is_array=True), "signal SIGKILL"),
        (with_setup(ORDERED._replace(events=said(LIMIT, "h_rt", task=0)), is_array=True), "limit_exceeded h_rt"),
    ],
    "tasks_ran_out_of_time": [
        (with_setup(ended(0, ran=99, limits=H_RT), spans_hosts=True), "limit_exceeded h_rt?"),
        (with_setup(ended(0, ran=90, limits=H_RT), spans_hosts=True, dispatched=991_000), "limit_exceeded h_rt?"),
        (with_setup(ended(0, ran=98, limits=H_RT), spans_hosts=True), "completed"),
        (ended(0, ran=99, limits=H_RT), "completed"),
    ],
    "completed": [(ended(0), "completed"), (ended(0, events=said(LIMIT, "s_rt")), "completed")],
    "migrated": [
        (KILLED._replace(is_migrating=True), "rescheduled"),
        (ORDERED._replace(is_migrating=True), "deleted?"),
    ],
    "host_lost": [
        (without_usage(shepherd_lost=True), "host_failure"),
        (without_usage(events=said(SHEPHERD_LOST)), "host_failure"),
    ],
    "soft_limit_logged": [
        (ended(138, 10, events=said(LIMIT, "s_rt")), "limit_exceeded s_rt"),
        (ended(152, events=said(LIMIT, "s_vmem", 2 * G, G, time=1010)), "limit_exceeded s_vmem?"),
        (ended(138, 10, events=said(LIMIT, "s_rt", time=1010)), "signal SIGUSR1"),
    ],
    "limit_reached_without_a_log": [
        (ended(137, 9, limits=H_RT, kill_requested=True), "limit_exceeded h_rt?"),
        (ended(3, limits=H_RT, has_log=False, killed_by_engine=True), "limit_exceeded h_rt?"),
        (ended(137, 9, limits={"h_vmem": Limit(G)}, has_log=False, peaks=Peaks(2 * G)), "limit_exceeded h_vmem?"),
        (ended(137, 9, ran=50, limits=H_RT, kill_requested=True), "deleted?"),
    ],
    "parallel_task_failed": [(ORDERED._replace(failed_task=DEAD_TASK), "parallel_task_failed h_vmem?")],
    "killed_on_request": [
        (ORDERED, "deleted?"),
        (ended(143, 15, kill_requested=True), "deleted?"),
        (ended(3, kill_requested=True), "deleted?"),
    ],
    "out_of_memory": [
        (KILLED._replace(oom_kill=Match("Killed process", True)), "out_of_memory"),
        (ended(1, oom_kill=Match("Killed process", True)), "out_of_memory?"),
        (ended(1, oom_kill=Match("Killed process", False)), "exit_status 1"),
    ],
    "cpu_limit_by_the_kernel": [(ended(152, 24, cpu=99, limits={"s_cpu": Limit(100)}), "limit_exceeded s_cpu?")],
    "file_too_large": [
        (ended(153, 25, limits={"h_fsize": Limit(G)}), "limit_exceeded h_fsize?"),
        (ended(1, limits={"h_fsize": Limit(G)}, output=shows("efbig")), "limit_exceeded h_fsize?"),
    ],
    "stack_overflow": [
        (ended(139, 11, limits={"h_stack": Limit(G)}, stack_fault=Match("segfault", True)), "limit_exceeded h_stack?"),
        (ended(139, 11, stack_fault=Match("segfault", True)), "signal SIGSEGV"),
    ],
    "memory_limit_by_the_kernel": [
        (ended(1, limits={"h_vmem": Limit(G)}, output=shows("python")), "limit_exceeded h_vmem?"),
        (ended(1, output=shows("python")), "exit_status 1?"),
    ],
    "windows_line_ends": [
        (ended(2, output=shows("sh_syntax"), script=Script("/bin/bash", "", True)), "exit_status 2?"),
        (ended(1, output=shows("python"), script=Script("/bin/bash", "", True)), "exit_status 1?"),
    ],
    "wrong_shell": [
        (ended(1, output=shows("csh_word"), script=Script("/bin/bash", "/bin/csh")), "exit_status 1?"),
        (ended(1, output=shows("csh_syntax"), script=Script("/bin/tcsh", "/bin/csh")), "exit_status 1"),
    ],
    "java_crashed_at_its_start": [
        (ended(139, ran=1, limits={"h_vmem": Limit(G)}, script=Script(java_heap=2 * G)), "limit_exceeded h_vmem?"),
        (ended(139, ran=99, limits={"h_vmem": Limit(G)}, script=Script(java_heap=2 * G)), "exit_status 139"),
    ],
    "named_in_the_output": [
        (ended(1, limits={"h_vmem": Limit(G)}, output=shows("java_heap")), "exit_status 1?"),
        (ended(127, output=shows("library_map")), "exit_status 127"),
    ],
    "illegal_instruction": [(ended(132, 4), "signal SIGILL?"), (ended(132), "exit_status 132")],
    "output_disk_full": [(ended(1, output=OutputEvidence(disk_is_full=True)), "exit_status 1?")],
    "died_of_signal": [(KILLED, "signal SIGKILL")],
    "exited_non_zero": [(ended(137), "exit_status 137")],
}  # fmt: skip


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.__name__)
def test_each_rule_decides_its_first_case(rule):
    evidence, _ = CASES[rule.__name__][0]
    assert next(each for each in RULES if each(evidence)) is rule


@pytest.mark.parametrize("evidence, expected", [case for cases in CASES.values() for case in cases])
def test_verdicts(evidence, expected):
    verdict = diagnose(evidence) or Verdict("completed")
    assert make_record(evidence, verdict).outcome.label + "?" * (verdict.confidence == "inferred") == expected
    assert verdict.reason in REASONS


def test_the_docs_give_each_reason_in_the_tables_words():
    page = (CHECKOUT / "docs/reasons.md").read_text()
    assert [name for name, row in REASONS.items() if f"| `{name}` | {row.wording} | {row.fault}" not in page] == []
    assert [name for name in CAUSES if f"| `{name}` |" not in page] == []


@pytest.mark.parametrize(
    "evidence, limit",
    [
        (ended(137, 9, cpu=1.67, limits={"h_cpu": Limit(2)}), "h_cpu"),
        (ended(137, cpu=399, limits={"h_cpu": Limit(100, slots=4)}), "h_cpu"),
        (ended(137, 9, cpu=101, limits={"h_cpu": Limit(100, slots=4)}), None),
        (ended(152, 24, cpu=1, limits={"s_cpu": Limit(100)}), None),
        (ended(153), None),
        (ended(139, 11, limits={"h_stack": Limit(G)}), None),
        (ended(1, limits={"h_vmem": Limit(2 * G), "h_data": Limit(G)}, output=shows("r")), "h_data"),
        (ended(137, 9, limits={"h_rt": Limit(100)}, has_log=False), "h_rt"),
        (ended(137, 9, limits={"h_rt": Limit(100)}), None),
        (ended(137, 9, ran=50, limits={"h_rt": Limit(100)}, has_log=False), None),
    ],
)
def test_a_limit_is_blamed_only_when_the_amounts_fit(evidence, limit):
    assert diagnose(evidence).limit == limit


@pytest.mark.parametrize(
    "seen", [{"events": said(LIMIT, "h_vmem", G + 1, G)}, {"has_log": False, "peaks": Peaks(G + 1)}]
)
def test_a_kill_for_memory_keeps_what_the_job_had_been_refused(seen):
    killed = ended(137, 9, limits={"h_vmem": Limit(G)}, cores=64, **seen)
    refused = killed._replace(output=shows("python_thread"))
    plain, fuller = diagnose(killed), diagnose(refused)
    assert (plain.cause, fuller.cause, fuller.evidence) == (None, "threads", plain.evidence)
    assert fuller.message.startswith(plain.message) and "another thread" in fuller.message
    assert suggest(make_record(killed, plain)).requests["h_vmem"] == 2 * G
    assert suggest(make_record(refused, fuller)).requests["h_vmem"] > 10 * G
    assert diagnose(refused._replace(events=AT_H_RT)).cause is None


def test_a_success_stays_one_whatever_its_output_says():
    assert diagnose(ended(0, limits={"h_vmem": Limit(G)}, output=shows("python"))) is None


def test_a_status_that_looks_like_a_signal_is_explained_and_not_blamed():
    assert diagnose(ended(139)).reason == "exit_status" and "SIGSEGV" in diagnose(ended(139)).message


def test_missing_evidence_is_unknown():
    assert diagnose(ended(0)._replace(usage=None)).reason == "unknown"
