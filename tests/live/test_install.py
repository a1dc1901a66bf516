"""install, uninstall and doctor, on a real cell that already has hooks of its own."""

import contextlib
import json
import re

import pytest
from support import Site, wait_until

from sgetools.sandbox.tour import start_watcher

OLD_HOOK = (
    '#!/bin/sh\necho "$1 $2 $(id -un) $MINE $SGE_JOBEXIT_STAT $(basename $SGE_STDOUT_PATH)"\nexit ${HOOK_EXIT:-0}\n'
)
pytestmark = pytest.mark.spoils_the_cell


@contextlib.contextmanager
def make_site():
    with Site(hosts=2) as site:
        old = site.write("old-hook", OLD_HOOK, 0o755)
        local = site.write("local/node2", f"prolog {old} local $job_id\ngid_range 21000-21999\n")
        site.run(["qconf", "-Mconf", local])
        site.add_queue("own.q", seq_no=9, prolog=f"{old} queue $job_id,[node2={site.superuser}@{old} host $job_id]")
        site.configure(prolog=f"{site.superuser}@{old} cluster $job_id", epilog=f"{old} after $job_id")
        yield site


def configuration(site):
    command = "qconf -sconf; qconf -sconf node2; for queue in $(qconf -sql); do qconf -sq $queue; done"
    return site.run(["sh", "-c", command]).stdout


def hook_output(site):
    places = [f"{queue}@{host}" for queue in ("all.q", "own.q") for host in site.hosts]
    jobs = [site.submit("exit 77", f"-q {place}", "-v", "MINE=a\\b c") for place in places]
    return [site.output(site.finish(job)).replace(f" {job} ", " JOB ").replace(f".o{job}", "") for job in jobs]


def findings(site, *options):
    done = site.sgetools("doctor", "--json", *options, check=False)
    found = json.loads(done.stdout)
    assert done.returncode == max((1 + (finding["level"] == "error") for finding in found), default=0)
    assert all(finding["fix"] for finding in found)
    # The checkout and its interpreter are wherever the person who runs the tests has them.
    return [finding for finding in found if str(site.directory) in finding["problem"] or "/" not in finding["problem"]]


def test_a_dry_run_and_a_no_change_nothing(site):
    before = configuration(site)
    done = site.sgetools("install", "--dry-run")
    assert "queue own.q: prolog" in done.stdout and "takes qalter -q" in done.stderr
    assert site.sgetools("install", input="n\n", check=False).returncode == 1
    assert "Did you mean own.q?" in site.sgetools("install", "--queue", "onw.q", check=False).stderr
    complaint = "not linked statically" if site.is_ocs else "does not work as"
    assert complaint in site.sgetools("install", "-y", "--env-program", "/bin/true", check=False).stderr
    assert configuration(site) == before and not site.home.exists()


def test_json_says_what_changes_and_a_second_install_changes_nothing(site):
    def files():
        stats = {path: path.stat() for path in (*site.home.iterdir(), site.home / "state/install.json")}
        return {path: (each.st_ino, each.st_mtime_ns) for path, each in stats.items() if path.is_file()}

    planned = site.json("install", "--dry-run", user=site.superuser)
    assert planned["changed"] and str(site.home / "prolog") in planned["files"] and not site.home.exists()
    assert ("own.q", "prolog") in {(change["queue"], change["attribute"]) for change in planned["changes"]}
    assert site.json("install", "--yes", user=site.superuser) == planned
    before = configuration(site), files()
    again = site.json("install", "--yes", user=site.superuser)
    assert (again["changed"], again["changes"], again["files"]) == (False, [], [])
    assert (configuration(site), files()) == before
    (site.home / "epilog").chmod(0o644)
    assert site.json("install", "--yes", user=site.superuser)["files"] == [str(site.home / "epilog")]
    assert "Nothing has changed" in site.install().stdout and "needs --dry-run" in site.said("install", "--json")[1]


def test_a_failure_half_way_undoes_itself(site):
    before = configuration(site)
    with site.wrapped_clients('case "$*" in -Mq*own.q) echo denied >&2; exit 1 ;; esac'):
        done = site.sgetools("install", "--yes", check=False)
    assert done.returncode == 1 and "denied" in done.stderr
    assert configuration(site) == before and not (site.home / "state/install.json").exists()


def test_the_sites_hooks_run_as_before_and_uninstall_restores_all(site):
    before, output_before = configuration(site), hook_output(site)
    assert [text.split()[0] for text in output_before] == ["cluster", "local", "queue", "host"]
    wait = f"echo up; until [ -e {site.directory}/go ]; do sleep 0.2; done"
    older = site.submit(wait)
    site.await_state(older, "r")
    site.install("--queue", "own.q")
    assert "sgetools/" not in site.run(["qconf", "-sq", "all.q"]).stdout
    site.install()
    installed = configuration(site)
    assert "stays as it is" in site.install().stdout and configuration(site) == installed
    assert hook_output(site) == output_before
    refused = site.finish(site.submit("echo ran", "-v HOOK_EXIT=100"))
    assert site.accounted(refused)[0][11] == "30" and "ran" not in site.output(refused)
    site.run(["qdel", str(refused)])
    newer = site.submit(f"{wait}; exit 5")
    wait_until(lambda: "up" in site.output(newer), "the job to start")
    site.sgetools("uninstall", "--yes")
    assert configuration(site) == before
    (site.directory / "go").touch()
    assert [site.accounted(site.finish(job))[0][11:13] for job in (older, newer)] == [["0", "0"], ["0", "5"]]
    assert site.why(newer)[0]["path"] and not site.queues_in_error()


