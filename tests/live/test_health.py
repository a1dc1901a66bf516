"""Taking a sick host out of service, and putting it back. PROFILE=stock runs this with an engine's own intervals."""

import contextlib
import os
import time
import urllib.request

import pytest
from sick_hosts import HOOK, SLOTS, SickSite
from support import CHECKOUT, needs_root, wait_until

pytestmark = needs_root
OFTEN = "[health]\ninterval = 1\n"
WORDS = "the fan of rack 7 is at 100%, <b>a=1</b>"
DRAIN = '[prolog.fan]\non_failure = "drain"\n'


@contextlib.contextmanager
def make_site():
    with SickSite(hosts=2, slots=SLOTS, profile=os.environ.get("PROFILE", "quick")) as site:
        site.hurry()
        site.use_sh()
        site.configure_queue(slots=SLOTS)
        yield site.set_up()
        assert not site.queues_in_error()


def devices(site):
    return f'[devices.gpu]\nids = [0, 1, 2, 3]\nvariables = "CUDA_VISIBLE_DEVICES"\nfiles = "{site.cards}/{{id}}"\n'


def ways(site):
    """For each: the site's programs, its settings, what breaks node2, and the words for that."""
    scratch = f'[scratch]\nroot = "{site.scratch}"\n'
    return {
        "hook": ({"prolog.d/fan": HOOK}, DRAIN, site.fan_broken(), WORDS),
        "python": ({}, devices(site), site.without_python(), "the hooks cannot start"),
        "device": ({}, devices(site), site.emptied(site.cards), "it should have 4 gpu, and has 0"),
        "scratch": ({}, scratch, site.emptied(site.scratch), "Read-only file system"),
        "check": ({"health.d/fan": HOOK}, OFTEN, site.fan_broken(), WORDS),
    }


@pytest.mark.parametrize("way", ["hook", "python", "device", "scratch", "check"])
def test_an_array_gets_past_a_broken_host(site, way):
    scripts, settings, breaking, words = ways(site)[way]
    with site.programs(scripts, settings):
        old = site.submit(
            f"echo up; until [ -e {site.directory}/go-{way} ]; do sleep 1; done", f"-q all.q@{site.node2}"
        )
        site.await_output(old)
        job = site.submit("echo $HOSTNAME", "-t 1-200 -l gpu=1,scratch=1M -q all.q")
        wait_until(lambda: any(site.node2 in site.output(job, task) for task in range(1, 20)), "a task on node2")
        began = time.time()
        with breaking:
            site.await_closed([site.node2])
            shown = site.health()
            site.write(f"go-{way}", "")
            site.drained(job)
            assert site.closed() == [site.node2]
        site.await_closed([])
        after = site.finish(site.submit("true", f"-l gpu=1,scratch=1M -q all.q@{site.node2}"))
    assert (shown["state"], shown["health"]) == ("out", "out") and words in shown["health_reason"]
    assert began - 1 <= shown["health_since"] <= time.time()
    endings = [(fields[11].split()[0], fields[12]) for fields in site.accounted(job)]
    sent_back = sum(failed == "25" for failed, _ in endings)
    print(f"{way}: {sent_back} sent back")
    assert endings.count(("0", "0")) == 200 == len(endings) - sent_back and sent_back <= 2 * SLOTS
    assert [site.why(each)[-1]["reason"] for each in (old, after)] == ["completed"] * 2
    assert not any("advice" in each for each in site.why(job))
    told = [record["message"] for record in site.records(job)]
    assert (told or way in ("check", "python")) and all("the host is at fault" in message for message in told)
    assert way != "hook" or all(WORDS in message for message in told)


def test_everyone_is_told_in_the_checks_own_words(site):
    with site.programs({"health.d/fan": HOOK}, OFTEN), site.fan_broken():
        site.await_closed([site.node2])
        assert "the fan of rack 7 is at 100%" in site.run(["qstat", "-f", "-explain", "a"]).stdout
        assert "out of service, from 20" in (said := site.said("hosts")[1]) and WORDS in said
        (finding,) = (each for each in site.findings() if each["check"] == "health")
        assert WORDS in finding["problem"] and finding["hosts"] == [site.node2] and finding["since"]
        root, _, token = site.serve().partition("?")
        front, metrics = (urllib.request.urlopen(f"{root}{path}?{token}").read().decode() for path in ("", "metrics"))
        assert "1 host out of service" in front and "100%, &lt;b&gt;a=1" in front
        assert f'sgetools_host_out{{host="{site.node2}"}} 1' in metrics and 'reason="health.d/fan exited' in metrics
        waiting = site.submit("true", f"-q all.q@{site.node2}")
        assert "is out of service" in site.why(waiting)[-1]["message"]
    site.finish(waiting)
    assert not [each for each in site.findings() if each["check"] == "health"]


