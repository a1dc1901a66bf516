import random

import pytest

from sgetools.diagnosis.host_blame import Run, blame_hosts


def runs(*groups):
    """Each is a host, a user, and how that user's jobs ended there in turn: `x` for a failure."""
    return [
        Run(host, owner, f"step{at}", at, "exit_status 1" * (fate == "x"))
        for host, owner, fates in groups
        for at, fate in enumerate(fates)
    ]


WELL = [("n1", "ann", "......"), ("n1", "bo", "......")]


@pytest.mark.parametrize(
    "groups, blamed",
    [
        ([*WELL, ("n2", "ann", "..xxx"), ("n2", "bo", "xxx")], ["n2"]),
        ([*WELL, ("n2", "ann", "x" * 500)], []),
        ([*WELL, ("n2", "ann", "x" * 500), ("n2", "bo", "..x")], []),
        ([*WELL, ("n2", "ann", "xxxxx."), ("n2", "bo", "xxxxx")], []),
        ([("n2", "ann", "xxxxxx"), ("n2", "bo", "xxxxxx")], []),
        ([(host, user, "x" * 50) for host in ("n1", "n2") for user in ("ann", "bo")], []),
        ([*WELL, ("n2", "ann", "xxx"), ("n2", "bo", "xxx"), ("n2", "cy", "....."), ("n2", "di", ".....")], []),
        (
            [*WELL, *(("n0", *each[1:]) for each in WELL)]
            + [(host, user, "x" * 300) for host in ("n2", "n3") for user in ("ann", "bo")],
            ["n2", "n3"],
        ),
    ],
    ids=["sick", "one user", "one and bad luck", "mended", "no like", "everywhere", "others content", "two sick"],
)
def test_blame(groups, blamed):
    assert sorted(blame_hosts(runs(*groups))) == blamed


@pytest.mark.parametrize("since", ["", "." * 20], ids=["now", "and only the other host has had work since"])
def test_jobs_that_used_to_succeed_and_then_fail_everywhere_blame_no_host(since):
    fates = "." * 100 + "x" * 20
    groups = [(host, user, fates + more) for host, more in (("n1", ""), ("n2", since)) for user in ("ann", "bo")]
    assert not blame_hosts(runs(*groups))


def test_jobs_that_fail_a_third_of_the_time_anywhere_blame_hardly_a_host():
    generator = random.Random(1)
    looks = (
        [(f"n{host}", user, generator.choices("x..", k=10)) for host in range(20) for user in ("ann", "bo")]
        for _ in range(50)
    )
    assert sum(len(blame_hosts(runs(*groups))) for groups in looks) <= 2  # Of 1000.