def test_edits_and_copies_made_since_the_install_are_respected(site):
    site.install()
    site.run(["sh", "-c", "qconf -sq own.q | sed s/own.q/copy.q/ > copy && qconf -Aq copy"])
    site.configure_queue("all.q", prolog="/bin/true")
    site.sgetools("uninstall", "--yes")
    assert "sgetools/" not in configuration(site) and "/bin/true" in site.run(["qconf", "-sq", "all.q"]).stdout
    assert "old-hook host $job_id]" in site.run(["qconf", "-sq", "copy.q"], env={"SGE_SINGLE_LINE": "1"}).stdout


def test_a_copied_queue_follows_the_cluster_and_the_setting_does_not_grow_with_the_hosts(site):
    site.install()
    site.run(
        ["sh", "-c", "qconf -sq all.q | sed 's/all.q/clone.q/; s/^seq_no.*/seq_no 20/' > clone && qconf -Aq clone"]
    )
    assert "old-hook" not in site.run(["qconf", "-sq", "clone.q"], env={"SGE_SINGLE_LINE": "1"}).stdout
    echo = site.write("echo-hook", '#!/bin/sh\necho "$#: $*"\n', 0o755)
    site.configure(prolog=f"{echo} a,[b] $job_name.$ja_task_id $stdout_path $queue@$host $stderr_path")
    site.install()

    def output():
        out = site.home_of(site.alice) / "with blank"
        out.unlink(missing_ok=True)
        site.finish(site.submit("true", "-q clone.q@node1 -e .", "-o", out))
        return re.sub(r"e\d+$", "", out.read_text().splitlines()[-2])

    installed = output()
    site.sgetools("uninstall", "--yes")
    assert installed == output() and installed.startswith("6: a,[b] job.0 /")
    assert re.search(r"prolog +NONE", site.run(["qconf", "-sq", "clone.q"]).stdout)
    assert not site.queues_in_error()


def test_qhold_survives_a_cell_that_allows_no_alteration(site):
    site.configure(jsv_allowed_mod="none")
    before = configuration(site)
    assert "takes qalter -q, -masterq, -pe, -P, -ar away" in site.install().stderr
    job = str(site.submit("true", "-a 203701010000"))
    for command in (
        ["qhold", job],
        ["qrls", job],
        ["qalter", "-N", "other", job],
        ["qalter", "-l", "gpu=1", job],
        ["qalter", "-a", "203702010000", job],
    ):
        site.run(command, user=site.alice)
    assert "verification" in site.run(["qalter", "-w", "p", job], user=site.alice, check=False).stdout
    assert site.run(["qalter", "-q", "all.q", job], user=site.alice, check=False).returncode
    site.run(["qdel", job])
    site.sgetools("uninstall", "--yes")
    assert configuration(site) == before


def test_an_admins_own_choice_of_alterations_stands(site):
    site.install()
    site.configure(jsv_allowed_mod="ac,h")
    assert "stays as it is" in site.install().stdout and "stays as it is" in site.install().stdout
    site.sgetools("uninstall", "--yes")


def test_local_scripts_and_no_jsv(site):
    site.install("--scripts-dir", site.directory / "local-disk", "--no-jsv")
    assert "local-disk/prolog" in configuration(site) and "local-disk/jsv" not in configuration(site)
    assert site.environment(site.finish(site.submit("env", "-l scr=1K")))["SGE_GRANTED_scratch"] == "1024"
    assert "jsv" in [finding["check"] for finding in findings(site)]
    site.install("--jsv")
    assert "local-disk/jsv" in configuration(site)


def test_doctor_on_a_healthy_cell_and_with_real_jobs(site):
    site.install()
    assert [finding["check"] for finding in findings(site) if finding["check"] != "reach"] == ["watcher"]
    for host in site.hosts:
        start_watcher(site, host)
    wait_until(lambda: not findings(site), "a clean bill of health", 20)
    before = site.submit("true")
    assert findings(site, "--probe") == []
    assert [site.why(before + 1 + at)[0]["host"] for at in (0, 1)] == list(site.hosts)


def test_doctor_finds_what_bites(site):
    site.install()
    for host in site.hosts:
        start_watcher(site, host)
    site.add_queue("new.q", seq_no=99)
    site.configure(
        jsv_allowed_mod=f"ac,{site.engine.capabilities.request_switches[0]}",
        execd_params="USE_SYSLOG=true",
        epilog="/bin/true",
    )
    site.write(site.home / "sgetools.toml", '[devices.gpu]\nids = [0, 1]\nvariables = "V"', 0o666)
    state = site.home / "state/install.json"
    site.write(state, state.read_text().replace(site.engine.version, "6.2u5"))
    found = json.loads(site.sgetools("doctor", "--json", check=False).stdout)
    assert {finding["check"] for finding in found} >= {"hooks", "jsv_allowed_mod", "syslog", "devices", "engine"}
    problems = " ".join(finding["problem"] for finding in found)
    for words in (
        "queue new.q runs without",
        "epilog has changed",
        "qhold and qrls are refused",
        f"the cell now runs {site.engine}",
        "offers 4 gpu but has 2",
        "change " + str(site.home),
    ):
        assert words in problems
    probed = findings(site, "--probe", "--timeout", "20", "--", "-q", "new.q")
    assert ["no granted values" in finding["problem"] for finding in probed if finding["check"] == "probe"] == [
        True
    ] * 2
