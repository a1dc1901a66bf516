"""The front page in Chromium, on two hosts."""

import contextlib
import time

import pytest
from browsing import PHONE, column, data, follow, get, is_in_sight, names, reload_until, url
from measure import write_accounting
from support import Site, needs_root, python, wait_until

from sgetools.sandbox.tour import set_up

pytestmark = needs_root
LONG = "a_very_long_name_" * 12
HOG = python("bytearray(300 << 20)")


@contextlib.contextmanager
def make_site():
    with Site(hosts=2, slots=4) as site:
        set_up(site)
        site.add_pe("one", allocation_rule=1)
        mixed = f"[ $SGE_TASK_ID = 6 ] || exit 1; {HOG}"
        site.mixed = site.submit(mixed, "-N mixed -t 1-6 -l h_vmem=100M -q all.q@node2")
        site.hog = site.submit(HOG, f"-N {LONG} -l h_vmem=100M -q all.q@node1", user="bob")
        site.slow = site.submit("sleep 99", "-N slow -l h_rt=2 -q all.q@node1")
        site.spread = site.submit("true", "-N spread -pe one 2 -q all.q")
        site.finish(site.mixed, 6), site.finish(site.hog), site.finish(site.slow), site.finish(site.spread)
        site.wide = site.submit("sleep 999", "-N wide -pe one 2 -q all.q")
        site.array = site.submit("sleep 999", "-N array -t 1-30 -tc 5")
        site.submit("true", "-N held -h")
        wait_until(lambda: len(qstat(site, "r")) == 6, "the jobs to run")
        wait_until(lambda: len(site.json("job", site.spread)["allocations"]) == 2, "its host to say where it ran")
        site.address = site.serve()
        yield site


def qstat(site, state):
    return site.run(["qstat", "-u", "*", "-g", "d", "-s", state]).stdout.splitlines()[2:]


def ask(page, query):
    page.fill("#filter [type=search]", query)
    follow(page, "#filter button")
    return sorted(names(page, "completed"))


def test_whose_jobs_died_for_memory_today_and_where(page):
    follow(page, ".examples >> text=reason:memory")
    assert sorted(zip(column(page, "completed", "User"), column(page, "completed", "Hosts"))) == [
        ("alice", "node2"),
        ("bob", "node1"),
    ]
    reason = page.inner_text("#completed tr:has-text('mixed') .reason").splitlines()
    assert reason[0].startswith("1 × limit_exceeded h_vmem") and reason[1] == "5 × exit_status 1"


def test_either_or_hosts_and_times(page):
    for query, found in {
        "reason:h_vmem": [LONG, "mixed"],
        "reason:h_vmem, h_rt host:node1": [LONG, "slow"],
        "user:bob OR name:slow": [LONG, "slow"],
        "host:node2": ["mixed", "spread"],
        "host:node* state:completed since:1h": ["spread"],
        "until:yesterday": [],
    }.items():
        assert ask(page, query) == found, query
    assert ask(page, "reason:h_vmen") == [] and "Did you mean h_vmem?" in page.inner_text("main")


def test_arrays_and_parallel_jobs_show_their_hosts(page):
    for table, name in (("running", "wide"), ("running", "array"), ("completed", "spread")):
        assert sorted(page.inner_text(f"#{table} tr:has-text('{name}') .hosts").split(", ")) == ["node1", "node2"]


def test_a_mistake_keeps_the_page_and_every_form_keeps_the_order(page):
    follow(page, "#completed th >> text=Name")
    in_order = names(page, "completed")
    for query, said in (("usr:bob", "Did you mean user?"), ("since:tody", "not a time"), ("state:faild", "failed?")):
        ask(page, query)
        assert said in page.inner_text(".banner") and page.input_value("#filter [type=search]") == query
        assert names(page, "completed") == in_order == sorted(in_order)
    ask(page, "user:alice")
    page.click("#completed summary")
    page.check("#completed [value=longest_task_time]")
    page.uncheck("#completed [value=cpu]")
    follow(page, "#completed button")
    assert names(page, "completed") == in_order[1:]
    ended, running = (set(page.locator(f"#{table} th").all_inner_texts()) for table in ("completed", "running"))
    assert (ended & {"Longest task", "CPU"}, running & {"Longest task", "CPU"}) == ({"Longest task"}, {"CPU"})


