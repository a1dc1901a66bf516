"""Rules go by where a job can land and what it is debited, however it is spelt."""

import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from policies import CELL, HOSTS, job_for, policy, rules, verified

from sgetools.jsv import Reject
from sgetools.jsv.job import request_of
from sgetools.jsv.policy.rechecking import new_objection
from sgetools.jsv.surroundings import KnownCell
from sgetools.placement.matching import matches, matches_host

NO_LONG = rules('when = { queue = "long.q", project = false }\nrefuse = "Name a project."')
NO_BIG = rules('when = { queue = "*@@big" }\nrefuse = "Not there."')
ALLOWED = rules('allowed_queues = ["short.q", "gpu*"]')
CAPPED = rules('when = { queue = "long.q" }\ncap = { h_rt = "9:00:00" }')


@pytest.mark.parametrize(
    "text, options, expected",
    [
        (NO_LONG, "", {"q_hard": "!long.q"}),
        (NO_LONG, "-P lab", {}),
        (NO_LONG, "-q short.q", {}),
        (NO_LONG, "-l qname=!long.q", {}),
        (NO_LONG, "-q *.q@node1", {"q_hard": "(*.q)&!long.q@node1"}),
        (NO_LONG, "-q short.q -masterq * -pe mpi 2", {"masterq": "!long.q"}),
        (NO_LONG, "-masterq short.q -pe mpi 2", {"q_hard": "!long.q"}),
        (NO_LONG, "-bamount 0 -masterq short.q -pe mpi 2", {"slave_q_hard": "!long.q"}),
        (rules('queues = "*.q"'), "-bamount 0 -masterq gpu.q -pe mpi 2", {"slave_q_hard": "*.q"}),
        (NO_LONG, "-scope slave -q short.q -pe mpi 2", {"masterq": "!long.q"}),
        (NO_LONG + '[[rule]]\nname = "s"\nqueues = "long.q"', "", {"q_hard": "long.q"}),
        (NO_LONG + '[[rule]]\nname = "s"\ndefault_queues = "*.q"', "", {"q_hard": "(*.q)&!long.q"}),
        (NO_LONG.replace("refuse", "warn_only = true\nrefuse"), "", {}),
        (NO_BIG, "-q long.q", {"q_hard": "long.q@node1"}),
        (NO_BIG, "-l h=node1", {}),
        (rules('when = { queue = "long.q@node1" }\nrefuse = "no"'), "", {"q_hard": "!long.q,long.q@@big"}),
        (rules('when = { queue = "long.q@node2" }\nrefuse = "no"'), "-q long.q", {"q_hard": "long.q@!node2"}),
        (ALLOWED, "", {"q_hard": "short.q,gpu.q"}),
        (ALLOWED, "-q *o*", {"q_hard": "short.q"}),
        (ALLOWED, "-l qname=short.q", {}),
        (CAPPED, "-l h_rt=60", {}),
        (CAPPED, "-l h_rt=10::", {"q_hard": "long.q", "l_hard": "h_rt=32400"}),
        (rules('when = { queue = "gpu.q" }\ndefault = { gpu = 1 }\nreserve = true'), "", {}),
        (rules('when = { queue = "gpu.q" }\ndefault = { gpu = 1 }', "max = { gpu = 2 }"), "", {"q_hard": "!gpu.q"}),
        (rules('queues = "gpu.q"'), "-masterq long.q -pe mpi 2", {"q_hard": "gpu.q", "masterq": None}),
        (rules('default_queues = "gpu.q"'), "-l q=long.q", {}),
        (rules("cap = { seat = 1 }"), "", {"l_hard": "seat=1"}),
        (rules("raise_to = { seat = 2 }"), "", {}),
        (rules("when = { resources = { seat = true } }\nreserve = true"), "", {"R": "y"}),
        (rules('when = { resources = { seat = "> 1" } }\nreserve = true'), "-l seat=1", {}),
        (rules('default_pe = "smp"'), "", {"pe_name": "smp", "pe_min": "1", "pe_max": "1"}),
        (rules('default_pe = "smp"\nallowed_pes = "mpi*"'), "-pe m* 2", {}),
        (rules("max_concurrent_tasks = 5"), "-t 1-9", {"tc": "5"}),
        (rules("max_concurrent_tasks = 5"), "-t 1-9 -tc 6", {"tc": "5"}),
        (rules("max_concurrent_tasks = 5"), "-t 1-9 -tc 2", {}),
        (rules("max_concurrent_tasks = 5"), "-t 1-5", {}),
        (rules('project = "{group}_{user}"'), "-P other", {"P": "users_alice"}),
        (rules('allowed_projects = ["{user}", "lab*"]'), "-P alice", {}),
    ],
)
def test_what_is_changed(text, options, expected):
    assert verified(text, options).parameters.changes == expected


