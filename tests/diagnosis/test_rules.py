"""Verdicts and advice from plain values."""
# ruff: noqa: E501

import pytest

from sgetools.diagnosis.advice import advise, site_advice
from sgetools.diagnosis.evidence import AttemptSetup, Evidence, Limit
from sgetools.diagnosis.kernel_log import OOM_KILL, STACK_FAULT, Suspect, match_event, parse_kernel_log
from sgetools.diagnosis.recording import make_record
from sgetools.diagnosis.rules import diagnose
from sgetools.diagnosis.signatures import failure_in
from sgetools.gridengine.spool import Usage
from sgetools.settings.tables import SettingsError, Table

G = 1 << 30


def ended(status, signal=0, ran=100, cpu=0, limits=None, **more):
    attempt = AttemptSetup(7, 1, 1000_000, "node1", limits=limits or {})
    return Evidence(attempt, 2000, Usage(status, signal, 1000, 1000 + ran, cpu, 0), **more)


@pytest.mark.parametrize(
    "output, failure",
    [
        ("Traceback (most recent call last):\n  File 'a', line 1\nMemoryError", "python"),
        ("numpy.core._exceptions._ArrayMemoryError: Unable to allocate 7.45 GiB for an array", "python"),
        ("terminate called after throwing an instance of 'std::bad_alloc'\n  what():  std::bad_alloc\nAborted", "c++"),
        ('Exception in thread "main" java.lang.OutOfMemoryError: Java heap space\n' + "\tat A.b(A.java:3)\n" * 40, "java"),
        ("Error occurred during initialization of VM\nCould not reserve enough space for object heap", "java"),
        ("Error: cannot allocate vector of size 7.5 Gb\nExecution halted", "r"),
        ("Out of memory!", "perl"),
        ("Operating system error: Cannot allocate memory\nAllocation would exceed memory limit\n\nError termination", "fortran"),
        ("forrtl: severe (41): insufficient virtual memory\nImage  PC  Routine", "fortran"),
        ("OSError: [Errno 12] Cannot allocate memory", "allocation"),
        ("OSError: [Errno 27] File too large", "file_too_large"),
        ("MemoryError\n\nDuring handling, another exception occurred:\n\nKeyError: 'x'", ""),
        ("ValueError: this is not a MemoryError", ""),
        ("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2 GiB", ""),
        ("MemoryError\n" + "carrying on\n" * 100, ""),
        ("", ""),
    ],
)  # fmt: skip
def test_error_output(output, failure):
    assert failure_in(output) == failure


KERNEL_LOG = """\
4,1811,5000100000,-;python3 invoked oom-killer: gfp_mask=0xcc0(GFP_KERNEL), order=0, oom_score_adj=0
6,1840,5000100900,-;oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),cpuset=/,mems_allowed=0,\
oom_memcg=/ocs.slice/ocs.7.scope,task_memcg=/ocs.slice/ocs.7.scope,task=python3,pid=4242,uid=1001
3,1841,5000101000,-;Memory cgroup out of memory: Killed process 4242 (python3) total-vm:230136kB, anon-rss:101888kB, \
file-rss:5504kB, shmem-rss:0kB, UID:1001 pgtables:268kB oom_score_adj:0
Mar  3 10:00:00 node1 kernel: [ 6000.123456] Killed process 77 (R), UID 1002, total-vm:9000kB, anon-rss:8000kB
6,1900,7000000000,-;a.out[88]: segfault at 7ffd1c5feff8 ip 000055d0a1a0114d sp 00007ffd1c5ff000 error 6 in a.out[55d0+1000]
6,1901,7000000000,-;a.out[89]: segfault at 0 ip 000055d0a1a0114d sp 00007ffd1c5ff000 error 4 in a.out[55d0+1000]
"""


@pytest.mark.parametrize(
    "kind, job, certain",
    [
        (OOM_KILL, Suspect(4000, 5500, [4242], "", 1001), True),
        (OOM_KILL, Suspect(4000, 5500, [], "ocs.7.scope", 1001), True),
        (OOM_KILL, Suspect(4000, 5000, [], "", 1001), False),
        (OOM_KILL, Suspect(4000, 5000, [], "ocs.77.scope", 1001), None),
        (OOM_KILL, Suspect(4000, 5000, [], "", 1002), None),
        (OOM_KILL, Suspect(4000, 5500, [], "", 1001), None),
        (OOM_KILL, Suspect(5100, 5500, [4242], "", 1001), None),
        (OOM_KILL, Suspect(5900, 6000, [77], "", 1002), True),
        (STACK_FAULT, Suspect(6900, 7100, [88], "", 1), True),
        (STACK_FAULT, Suspect(6900, 7100, [89], "", 1), None),
    ],
)
def test_kernel_lines_are_matched_to_their_own_job(kind, job, certain):
    match = match_event(list(parse_kernel_log(KERNEL_LOG, booted=0)), kind, job)
    assert (match.certain if match.text else None) == certain


@pytest.mark.parametrize(
    "evidence, limit",
    [
        (ended(137, 9, cpu=1.67, limits={"h_cpu": Limit(2)}), "h_cpu"),
        (ended(137, cpu=399, limits={"h_cpu": Limit(100, slots=4)}), "h_cpu"),
        (ended(137, 9, cpu=101, limits={"h_cpu": Limit(100, slots=4)}), None),
        (ended(152, 24, cpu=1, limits={"s_cpu": Limit(100)}), None),
        (ended(153), None),
        (ended(139, 11, limits={"h_stack": Limit(G)}), None),
        (ended(1, limits={"h_vmem": Limit(2 * G), "h_data": Limit(G)}, output_failure="r"), "h_data"),
        (ended(137, 9, limits={"h_rt": Limit(100)}, has_log=False), "h_rt"),
        (ended(137, 9, limits={"h_rt": Limit(100)}), None),
        (ended(137, 9, ran=50, limits={"h_rt": Limit(100)}, has_log=False), None),
    ],
)
def test_a_limit_is_blamed_only_when_the_amounts_fit(evidence, limit):
    assert diagnose(evidence).limit == limit


def test_a_success_stays_one_whatever_its_output_says():
    assert diagnose(ended(0, limits={"h_vmem": Limit(G)}, output_failure="python")) is None


def test_a_status_that_looks_like_a_signal_is_explained_and_not_blamed():
    assert diagnose(ended(139)).reason == "exit_status" and "SIGSEGV" in diagnose(ended(139)).message


def test_missing_evidence_is_unknown():
    assert diagnose(ended(0)._replace(usage=None)).reason == "unknown"


def test_advice_is_per_slot_where_the_limit_is_and_a_site_can_reword_it():
    evidence = ended(1, limits={"h_vmem": Limit(2 * G, "request", 4)}, output_failure="c++")
    record = make_record(evidence, diagnose(evidence))
    assert "h_vmem=2G x 4 slots = 8G" in record.verdict.message
    assert "per slot" in advise(record, {}) and advise(record, {}).endswith("qsub -l h_vmem=4G")
    site = site_advice(Table({"advice": {"h_vmem": "Try -l mem={suggested}.", "link": "https://hpc.example/{reason}"}}))
    assert advise(record, site) == "Try -l mem=4G. (see https://hpc.example/limit_exceeded)"
    with pytest.raises(SettingsError, match="Did you mean suggested"):
        site_advice(Table({"advice": {"h_rt": "{sugested}"}}))