def test_no_more_than_the_share_is_out_and_doctor_tells_the_hosts_together(site):
    with site.programs({"health.d/all": "#!/bin/sh\necho no licence; exit 1"}, OFTEN):
        wait_until(lambda: sorted(site.health(host)["health"] for host in site.hosts) == ["out", "sick"], "the cap")
        wait_until(site.closed, "an alarm", 200)
        assert site.why(site.finish(site.submit("true")))[-1]["reason"] == "completed" and len(site.closed()) == 1
        assert any("no more hosts may be out" in each["problem"] for each in site.findings())
        with site.settings(f"{OFTEN}max_share = 1"):
            site.await_closed([site.node1, site.node2])
            (finding,) = (each for each in site.findings() if each["check"] == "health")
            assert finding["hosts"] == [site.node1, site.node2] and finding["problem"].startswith("each of node1")
        with site.settings(f"{OFTEN}max_share = 0"):
            site.await_closed([])
    site.await_health("ok")


def test_a_hook_that_fails_everywhere_puts_no_job_in_error(site):
    with site.programs({"prolog.d/fan": "#!/bin/sh\nexit 1"}, f"[hooks]\nmax_requeues = 0\n{DRAIN}"):
        job = site.submit("true", "-t 1-12 -q all.q")
        site.finish(job, 8)
        assert len(site.closed()) == 1 and "E" not in site.run(["qstat", "-u", "*", "-s", "p"]).stdout
    site.drained(job)
    site.await_closed([])


def test_an_admin_puts_a_host_back_and_a_disabled_queue_stays_so(site):
    with site.programs({"health.d/fan": HOOK}, OFTEN):
        with site.fan_broken():
            site.await_closed([site.node2])
            assert "only root" in site.said("hosts", "--resume", "node2")[1]
            site.sgetools("hosts", "--resume", "@allhosts")
            site.await_closed([])
            assert "an admin has put it back" in site.health()["health_reason"]
        site.await_health("ok")
        site.run(["qmod", "-d", f"all.q@{site.node2}"])
        with site.fan_broken():  # It has passed since, so it counts again.
            site.await_closed([site.node2])
        site.await_closed([])
    assert site.health()["state"] == "disabled"
    site.run(["qmod", "-e", f"all.q@{site.node2}"])


def test_what_fails_only_for_one_job_takes_no_host_out(site):
    hook = '#!/bin/sh\n[ -n "$SGETOOLS_RECHECK" ] || {{ echo only for this job; exit 1; }}'
    with site.programs({"prolog.d/fan": hook}, f"[hooks]\nmax_requeues = 0\n{DRAIN}"):
        jobs = [site.submit("true"), site.submit("true", "-l h_vmem=8M")]
        wait_until(lambda: all(site.state(job) == "Eqw" for job in jobs), "the jobs to be in error")
        assert "only for this job" in site.why(jobs[0])[-1]["message"]
        assert [site.health(host)["health"] for host in site.hosts] == ["ok", "ok"]
    site.run(["qdel", *map(str, jobs)])


def test_an_epilog_hook_drains_without_running_its_job_again(site):
    with site.programs({"epilog.d/fan": HOOK}, DRAIN.replace("prolog", "epilog")):
        with site.fan_broken():
            job = site.drained(site.submit("echo ran", f"-q all.q@{site.node2}"))
            site.await_closed([site.node2])
        site.await_closed([])
    assert site.output(job).count("ran") == 1 and WORDS in site.errors(job)


