"""The kernel's lines on OOM kills and stack faults."""
# ruff: noqa: E501

import pytest

from sgetools.diagnosis.kernel_log import (
    OOM_KILL,
    STACK_FAULT,
    Suspect,
    boot_time_in,
    clock_line,
    match_event,
    parse_kernel_log,
)

KERNEL_LOG = """\
4,1811,5000100000,-;python3 invoked oom-killer: gfp_mask=0xcc0(GFP_KERNEL), order=0, oom_score_adj=0
6,1840,5000100900,-;oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),cpuset=/,mems_allowed=0,\
oom_memcg=/ocs.slice/ocs.7.scope,task_memcg=/ocs.slice/ocs.7.scope,task=python3,pid=4242,uid=1001
3,1841,5000101000,-;Memory cgroup out of memory: Killed process 4242 (python3) total-vm:230136kB, anon-rss:101888kB, \
file-rss:5504kB, shmem-rss:0kB, UID:1001 pgtables:268kB oom_score_adj:0
Mar  3 10:00:00 node1 kernel: [ 6000.123456] Killed process 77 (R), UID 1002, total-vm:9000kB, anon-rss:8000kB
6,1900,7000000000,-;a.out[88]: segfault at 7ffd1c5feff8 ip 000055d0a1a0114d sp 00007ffd1c5ff000 error 6 in a.out[55d0+1000]
6,1901,7000000000,-;a.out[89]: segfault at 0 ip 000055d0a1a0114d sp 00007ffd1c5ff000 error 4 in a.out[55d0+1000]
6,1902,8000000000,-;a.out[90]: segfault at 7ffd1c5feff8 ip 000055d0a1a0114d sp 00007ffd1c5ff000 error 6 in a.out[55d0+1000]
6,1903,8000500000,-;a.out[91]: segfault at 0 ip 000055d0a1a0114d sp 00007ffd1c5ff000 error 4 in a.out[55d0+1000]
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
        (STACK_FAULT, Suspect(7900, 8000.1, [], "", 1), False),
        (STACK_FAULT, Suspect(7900, 8000.6, [], "", 1), None),
    ],
)
def test_kernel_lines_are_matched_to_their_own_job(kind, job, certain):
    match = match_event(list(parse_kernel_log(KERNEL_LOG, booted=0)), kind, job)
    assert (match.certain if match.text else None) == certain


def test_the_cgroup_that_was_full_is_told_from_the_host():
    host_wide = KERNEL_LOG.replace("oom_memcg=/ocs.slice/ocs.7.scope", "global_oom")
    events = (next(parse_kernel_log(text, 0)) for text in (KERNEL_LOG, host_wide))
    assert [event[4::2] for event in events] == [("/ocs.slice/ocs.7.scope",) * 2, ("/ocs.slice/ocs.7.scope", "")]


def test_only_a_recent_line_of_ours_sets_the_logs_clock():
    text = f"{KERNEL_LOG}15,1904,9000000000,-;{clock_line(10_040)}\n6,1905,9100000000,-;x[1]: {clock_line(99_999)}\n"
    assert [boot_time_in(text, 10_000), boot_time_in(text, 10_041), boot_time_in(KERNEL_LOG, 1)] == [1040, None, None]
