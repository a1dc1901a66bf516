"""A job's page in Chromium, on two hosts."""

import contextlib
import re
from collections import Counter

import pytest
from browsing import PHONE, column, data, follow, get, is_in_sight, reload_until, url
from playwright.sync_api import expect
from support import SGETOOLS, Site, needs_root, wait_until

from sgetools.sandbox.tour import TWO_HOGS, set_up

SOON = {"timeout": 60_000}


@contextlib.contextmanager
def make_site():
    with Site(hosts=2, slots=4) as site:
        set_up(site)
        site.address = site.serve()
        yield site


@pytest.fixture
def visit(site, page):
    yield lambda path, query="": page.goto(url(site.address, f"job/{path}", query)).status
    site.run(["qdel", "-u", site.alice], check=False)


def test_a_job_opens_as_soon_as_it_is_submitted(site, page, visit):
    next_one = site.submit("true", "-h") + 1
    assert visit(next_one + 5000) == 404
    for options, said in (
        ("-h", "Held by qhold"),
        ("-h -t 1-3", "3 held"),
        ("-l gpu=9", "never"),
    ):
        assert visit(site.submit("sleep 99", options)) == 200 and said in page.inner_text("main")
    visit(site.finish(site.submit("true")))
    expect(page.locator("#verdict h2")).to_have_text("completed", **SOON)


def test_every_outcome_has_a_card_a_colour_and_its_own_tasks(site, page, visit):
    script = "case $SGE_TASK_ID in 9) exit 100 ;; 1[01]) exit 1 ;; 12) exit 0 ;; *) exit $SGE_TASK_ID ;; esac"
    job = site.finish(site.submit(script, "-t 1-12"), 12)
    visit(job)
    expect(page.locator("#state-error")).to_have_text("1 error", **SOON)
    expect(page.locator(".verdict")).to_have_count(10, **SOON)
    titles = [" ".join(title.split()) for title in page.locator(".verdict h2").all_inner_texts()]
    assert titles[:2] + titles[-1:] == ["exit_status 100 in error 1 task", "exit_status 1 3 tasks", "completed 1 task"]
    assert is_in_sight(page, "#state-failed") and is_in_sight(page, "#map")
    colours = page.eval_on_selector_all("#map a", "all => all.map(a => getComputedStyle(a).backgroundColor)")
    assert colours[0] == colours[9] == colours[10] and len({colours[at] for at in (0, 1, 2, 8, 11)}) == 5
    for title, tasks in (("3 tasks", ["1", "10", "11"]), ("exit_status 2", ["2"]), ("in error", ["9"])):
        follow(page, f".verdict h2:has-text('{title}') a")
        assert column(page, "tasks", "Task") == tasks
        page.go_back()
    follow(page, "#map a:nth-child(3)")
    assert f"Job {job}.3" in page.inner_text("h1") and "exit_status 3" in page.inner_text("#verdict")


def test_cards_and_badges_count_one_moment(site, page, visit):
    job, seen = site.submit("sleep 0.3; exit $((SGE_TASK_ID % 4 == 0))", "-t 1-80"), set()
    while site.state(job):
        ended = len(site.accounted(job))
        visit(job)
        badges, cards = page.evaluate("""() => ['#progress .badge', '.verdict'].map(selector =>
            [...document.querySelectorAll(selector)].map(each => [each.classList[1], each.innerText]))""")
        by_badge = Counter({state: int(text.split()[0]) for state, text in badges})
        by_card = sum((Counter({tone: int(re.search(r"(\d+) task", text)[1])}) for tone, text in cards), Counter())
        assert by_badge == by_card and sum(by_badge.values()) == 80
        assert by_badge["completed"] + by_badge["failed"] >= ended
        seen.add(by_badge["completed"])
    assert len(seen) > 3


def test_attempts_are_numbered_and_the_old_ones_progress_is_gone(site, page, visit):
    tell = f"[ $RESTARTED = 0 ] && {' '.join(SGETOOLS)} progress 70 'first try'; echo up $RESTARTED; sleep 99"
    job = site.submit(tell, "-soft -q all.q@node1")
    site.await_output(job)
    visit(job)
    expect(page.locator("#progress")).to_contain_text("70% first try", **SOON)
    site.run(["sh", "-c", f"sleep 1; qmod -d all.q@node1; qmod -rj {job}"])
    wait_until(lambda: "up 1" in site.output(job), "the second attempt")
    site.run(["qmod", "-e", "all.q@node1"])
    expect(page.locator("#attempts td.reason")).to_have_text(["rescheduled", "running"], **SOON)
    assert column(page, "attempts", "Attempt") + column(page, "attempts", "Host") == ["1", "2", "node1", "node2"]
    steps = [what for what in column(page, "activity", "What") if "attempt" in what]
    assert steps == ["started attempt 1", "ended attempt 1", "started attempt 2"]
    assert "70%" not in page.inner_text("main") and site.json("job", job)["percent"] is None