@pytest.mark.parametrize(
    "text, options, words",
    [
        *(
            (NO_LONG, options, "Name a project.")
            for options in ("-q long*", "-q [^sg]*", "-q !(short.q|gpu.q)", "-l q=long.q", "-q short.q,long.q@node1")
        ),
        (NO_LONG, "-masterq l* -pe mpi 2", "Name a project"),
        (NO_LONG, "-scope slave -q long.q -pe mpi 2", "Name a project"),
        (NO_LONG, "-l h_rt=2::", "rule r1: this job needs long.q: Name a project."),
        (NO_BIG, "-l h=node2|node3", "Not there"),
        (NO_BIG, "-q @NODE3", "Not there"),
        (rules('when = { queue = "new*" }\nrefuse = "no"'), "-q newer.q", "no"),
        (ALLOWED, "-l qname=long.q", "queue long.q is not allowed"),
        (ALLOWED, "-q short.q -masterq lo* -pe mpi 2", "queue lo* is not allowed"),
        (ALLOWED, "-l h_rt=2::", "needs long.q: that is not allowed"),
        (rules('when = { queue = "gpu.q" }\nexempt = true', 'refuse = "no"'), "-q gpu.q,long.q", "no"),
        (rules('unless = { queue = "gpu.q" }\nrefuse = "no"'), "-q gpu.q,long.q", "no"),
        (rules('when = { queue = true }\nrefuse = "no"'), "-l qname=gpu.q", "no"),
        (rules('when = { pe = "mpi2" }\nmax_slots = 2'), "-pe m* 4", "4 slots"),
        (rules('unless = { pe = "mpi*" }\nmax_slots = 2'), "-pe mpi*|smp 4", "4 slots"),
        (rules('when = { pe = "mpi" }\nexempt = true', "max_slots = 2"), "-pe mp* 4", "4 slots"),
        (rules('allowed_pes = "mpi*"'), "-pe mpi*|smp 2", "not allowed"),
        (rules("max = { seat = 1 }"), "", "seat=2, the default, is more than allowed"),
        (rules("min = { seat = 3 }"), "", "is less than allowed"),
        (rules('max = { gpu = "6 / seat" }'), "-l gpu=4", "-l gpu=3"),
        (rules('when = { resources = { gpu = true } }\nrefuse = "no"'), "-scope slave -l gpu=1 -pe mpi 2", "no"),
        (rules('allowed_projects = ["{user}", "lab*"]'), "-P bob", "Use -P with: alice, lab*."),
        (
            rules('refuse = "{user} {job_name} {h_rt} {seat} {h_vmem} {slots} {pe} {queue} {other} ${user}"'),
            "-N {user} -l h_rt=90 -pe smp 3",
            "alice {user} 0:01:30 2 none 3 smp none {other} ${user}",
        ),
    ],
)
def test_what_is_refused(text, options, words):
    with pytest.raises(Reject) as refusal:
        verified(text, options)
    assert words in str(refusal.value)


def test_without_a_cell_the_rules_own_names_serve():
    assert verified(NO_LONG, "", KnownCell(None)).queues == ("!long.q",)
    assert verified(ALLOWED, "", KnownCell(None)).queues == ("gpu*", "short.q")
    with pytest.raises(Reject):
        verified(NO_LONG, "-q long.q", KnownCell(None))


@pytest.mark.parametrize(
    "condition, user, group, holds",
    [
        ('userset = "staff"', "carol", "users", True),
        ('userset = "staff"', "dave", "wheel", True),
        ('userset = "staff"', "alice", "users", False),
        ('department = "physics"', "alice", "users", True),
        ('department = "visitors"', "alice", "users", False),
        ('department = "visitors"', "bob", "users", True),
        ('department = "defaultdepartment"', "carol", "other", True),
    ],
)
def test_usersets_and_departments(condition, user, group, holds):
    assert verified(rules(f"when = {{ {condition} }}\nreserve = true"), user=user, group=group).reserve == holds


