"""The page in headless Chromium, against a real cell."""

import contextlib
import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from browsing import follow, get, names
from support import SGETOOLS, Site, wait_until

from sgetools.gridengine.job_list import HOLDS
from sgetools.sandbox.tour import set_up

HTML = "<img src=x onerror=alert(1)><b>bold"
NAME = "<b>bold&amp;"


@contextlib.contextmanager
def make_site():
    with Site() as site:
        set_up(site)
        site.write(site.home / "sgetools.toml", '[[rule]]\nname = "<i>rule"\nwhen = { user = "x" }\nreserve = true')
        site.killed = site.submit("sleep 600", "-N victim -l h_rt=4,h_vmem=1G")
        site.array = site.submit("exit $((SGE_TASK_ID % 3 == 0))", "-t 1-6")
        site.marked = site.submit(f"echo '{HTML}'; sleep 600", f"-N {NAME} -j y", "-o", HTML, arguments=[HTML])
        site.run(["sh", "-c", "for i in $(seq 10 39); do qsub -h -N wait$i -b y true; done"], user=site.alice)
        site.finish(site.killed), site.finish(site.array, 6)
        wait_until(lambda: not site.state(site.killed), "the killed job to leave")
        site.address = site.serve()
        yield site


def test_sort_page_and_filter(page):
    follow(page, "#pending th >> text=Name")
    assert names(page, "pending") == [f"wait{n}" for n in range(10, 35)]
    follow(page, "#pending >> text=Next")
    assert names(page, "pending") == [f"wait{n}" for n in range(35, 40)]
    follow(page, "#pending th >> text=Name")
    assert names(page, "pending")[0] == "wait39"
    for query, pending, completed in (
        ("name:wait2*", 10, 0),
        ("1", 12, 1),
        ("user:no-one", 0, 0),
        ("priority:<1", 25, 0),
    ):
        page.fill("[name=q][type=search]", query)
        follow(page, "#filter button")
        assert (len(names(page, "pending")), len(names(page, "completed"))) == (pending, completed), query


def test_open_a_killed_job_and_read_its_reason(site, page):
    assert page.locator("#aborts rect.limit_exceeded").count() == 1 and str(site.engine) in page.inner_text("main")
    follow(page, "#completed tr:has-text('victim') td:first-child a")
    assert "ran past its limit h_rt=0:00:04" in page.inner_text("#verdict") and "-l h_rt=" in page.inner_text(
        "#verdict"
    )
    assert page.locator("#use polyline").count() == 2 and "limit 1G" in page.inner_text("#use")


def test_task_counts_lead_to_their_tasks(site, page):
    follow(page, f"#completed a:text-is('{site.array}')")
    follow(page, "#state-failed")
    assert page.locator("#tasks tbody td:first-child").all_inner_texts() == ["3", "6"]


def test_html_in_a_name_a_path_or_output_shows_as_text(site, page):
    assert names(page, "running") == [NAME]
    follow(page, "#running tbody a")
    assert all(HTML in page.inner_text(part) for part in ("#details", "#results h3", "#results pre"))
    assert page.locator("main img, main b").count() == 0
    follow(page, "nav >> text=Policy")
    assert "1. <i>rule" in page.inner_text("main") and page.locator("main i").count() == 0
    assert "<b>" not in get(site.address, "job/%3Cb%3E")[1]


@pytest.mark.parametrize("path", ["", "job/1", "job/2/tasks", "hosts", "configuration", "policy", "logs", "metrics"])
def test_every_page_needs_the_token_and_a_local_host_and_has_json(site, path):
    bare, _, token = site.address.partition("token=")
    assert get(site.address, path)[0] == get(bare, path, Authorization=f"Bearer {token}", Host="localhost:9")[0] == 200
    assert (
        get(bare, path)[0] == get(site.address + "x", path)[0] == get(site.address, path, Host="evil.example")[0] == 403
    )
    assert path == "metrics" or json.loads(get(site.address, path, "&format=json")[1])["problems"] == []


def test_logs_configuration_metrics_and_bad_addresses(site):
    assert "exceeded hard wallclock" in get(site.address, "logs", "&log=node1")[1]
    assert "sgetools/prolog" in get(site.address, "configuration")[1]
    metrics = get(site.address, "metrics")[1].splitlines()
    assert 'sgetools_aborts{reason="limit_exceeded",limit="h_rt"} 1' in metrics
    assert 'sgetools_watcher_up{host="node1"} 1' in metrics
    odd = [
        ("logs", "&log=../../etc"),
        ("job/9999", ""),
        ("", "&q=usr:a"),
        ("", "&older_sort=x"),
        ("", "&older_page=-1&anchor=1"),
    ]
    assert [get(site.address, *request)[0] for request in odd] == [400, 404, 400, 400, 200]


def test_many_tabs_cause_one_round_in_ten_seconds(site):
    paths = ["", "hosts", "metrics", *(f"job/{job}" for job in range(1, 30))]
    with site.counted_clients() as calls, ThreadPoolExecutor(6) as pool:
        began = time.monotonic()
        while time.monotonic() - began < 12:
            assert {status for status, _ in pool.map(lambda path: get(site.address, path), paths)} == {200}
        most = (time.monotonic() - began) // 10 + 1
    per_round = 6 + len(HOLDS)  # The page of a held job is open.
    # Such a page also has the holds fetched for a round that was made before the counting began.
    assert 1 <= calls.count("qhost") <= most and calls.count("qstat") <= per_round * most + len(HOLDS)


def test_the_demo_serves_its_page_to_the_outside(engine):
    with subprocess.Popen([*SGETOOLS, "demo", "--web"], stdout=subprocess.PIPE, text=True) as demo:
        try:
            address = next(line.split()[-1] for line in demo.stdout if "http://127.0.0.1:" in line)
            assert "slow.sh" in get(address)[1]
        finally:
            demo.terminate()


def test_the_efficiency_report_has_its_plot_its_advice_and_the_commands_figures(site, page):
    page.get_by_role("link", name="Efficiency").click()
    assert page.locator(".plot rect.idle").count() and site.alice in page.locator("#groups").inner_text()
    page.get_by_label("By").select_option("name")
    page.get_by_label("Job name").fill("vict*")
    page.get_by_role("button", name="Show").click()
    assert "h_rt=0:01:00 would serve them" in page.locator("#groups .advice").inner_text()
    shown = json.loads(get(site.address, "report", "&format=json&by=name&name=victim")[1])
    assert shown["rows"] == site.json("report", "--efficiency", "--by", "name", "-N", "victim")["rows"]
    assert get(site.address, "report", "&by=usr")[0] == get(site.address, "report", "&days=0")[0] == 400