def test_the_counts_agree_with_qstat(site, page):
    assert (len(qstat(site, "r")), len(qstat(site, "p"))) == (6, 26)
    assert page.inner_text("#tile-running").split() == ["Running", "6", "tasks", "of", "2", "jobs"]
    assert page.inner_text("#tile-waiting").split() == ["Waiting", "26", "tasks", "of", "2", "jobs,", "1", "held"]
    assert sorted(names(page, "pending")) == ["array", "held"] and "25 pending" in page.inner_text("#running")
    assert 'sgetools_tasks{state="pending"} 25' in get(site.address, "metrics")[1]
    assert "of 200T" in page.inner_text("#summary")
    assert page.inner_text("#completed h2") == "Ended in the last 24 hours 4 jobs, 3 failed"


def test_on_a_phone_the_reason_is_in_sight_and_no_page_is_too_wide(site, page):
    page.set_viewport_size(PHONE)
    reason = f"#completed tr:has-text('{LONG}') .reason"
    page.locator(reason).scroll_into_view_if_needed()
    assert is_in_sight(page, reason) and page.locator("#completed .scroll").evaluate("box => box.scrollLeft") == 0
    for path in ("", f"job/{site.hog}", f"job/{site.mixed}", f"job/{site.mixed}/tasks", "hosts", "report", "logs"):
        page.goto(url(site.address, path))
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"], path


@pytest.mark.spoils_the_cell
def test_a_search_and_the_link_to_earlier_jobs_reach_past_the_tables(site, page):
    write_accounting(path := site.common / "accounting.0", 60_000, 0.5)
    lines = [line.split(":") for line in path.read_text().splitlines()]
    theirs = {int(fields[5]) for fields in lines if fields[3] == "user7" and fields[11:13] == ["0", "1"]}
    reload_until(page, lambda: page.locator("#reach").count(), "the long history")

    def found(query):
        rows = data(site.address, "", f"&size=1000&q=user:user7+reason:exit_status{query}")["jobs"]["completed"]["rows"]
        return {row["job_id"] for row in rows}

    assert set() < found("") < found("+since:1d") == theirs
    latest = set(ask(page, "user:user7 reason:exit_status") and column(page, "completed", "Job"))
    follow(page, "#reach >> text=Earlier jobs")
    assert set(map(int, [*latest, *column(page, "completed", "Job")])) == theirs


@pytest.mark.spoils_the_cell
@pytest.mark.parametrize("signal", ["KILL", "STOP"])
def test_without_qmaster_the_watchers_and_the_files_answer(site, page, signal):
    pid = (site.qmaster_spool / "qmaster.pid").read_text().strip()
    site.run(["kill", f"-{signal}", pid])
    for address in (site.address, site.serve()):  # One that has known qmaster, and one that never has.
        began, waits = time.monotonic(), []
        while "qmaster is down" not in get(address)[1]:
            waits.append(-began + (began := time.monotonic()))
        assert max(waits, default=0) < 20  # A round may wait 120 s for qmaster.
        page.goto(address)
        assert sorted(names(page, "running")) == ["array", "wide"] and "slow" in names(page, "completed")
        assert "Not known" in page.inner_text("#pending") and "None" not in page.inner_text("main")
        assert "qmaster" in page.inner_text(".banner")
        assert "exceeded hard wallclock" in get(address, "logs", "&log=node1")[1]
        assert [host["host"] for host in data(address, "hosts")["hosts"]] == ["node1", "node2"]
        assert "sleep" in [each["name"] for each in data(address, f"job/{site.wide}")["processes"]]
        page.goto(url(address, f"job/{site.mixed}"))
        assert "unknown" in page.inner_text("h1") and "%" not in page.inner_text("#progress")
    site.run(["kill", "-KILL", pid], check=False)