WORDS = st.sampled_from(["long.q", "short.q", "gpu.q", "*", "l*", "*o*", "[gl]*", "?pu.q"])
EXPRESSIONS = st.recursive(
    WORDS, lambda inner: inner.map("!({})".format) | st.tuples(inner, st.sampled_from("&|"), inner).map("".join)
)
ON_HOSTS = st.sampled_from(["", "", "@node1", "@node[23]", "@@big", "@!node2", "@@b*"])
LISTS = st.lists(st.tuples(EXPRESSIONS, ON_HOSTS).map("".join), min_size=1, max_size=2).map(",".join)


def places_of(job):
    return {(instance.queue, host.name) for instance, host in CELL.room.places_for(request_of(job))}


@given(st.sampled_from(["long.q", "*o*.q", "*@@big", "gpu.q@node2"]), st.none() | LISTS, st.none() | EXPRESSIONS)
def test_an_accepted_job_loses_the_forbidden_places_and_no_other(pattern, queues, qname):
    options = f"-q '{queues}' " * bool(queues) + f"-l 'qname={qname}'" * bool(qname)
    before = places_of(job_for(options))
    with contextlib.suppress(Reject):
        after = places_of(verified(rules(f'when = {{ queue = "{pattern}" }}\nrefuse = "no"'), options))
        assert after == before - places_of(job_for(f"-q {pattern}")) and (after or not before)


@given(st.text("ab*?[]^!&|() \\", max_size=12))
def test_any_expression_has_an_answer_and_its_negation_the_other(expression):
    answer = matches(expression, "ab")
    assert matches_host(expression, HOSTS[0], ()) in (True, False, None)
    assert answer is None or matches(f"!({expression})", "ab") is (not answer)


@pytest.mark.parametrize(
    "text, accepted, altered, words",
    [
        (rules("max = { gpu = 2 }"), "-l gpu=1", "-l gpu=3", "rule r1: gpu=3 is more than allowed"),
        (rules("max = { gpu = 2 }"), "-l gpu=1", "-l gpu=2", ""),
        (rules("cap = { gpu = 2 }"), "", "-l gpu=3", "rule r1 would change -l gpu: 3 -> 2."),
        (rules("max = { gpu = 2 }\nwarn_only = true"), "", "-l gpu=3", ""),
        (rules("exempt = true", "max = { gpu = 2 }"), "", "-l gpu=3", ""),
        (rules("default = { h_rt = 60 }"), "-l h_rt=60", "-l gpu=1", ""),
        (rules("default = { h_rt = 60 }", "max = { h_rt = 99 }"), "-l h_rt=60", "-l gpu=1", "h_rt: (none) -> 60"),
        (rules("max = { h_rt = 99 }", 'set = { h_rt = "h_rt + 9" }'), "-l h_rt=108", "-l h_rt=108,gpu=1", ""),
        (rules("max = { h_rt = 99, gpu = 1 }"), "-l h_rt=108", "-l h_rt=108,gpu=2", "gpu=2"),
        (rules('when = { queue = "long.q" }\nmax = { gpu = 0 }'), "", "-l gpu=1", "gpu=1"),
        (rules('when = { queue = "gpu.q" }\nmax = { gpu = 0 }'), "", "-l gpu=1", ""),
        (rules('when = { resources = { gpu = true } }\nqueues = "gpu.q"'), "", "-l gpu=1", "keep it out of long.q"),
        (rules('when = { resources = { gpu = true } }\nqueues = "l*"'), "", "-l gpu=1", ""),
        (rules('when = { resources = { gpu = true } }\nallowed_queues = "gpu.q"'), "", "-l gpu=1", "out of long.q"),
        (NO_LONG, "-l qname=short.q", "", "Name a project"),
        (ALLOWED, "-l qname=short.q", "", "keep it out of long.q"),
        (rules("max = { gpu = 2 }"), None, "-l gpu=3", "gpu=3"),
    ],
)
def test_only_what_an_alteration_brings_counts_against_it(text, accepted, altered, words):
    before = None if accepted is None else job_for(accepted)
    objection = new_objection(policy(text).rules, job_for(altered), before, ("long.q@node1",))
    assert words in objection if words else not objection
