"""Alice plants a secret wherever she can, and Bob looks for it with every route and every command."""

import contextlib
import re

import pytest
from browsing import get
from support import SGETOOLS, Site, needs_root, wait_until

from sgetools.cli.main import group
from sgetools.sandbox.tour import set_up
from sgetools.views.privacy import public_parts
from sgetools.web.app import create_app

pytestmark = needs_root
SECRET = "hunter2"
ARGUMENTS = ["--db-password", f"{SECRET}-argument"]
SCRIPT = f"""# {SECRET}-script
echo {SECRET}-output; echo "{SECRET}-errors $*" >&2; {" ".join(SGETOOLS)} progress 5 {SECRET}-progress
"""
# Each with what follows it. The others change the cell, run inside a job or only serve the routes.
ON_A_JOB = {
    "why": ["", "--json", "--path"],
    "job": ["", "--json", "--env", "--script"],
    "tasks": ["-o +message", "--json", "--csv"],
    "status": [""],
    "wait": ["--timeout 1", "--timeout 1 --json"],
    "rerun": ["--dry-run", "--dry-run --json"],
}
ON_THE_CELL = {
    "jobs": ["--all", "--all --json", "--all --csv", "--all --summary --json", "--all -s error,held"],
    "hosts": ["", "--json", "node1"],
    "report": ["--by name", "--efficiency --by name --json"],
    "doctor": ["", "--json"],
    "policy": ["check", "replay"],
    "prune": ["--dry-run"],
}
NOT_ABOUT_OTHERS = {"demo", "install", "uninstall", "watch", "resource", "env", "progress", "web"}


@contextlib.contextmanager
def make_site():
    with Site(hosts=2) as site:
        set_up(site)
        common = ["-N", "job", "-v", f"KEY={SECRET}-variable", "-ac", f"key={SECRET}-context"]
        common += ["-M", f"{SECRET}@example.org"]

        def submit(end, *options):
            return site.submit(SCRIPT + end, "", *common, *options, arguments=ARGUMENTS)

        nothing = site.write("nothing.sh", f"#!/no/such/interpreter\n{SCRIPT}")
        binary = [*common, "-b", "y", "-shell", "n"]
        site.in_error = [
            site.qsub(*common, nothing, *ARGUMENTS),
            site.qsub(*common, "-t", "1-2", nothing, *ARGUMENTS, f'"x", y)\n{SECRET}-line'),
            site.qsub(*binary, "/no/such/program", *ARGUMENTS),
            site.qsub(*binary, " ".join(["/no/such/program", *ARGUMENTS])),
            submit("exit 100"),
        ]
        ended = [
            submit(f"no_such_command {SECRET}-command"),
            submit(f"echo 'ModuleNotFoundError: No module named {SECRET}' >&2; exit 1"),
            submit(f"sh -c 'kill -SEGV $$' {SECRET}-step; true"),
            submit(f"sh -c 'sleep 99' {SECRET}-process", "-l", "h_rt=4"),
            site.qsub(*common, "-b", "y", "/no/such/program", *ARGUMENTS),
        ]
        across = ["-pe", "mpi", "2", "-q", "all.q", "-masterq", "all.q@node1"]
        site.running = submit(f"qrsh -inherit node2 'sleep 999; : {SECRET}-task'", *across)
        waiting = submit("true", "-hold_jid", str(site.in_error[0]))
        site.jobs = [*map(site.finish, (*site.in_error, *ended)), site.running, waiting]
        wait_until(lambda: site.json("job", site.running)["processes"], "the watchers")
        yield site


def by_route(site, user):
    address = site.serve(user)
    rules = {rule.rule.strip("/") for rule in create_app(None, None, "").url_map.iter_rules()}
    requests = [(rule, "") for rule in rules if "<" not in rule]
    requests += [("logs", f"&log={host}") for host in site.hosts] + [("report", "&by=name")]
    for name in (f"{job}{task}" for job in site.jobs for task in ("", ".1")):
        requests += [(rule.replace("<job>", name), "") for rule in rules if "<job>" in rule]
    assert {rule for rule in rules if "<" in rule and "<job>" not in rule} == {"static/<path:filename>"}
    answers = {
        (path, query + form): get(address, path, query + form)
        for path, query in requests
        for form in ("", "&format=json")
    }
    assert {status for status, _ in answers.values()} == {200}
    return {request: text for request, (_, text) in answers.items()}


def test_no_route_shows_it_to_bob(site):
    pages = by_route(site, "bob")
    assert [request for request, text in pages.items() if SECRET in text] == []
    assert (
        "interpreter" in pages[f"job/{site.in_error[0]}", ""]
        and "The rest is for alice" in pages[f"job/{site.running}", ""]
    )
    assert "failed on host" in pages["logs", ""]


def test_alice_and_a_manager_see_it(site):
    for user, more in (("alice", set()), (site.admin, {"line"})):
        pages = by_route(site, user)
        found = set(re.findall(rf"{SECRET}-(\w+)", "".join(pages.values())))
        assert found >= {"argument", "variable", "context", "progress", "output", "errors"} | more
        assert (SECRET in pages["logs", ""]) == bool(more)


@pytest.mark.parametrize("command", [*ON_A_JOB, *ON_THE_CELL])
def test_no_command_shows_it_to_bob(site, command):
    assert {*ON_A_JOB, *ON_THE_CELL, *NOT_ABOUT_OTHERS} == set(group.list_commands(None))
    jobs = [[job] for job in site.jobs] if command in ("job", "tasks", "status", "rerun") else [site.jobs]
    lines = [[*own, *options.split()] for own in jobs for options in ON_A_JOB.get(command, ())]
    for line in lines or map(str.split, ON_THE_CELL[command]):
        said = site.said(command, *line, user="bob")[1]
        assert said and SECRET not in said and "Usage:" not in said and "Traceback" not in said, line


def test_no_file_of_ours_that_bob_can_read_has_it(site):
    places = [site.home, *(site.execd_spool(host) / "sgetools" for host in site.hosts)]
    assert site.run(["grep", "-rls", SECRET, *places], user="bob", check=False).stdout == ""
    assert site.run(["grep", "-rls", SECRET, *places], check=False).stdout


def test_a_row_of_a_list_has_only_what_anyone_may_see(site):
    assert all(public_parts(row) == row for row in site.json("jobs", "--all"))