def test_a_person_at_qrsh_is_told_and_the_host_goes_out(site):
    with site.programs({"prolog.d/fan": HOOK}, DRAIN):
        with site.fan_broken():
            done = site.interactive(f"qrsh -now n -q all.q@{site.node2} true")
            assert done.returncode and WORDS in done.stdout + done.stderr
            site.await_closed([site.node2])
        site.await_closed([])


def test_doctor_notices_hooks_that_cannot_start_where_none_are_needed(site):
    with site.settings(OFTEN):
        site.finish(site.submit("true", f"-q all.q@{site.node2}"))
        with site.without_python():
            site.await_health("warn")
            assert any("the hooks cannot start" in each["problem"] for each in site.findings())
            job = site.finish(site.submit("true", f"-q all.q@{site.node2}"))
            assert site.accounted(job)[0][11:] == ["0", "0"] and not site.closed()
        site.await_health("ok")


def test_a_check_that_hangs_is_a_fault_and_one_that_may_not_run_is_not(site):
    hanging = "#!/bin/sh\n[ -e {broken}/now ] || exit 0\necho asking the file server; sleep 999"
    example = (CHECKOUT / "examples/health.d/10-disks").read_text().replace("{", "{{").replace("}", "}}")
    scripts = {"health.d/nfs": hanging, "health.d/dos": "#!/bin/sh\r\nexit 1\r\n", "health.d/10-disks": example}
    with site.programs(scripts, f"{OFTEN}timeout = 3"), site.fan_broken():
        assert site.await_health("out")["health_reason"] == "health.d/nfs took longer than 3 s: asking the file server"
        assert "Windows line ends" in site.await_health("warn", "node1")["health_reason"]
    site.await_closed([])


def test_a_host_stays_out_while_execd_restarts(site):
    check = '#!/bin/sh\n[ "$HOSTNAME" != ' + site.node1 + " ]"
    with site.programs({"health.d/one": check}, OFTEN):
        site.await_closed([site.node1])
        since = site.health("node1")["health_since"]
        site.stop_execd("node1")
        site.start_execd("node1")
        site.await_closed([site.node1])
        assert site.health("node1")["health_since"] == since
    site.await_closed([])


@pytest.mark.spoils_the_cell
def test_jobs_that_fail_by_their_own_fault_drain_nothing(site):
    with site.settings(f"{OFTEN}drain_on_failures = true"):
        jobs = {
            site.submit("exit 1", "-t 1-200 -q all.q -N broken"): 200,
            site.submit("exit 2", "-t 1-20 -q all.q -N broken", user="bob"): 20,
            site.submit(f'[ "$HOSTNAME" != {site.node2} ]', "-t 1-30 -q all.q -N choosy"): 30,
        }
        for job, count in jobs.items():
            site.finish(site.drained(job), count)
        time.sleep(3)
        assert [site.health(host)["health"] for host in site.hosts] == ["ok", "ok"] and not site.closed()
    assert (site.home / "state/failing-hosts").read_text() == "{}"


@pytest.mark.spoils_the_cell
def test_a_host_where_several_users_fail_is_flagged_and_can_be_drained(site):
    script = f'[ "$HOSTNAME" != {site.node2} ] && sleep 0.3'
    for job in [site.submit(script, "-t 1-30 -q all.q -N work", user=user) for user in site.users]:
        site.finish(site.drained(job), 30)
    shown = site.health()
    assert shown["health"] == "failing" and "of 2 users failed there (exit_status 1)" in shown["health_reason"]
    assert site.health("node1")["health"] == "ok" and not site.closed()
    with site.settings(f"{OFTEN}drain_on_failures = true"):
        site.await_closed([site.node2])
        site.sgetools("hosts", "--resume", "node2")
        site.await_closed([])
        assert site.health()["health"] == "ok"


@pytest.mark.spoils_the_cell
def test_uninstall_opens_a_host_that_is_out(site):
    with site.programs({"health.d/fan": HOOK}, OFTEN), site.fan_broken():
        site.await_closed([site.node2])
        site.sgetools("uninstall", "--yes", timeout=300)
        assert not site.closed() and site.health()["state"] == "ok"
    assert "sgetools" not in site.run(["qconf", "-sc", "-sq", "*", "-sconf"]).stdout.replace(site.directory.name, "")
    wait_until(lambda: site.run(["pgrep", "-f", f"{site.home}/sensor"], check=False).returncode, "the sensors to end")
