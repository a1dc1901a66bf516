"""Whether a request fits a cell, against a search through every way of placing it."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import CAPTURES, ENGINES

from sgetools.gridengine.complexes import parse_complexes
from sgetools.gridengine.inventory import Inventory
from sgetools.gridengine.reservations import parse_reservations
from sgetools.gridengine.verification import parse_verdicts
from sgetools.placement.never import why_never
from sgetools.placement.offer import Offer
from sgetools.placement.quotas import Use, counter_for, parse_quotas
from sgetools.placement.request import Request, slot_ranges
from sgetools.placement.room import Room

COMPLEXES = list(parse_complexes((CAPTURES / "soge-8.1.9/qconf-sc.txt").read_text()))
small = st.integers(0, 3)


def room_of(slots, scratch, rule, quota):
    queues = {
        queue: {"hostlist": "one two", "qtype": "BATCH", "pe_list": "pe", "slots": f"{own[0]},[two={own[1]}]"}
        for queue, own in (("a.q", slots[:2]), ("b.q", slots[2:]))
    }
    hosts = {host: {"complex_values": f"scratch={amount}"} for host, amount in zip(("one", "two"), scratch)}
    quotas = f"{{\nname most\nenabled TRUE\nlimit queues {{*}} to slots={quota}\n}}\n"
    environments = {"pe": {"slots": "99", "allocation_rule": rule}}
    return Room(Offer(Inventory(COMPLEXES, queues, hosts, {}, environments, quotas=quotas)))


def can_be_placed(slots, scratch, rule, quota, count, each):
    for shares in itertools.product(*(range(most + 1) for most in slots)):
        on_hosts, in_queues = (sum(shares[::2]), sum(shares[1::2])), (sum(shares[:2]), sum(shares[2:]))
        allowed = {"$pe_slots": {0, count}, "2": {0, 2}, "$fill_up": set(range(count + 1))}[rule]
        has_enough = all(each * here <= amount for here, amount in zip(on_hosts, scratch))
        if sum(shares) == count and set(on_hosts) <= allowed and max(in_queues) <= quota and has_enough:
            return True
    return False


@given(
    cell=st.tuples(
        st.tuples(small, small, small, small),
        st.tuples(st.integers(1, 9), st.integers(1, 9)),
        st.sampled_from(["$pe_slots", "$fill_up", "2"]),
        st.integers(1, 6),
    ),
    count=st.integers(1, 8),
    each=st.integers(1, 3),
)
def test_what_can_be_placed_is_never_denied_and_a_suggestion_fits(cell, count, each):
    room = room_of(*cell)
    request = Request("alice", resources=(("scratch", str(each)),), pe="pe", slots=slot_ranges(str(count)))
    if never := why_never(room, request):
        assert not can_be_placed(*cell, count, each) and never.message.startswith("It can never start: ")
        if never.suggestion:
            assert room.fit(request.with_resource("scratch", str(never.suggestion["scratch"]))).fits
    else:
        assert count <= sum(cell[0]) and count * each <= sum(cell[1])


@pytest.mark.parametrize("text", ["4", "2-4,8", "7-"])
def test_a_range_of_slots_is_written_as_qsub_takes_it(text):
    as_qstat_shows = text + "9999999" * text.endswith("-")
    assert Request("alice", slots=slot_ranges(as_qstat_shows)).slot_range == text


@pytest.mark.parametrize("engine", ENGINES)
def test_the_first_rule_of_a_set_that_matches_counts(engine):
    _, spread, mpi = parse_quotas((CAPTURES / engine / "qconf-srqs.txt").read_text())

    def rule_for(rules, request, pe=""):
        counter, is_sure = counter_for(rules, Use(request, pe, "special.q", "node2", ()), {"students": {"@pupils"}})
        return counter and (counter.rule.name, counter.host, counter.others), is_sure

    assert rule_for(spread, Request("alice", project="lab")) == (("spread/1", "", ()), True)
    assert rule_for(spread, Request("alice")) == (("spread/2", "node2", ("alice", "")), True)
    assert rule_for(mpi, Request("alice", ("pupils",)), "mpi") == (("mpi/each", "", ("alice",)), True)
    assert rule_for(mpi, Request("alice", ("pupils",))) == rule_for(mpi, Request("bob", ("staff",)), "mpi")
    assert rule_for(mpi, Request("alice", ("staff", "pupils")), "mpi") == (None, False)


@pytest.mark.parametrize("engine", ENGINES)
def test_the_engines_verdicts_count_only_if_each_job_has_one(engine):
    text = (CAPTURES / engine / "qalter-w-v.txt").read_text()
    verdicts = parse_verdicts(text, [1, 2, 3])
    assert [each.can_run for each in verdicts.values()] == [False, True, False]
    assert 'has no permission for cluster queue "staff.q"' in verdicts[3].objections
    assert parse_verdicts(text, [1, 2, 3, 4]) == {}


@pytest.mark.parametrize("engine", ENGINES)
def test_a_reservation_has_its_slots_by_queue_instance(engine):
    (found,) = parse_reservations((CAPTURES / engine / "qrstat-ar.xml").read_text()).values()
    assert (found.owner, found.end - found.start) == ("alice", 600)
    assert found.slots == {"all.q@node1": 4, "all.q@node2": 3}