@needs_root
def test_a_memory_kill_on_another_host_shows_that_hosts_use(site, page, visit):
    hogs = site.write("hogs.sh", f"#!/bin/sh\nsleep 5; {TWO_HOGS}\n", 0o755)
    options = "-q all.q -masterq all.q@node1 -pe mpi 2 -l h_vmem=200M"
    visit(job := site.submit(f"qrsh -inherit -nostdin node2 exec {hogs}; sleep 30", options))
    expect(page.locator("#verdict h2")).to_contain_text("parallel_task_failed", **SOON)
    site.finish(job, 2)
    expect(page.locator("#use h3")).to_have_text(["Memory on node2"], **SOON)
    used = re.search(r"it used (\S+) of memory", page.inner_text("#verdict"))[1]
    assert f"{used} of 200M (h_vmem) on node2" in page.inner_text("#use") and "limit 200M" in page.inner_text("#use")
    ticks = page.locator("#use .y span").all_inner_texts()
    assert all(re.fullmatch(r"\d+0M|0", tick) for tick in ticks), ticks
    end, limit = page.get_attribute("#use .virtual", "points").split(",")[-1], page.get_attribute("line.limit", "y1")
    assert float(end) < float(limit)
    assert page.inner_text("#verdict code") == f"sgetools rerun {job}"
    page.click("button.copy")
    assert page.evaluate("navigator.clipboard.readText()") == f"sgetools rerun {job}"


def test_a_running_parallel_job_has_a_plot_for_each_host(site, page, visit):
    visit(site.submit("qrsh -inherit -nostdin node2 sleep 99", "-q all.q -masterq all.q@node1 -pe mpi 2"))
    expect(page.locator("#use h3")).to_have_count(2, **SOON)
    assert sorted(page.locator("#use h3").all_inner_texts()) == ["Memory on node1", "Memory on node2"]


def test_output_opens_at_its_end_as_a_terminal_shows_it(site, page, visit):
    script = r"""for i in $(seq 2000); do printf '\033[31mline\033[0m %s\n' $i; done
for i in $(seq 1000); do printf '\r\033[K%s%% [############################]' $((i / 10)); done
printf '\n\033[1;32mend'"""
    visit(job := site.finish(site.submit(script, "-j y")))
    expect(page.locator("#stdout .green.bold")).to_have_text("end", **SOON)
    last = ["line 2000", "100% [############################]", "end"]
    assert page.inner_text("#stdout").strip().splitlines()[-3:] == last and "[3" not in page.inner_text("#stdout")
    box, end = (page.locator(each).bounding_box() for each in ("#stdout", "#stdout .green"))
    assert box["y"] + box["height"] / 2 < end["y"] < box["y"] + box["height"]
    assert site.sgetools("job", job, user=site.alice).stdout.splitlines()[-3:] == last


def test_a_running_job_is_followed_and_scroll_and_focus_stay(site, page, visit):
    stop = site.directory / "stop"
    job = site.submit(f"seq 150; i=0; until [ -e {stop} ]; do echo tick $((i += 1)); sleep 1; done; exit 3", "-j y")
    site.await_output(job)
    visit(job)
    expect(page.locator("#processes")).to_be_visible(**SOON)
    page.click("#environment summary")
    page.focus("#stdout")
    page.evaluate("scrollTo(0, 300); stdout.scrollTop = -400; window.sameLoad = true")
    ticks = page.inner_text("#stdout").count("tick")
    expect(page.locator("#stdout")).to_contain_text(f"tick {ticks + 3}", **SOON)
    state = "[window.sameLoad, document.activeElement.id, stdout.scrollTop < -300, scrollY > 200]"
    assert page.evaluate(state) == [True, "stdout", True, True] and page.evaluate("environment.open")
    stop.touch()
    expect(page.locator("#verdict h2")).to_have_text("exit_status 3", **SOON)
    assert page.evaluate(state) == [True, "stdout", True, True] and "failed" in page.title()


def test_a_waiting_job_links_to_the_one_it_waits_for_and_a_suspended_one_says_so(site, page, visit):
    first = site.submit("sleep 99")
    site.await_state(first, "r")
    visit(site.submit("true", f"-hold_jid {first}"))
    assert page.inner_text("#details a") == f"job {first}"
    site.run(["qmod", "-sj", str(first)])
    follow(page, f"#verdict a:text-is('{first}')")
    expect(page.locator("#verdict h2")).to_have_text("suspended", **SOON)
    assert "running" not in page.inner_text("h1")


def test_the_task_list_keeps_its_form_and_its_order(site, page, visit):
    job = site.submit("true", "-h -t 1-38")
    assert visit(f"{job}/tasks") == 200 and page.inner_text("h1") == f"Tasks of job {job}"
    follow(page, "#tasks th >> text=Task")
    for typed, said in (("9-3", "'9-3' is not a task range"), ("3-5", "3 of 38 tasks")):
        page.fill("[name=tasks]", typed)
        follow(page, "#filter button")
        assert said in page.inner_text("main") and page.input_value("[name=tasks]") == typed
    assert column(page, "tasks", "Task") == ["5", "4", "3"]
    visit(f"{job}.7/tasks")
    assert page.input_value("[name=tasks]") == "7" and f"{job}.7 is one task" in page.inner_text("main")
    assert visit(f"{job}/task") == 404 and "There is no page" in page.inner_text(".banner")
    assert get(site.address, f"job/{job}/tasks", "&tasks=x&format=json")[0] == 400


def test_a_large_array_fits_the_first_screen_and_says_what_is_left_out(site, page, visit):
    page.set_viewport_size(PHONE)
    visit(site.submit("true", "-h -t 1-20000"))
    assert page.locator("#map a").count() <= 600 and is_in_sight(page, "#map") and is_in_sight(page, "#state-held")
    follow(page, "#map a:nth-child(2)")
    assert column(page, "tasks", "Task")[0] == "35"
    visit(job := site.finish(site.submit("true", "-t 1-102"), 102))
    reload_until(page, lambda: "4 earlier lines left out" in page.inner_text("#activity"), "the note")
    assert data(site.address, f"job/{job}")["activity_left_out"] == 4
