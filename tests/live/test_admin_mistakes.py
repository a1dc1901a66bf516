"""An admin's usual slips, on a real cell: each is named by a check, and none takes effect in silence."""

import contextlib
import json

import pytest
from support import Site, needs_root, wait_until

from sgetools.sandbox.tour import start_watcher

GPUS = '[watcher]\ninterval = 1\n[devices.gpu]\nids = [0, 1, 2, 3]\nvariables = "GPUS"\n'
PYTHON_RULE = '[[rule]]\nname = "mine"\npython = "mine.py"'


@contextlib.contextmanager
def make_site():
    with Site() as site:
        site.configure(jsv_url=site.write("old-jsv", OLD_JSV, 0o755))
        site.install()
        start_watcher(site, "node1")
        yield site


OLD_JSV = """#!/bin/sh
while read -r line; do case $line in START) echo STARTED ;; BEGIN) echo RESULT STATE ACCEPT ;; QUIT) exit ;; esac; done
"""


def mistakes(site):
    return " ".join(json.loads(site.sgetools("policy", "check", "--json", check=False).stdout)["mistakes"])


def problems(site, check):
    found = json.loads(site.sgetools("doctor", "--json", check=False).stdout)
    return " ".join(finding["problem"] for finding in found if finding["check"] == check)


def test_a_mistyped_consumable_leaves_the_last_good_settings_in_force(site):
    def gpus_of_a_job():
        return site.output(site.finish(site.submit("echo $GPUS", "-l gpu=1")))

    with site.settings(GPUS):
        assert gpus_of_a_job() == "0\n"
        with site.settings(GPUS.replace(".gpu]", ".gpus]")):
            assert gpus_of_a_job() == "0\n" and "Did you mean gpu?" in mistakes(site)
            wait_until(lambda: "full name gpus" in (site.directory / "watcher-node1.log").read_text(), "a warning", 20)
            assert "full name gpus" in (site.qmaster_spool / "messages").read_text()
            assert (site.home / "state/last-good.toml").read_text() == GPUS


def test_a_consumable_that_was_just_added_is_no_mistake(site):
    site.add_complex("fpga", "fpga", "INT", consumable="JOB", capacity=1)
    with site.settings('[devices.fpga]\nids = ["a"]\nvariables = "FPGA"'):
        job = site.submit("echo $FPGA", "-l fpga=1")
        assert site.await_output(job) == "a\n"
        site.finish(job)


@pytest.mark.parametrize(
    "text, mode, table, complaint",
    [
        ("#!/bin/sh\n", 0o644, '[prolog."10-x.sh"]', "chmod +x"),
        ("#!/bin/sh\r\ntrue\r\n", 0o755, "", "Windows line ends"),
        ("\ufeff#!/bin/sh\n", 0o755, "", "byte-order mark"),
        ("#!/bin/sh\n", 0o775, "", "may change it"),
        ("#!/bin/sh\n", 0o700, '[prolog."10-x.sh"]\nuser = "owner"', "chmod a+rx"),
        ("#!/bin/sh\n", 0o755, '[prolog."10x.sh"]', "is missing. Did you mean 10-x.sh?"),
        ("#!/bin/sh\n", 0o755, "[prolog.10-x.sh]\ntimeout = 3", 'as in [prolog."10-x.sh"]'),
    ],
)
def test_a_hook_that_cannot_run_is_named_before_a_job_meets_it(site, text, mode, table, complaint):
    path = site.write(site.home / "prolog.d/10-x.sh", text, mode)
    with site.settings(table):
        found = mistakes(site)
    path.unlink()
    assert complaint in found and mistakes(site) == ""


def test_a_script_without_its_x_bit_is_a_warning_and_a_readme_is_not(site):
    files = {"10-x": "#!/bin/sh\n", "README": "Our hooks.\n", "20-y.disabled": "#!/bin/sh\n"}
    paths = [site.write(site.home / "epilog.d" / name, text) for name, text in files.items()]
    assert problems(site, "settings") == "epilog.d/10-x is not executable, and so is not run."
    for path in paths:
        path.unlink()


def test_doctor_hears_of_a_hosts_scratch_root(site):
    root = site.directory / "scratch"
    with site.settings(f'[watcher]\ninterval = 1\n[scratch]\nroot = "{root}"'):
        wait_until(lambda: f"{root} is missing" in problems(site, "scratch"), "a missing root", 30)
        root.mkdir()
        root.chmod(0o777)
        wait_until(lambda: "chmod +t" in problems(site, "scratch"), "an open root", 30)
        root.chmod(0o1777)
        wait_until(lambda: not problems(site, "scratch"), "a good root", 30)


@needs_root
def test_a_rule_that_only_root_can_read(site):
    path = site.home / "mine.py"
    path.write_text("def verify(job): pass")
    path.chmod(0o600)
    with site.settings(PYTHON_RULE):
        assert f"{path} is closed" in mistakes(site)
        path.chmod(0o644)
        assert mistakes(site) == ""


@pytest.mark.spoils_the_cell
def test_a_rule_that_raises(site):
    site.write(site.home / "mine.py", "def verify(job): job.hard.amout")
    with site.settings(PYTHON_RULE):
        tried = site.sgetools("policy", "try", "--", "-cwd", check=False)
        assert tried.returncode == 1 and "mine.py" in tried.stderr and "plugin.py" not in tried.stderr
        assert not problems(site, "jsv_log")
        site.held()
        assert "amout" in problems(site, "jsv_log")


def test_a_chained_jsv_that_cannot_start(site):
    assert not problems(site, "chain")
    (site.directory / "old-jsv").chmod(0o644)
    assert "not executable" in problems(site, "chain")
    (site.directory / "old-jsv").chmod(0o755)


def test_an_upgrade_that_is_half_done(site):
    assert not problems(site, "upgrade")
    script = site.home / "prolog"
    site.write(script, script.read_text().replace("/lib/", "/lib/older-"), 0o755)
    assert "other code" in problems(site, "upgrade")
    site.install()
    assert not problems(site, "upgrade")


@pytest.mark.spoils_the_cell
def test_a_queue_that_the_sites_own_prolog_has_put_in_error(site):
    site.add_queue("own.q", prolog="/bin/false")
    job = site.submit("true", "-q own.q")
    wait_until(site.queues_in_error, "the queue to fail")
    assert "own.q@node1 is in error" in problems(site, "queue") and f"job {job}" in problems(site, "queue")
