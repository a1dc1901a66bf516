"""Rules from plain values: TOML in, a changed or refused job out."""

import contextlib
import runpy
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import CAPTURES, CHECKOUT

from sgetools.gridengine.complexes import parse_complexes
from sgetools.home.places import Home
from sgetools.jsv import Duration, Job, Memory, ParallelRequest, Reject, RejectForNow
from sgetools.jsv.job import acceptance
from sgetools.jsv.policy.actions import ACTIONS
from sgetools.jsv.policy.applying import apply_rules
from sgetools.jsv.policy.conditions import CONDITIONS
from sgetools.jsv.policy.rules import parse_policy
from sgetools.jsv.protocol import Submission, Unsendable, encode_answer
from sgetools.jsv.testing import make_job
from sgetools.settings.loading import parse_settings
from sgetools.settings.tables import SettingsError, Table

COMPLEXES = (CAPTURES / "soge-8.1.9/qconf-sc.txt").read_text()


def policy(text):
    document = parse_settings(Home("/nowhere"), f'[[rule]]\nname = "r"\n{text}'.encode()).document
    return parse_policy(document, parse_complexes(COMPLEXES), "/nowhere")


def changes(text, options="", **who):
    job = make_job(options, complexes=COMPLEXES, **who)
    apply_rules(policy(text).rules, job)
    return job.parameters.changes | job.env.changes


@pytest.mark.parametrize(
    "rule, options, expected",
    [
        ('default = { h_vmem = "2G", h_rt = 01:00:00 }', "", {"l_hard": "h_vmem=2G,h_rt=3600"}),
        ('default = { h_vmem = "2G" }', "-l h_vmem=1g", {}),
        ('default = { h_vmem = "64G / slots" }', "-pe smp 3", {"l_hard": "h_vmem=21845M"}),
        ('set = { h_vmem = "mem_free*1.5 + 1G" }', "-l mf=2G", {"l_hard": "mem_free=2G,h_vmem=4G"}),
        ('set = { h_vmem = "mem_free" }', "", {}),
        ('set = { s_rt = "h_rt - 0:05:00" }', "-l h_rt=1::", {"l_hard": "h_rt=3600,s_rt=3300"}),
        ('set = { s_rt = "h_rt - 0:05:00" }', "-l h_rt=60", {}),
        ('set = { arch = "lx-*" }', "", {"l_hard": "arch=lx-*"}),
        ('cap = { h_rt = "8:00:00" }', "-l h_rt=INFINITY", {"l_hard": "h_rt=28800"}),
        ('cap = { h_vmem = "8G" }', "-l h_vmem=nan", {"l_hard": "h_vmem=8G"}),
        ('raise_to = { h_vmem = "32M" }', "-l h_vmem=4", {"l_hard": "h_vmem=32M"}),
        ('remove = "scr"', "-l scratch=1G", {"l_hard": None}),
        ('default_queues = ["a.q", "b.q"]', "", {"q_hard": "a.q,b.q"}),
        ('default_queues = "a.q"\ndefault_project = "p"', "-q b.q", {"P": "p"}),
        ('pe = "mpi"', "", {}),
        ("max_slots = 8", "-pe smp 2-", {"pe_max": "8"}),
        ("reserve = true", "", {"R": "y"}),
        ('bind_cores = "slots"', "-binding linear:1", {}),
        ('set_variables = { A = "{slots}", B = 1 }\nremove_variables = "C"', "", {"A": "1", "B": "1", "C": None}),
        ('refuse = "no"\nwarn_only = true', "", {}),
        ('exempt = true\n[[rule]]\nname = "s"\nrefuse = "no"', "", {}),
    ],
)
def test_actions(rule, options, expected):
    assert changes(rule, options) == expected


@pytest.mark.parametrize(
    "rule, options, words",
    [
        ('max = { h_vmem = "64G / slots" }', "-l h_vmem=20G -pe smp 4", ["h_vmem=20G", "-l h_vmem=16G"]),
        ('min = { h_rt = "0:01:00" }\nmessage = "Batch them."', "-l h_rt=5", ["0:00:05", "h_rt=0:01:00", "Batch"]),
        ('require = ["h_rt"]', "", ["-l h_rt=1:00:00"]),
        ('require = "project"', "", ["-P PROJECT"]),
        ('allowed_queues = "all.q"', "-q all.q@n1,gpu.q", ["gpu.q", "all.q"]),
        ('allowed_pes = "smp"', "-pe orte 2", ["orte", "smp"]),
        ("max_slots = 8", "-pe smp 9", ["9 slots", "-pe smp 8"]),
        ("slots_multiple_of = 16", "-pe mpi 20", ["20 slots", "-pe mpi 32"]),
    ],
)
def test_a_refusal_names_the_rule_what_was_asked_and_what_to_ask(rule, options, words):
    with pytest.raises(Reject, match="^rule r: ") as refusal:
        changes(rule, options)
    assert all(word in str(refusal.value) for word in words), refusal.value


@pytest.mark.parametrize(
    "condition, yes, no",
    [
        ('{ project = "bio*" }', "-P bio2", ""),
        ("{ project = false }", "", "-P x"),
        ('{ queue = "gpu.q" }', "-q gpu.q@n1", "-q all.q"),
        ("{ pe = true }", "-pe smp 2", ""),
        ('{ slots = ">= 8" }', "-pe smp 8", "-pe smp 2-8"),
        ('{ max_slots = "> 7" }', "-pe smp 2-8", ""),
        ('{ array = true, tasks = "> 10" }', "-t 1-100", "-t 1-100:50"),
        ("{ resources = { gpu = true } }", "-l gpu=1", "-l gpu=0"),
        ('{ resources = { h_vmem = "> 64G / slots" } }', "-l h_vmem=33G -pe smp 2", "-l h_vmem=33G"),
        ('{ resources = { arch = "lx-*" } }', "-l a=lx-amd64", "-l a=sol"),
        ('[{ job_name = "a*" }, { slots = 2 }]', "-pe smp 2", "-N b"),
    ],
)
def test_conditions(condition, yes, no):
    assert changes(f"when = {condition}\nreserve = true", yes) and not changes(
        f"when = {condition}\nreserve = true", no
    )
    assert not changes(f"unless = {condition}\nreserve = true", yes)


def test_conditions_on_who_and_when():
    rule = 'when = { user = "a*", group = "staff", interactive = true, after = 2020-01-01 }\nrefuse_for_now = "later"'
    with pytest.raises(RejectForNow):
        changes(rule, "true", group="staff", interactive=True)
    assert changes(rule, "true", group="staff") == changes(rule, "true", interactive=True) == {}


@pytest.mark.parametrize(
    "rule, complaint",
    [
        ('defualt = { h_vmem = "2G" }', 'rule "r".defualt: unknown key. Did you mean default?'),
        ('default = { h_vmme = "2G" }', "Did you mean h_vmem?"),
        ('default = { h_vmem = "2GB" }', "not a Grid Engine value"),
        ('default = { h_vmem = "2,5G" }', "comma"),
        ("default = { h_vmem = 4 }", "4 bytes"),
        ('default = { h_rt = "30m" }', "30000000 seconds"),
        ('default = { h_rt = "1:30" }', "not a Grid Engine value"),
        ('default = { gpu = "010" }', "octal"),
        ('when = { users = "a" }\nexempt = true', "Did you mean user?"),
        ('when = { user = "a, b" }\nexempt = true', "not one name"),
        ("when = {}\nexempt = true", "is empty"),
        ('reserve = "yes"', "true or false"),
        ('set_variables = { SGE_RES_gpu = "4" }', "set by sgetools"),
        ('set_variables = { A = "" }', "empty value"),
        ('python = "gone.py"', "no file"),
        ("reserve =\u00a0true", "'reserve =\\xa0true'"),
        ("", "does nothing"),
    ],
)
def test_mistakes_are_named_by_key(rule, complaint):
    with pytest.raises(SettingsError) as mistake:
        policy(rule)
    assert complaint in str(mistake.value)


WORDS = st.sampled_from([*ACTIONS, *CONDITIONS, "when", "h_vmem", "h_rt", "arch", "gpu"])
LEAVES = st.booleans() | st.integers(-1, 9) | st.floats() | WORDS | st.text("12G:/*+- <=slot", max_size=8)
VALUES = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2))


@given(st.dictionaries(WORDS, VALUES, min_size=1, max_size=2))
def test_any_rule_is_a_named_mistake_or_gives_an_answer(rule):
    job = make_job("-l h_vmem=1G,gpu=1,arch=x -pe smp 2", complexes=COMPLEXES)
    with contextlib.suppress(SettingsError, Reject):
        apply_rules(parse_policy(Table({"rule": [{"name": "r"} | rule]}), job.complexes, "/").rules, job)
        assert encode_answer(acceptance(job)).endswith((b"ACCEPT\n", b"CORRECT\n"))


def test_amounts_behave_like_numbers_and_print_like_requests():
    job = make_job("-l h_vmem=6G,h_rt=1:30:0,arch=lx -soft -l h_cpu=5")
    assert job.hard["h_vmem"] > Memory("4G") and job.hard["h_vmem"] < "7G" and job.hard["arch"] == "lx"
    assert f"{job.hard['h_vmem'] / 4} {2 * job.hard['h_rt'] - '1::'} {job.soft['h_cpu']}" == "1536M 2:00:00 0:00:05"
    assert sum([Duration(30), Duration("::30")]) == 60 and Memory("1g") != Memory("1G")


@pytest.mark.parametrize(
    "name, value",
    [
        ("USER", "root"),
        ("R", "yes"),
        ("p", "5000"),
        ("pe_min", "1.5"),
        ("a", "202713010000"),
        ("N", "a\nb"),
        ("Nn", "x"),
    ],
)
def test_what_qmaster_would_choke_on_cannot_be_set(name, value):
    with pytest.raises(Unsendable):
        make_job().parameters[name] = value


def test_the_engines_quirks_stay_out_of_sight():
    job = Job(
        Submission({"a": "202700151200.00", "shell": "n", "l_hard": "a=1", "global_l_hard": "a=1", "bamount": "0"})
    )
    assert job.start_time == datetime(2027, 1, 15, 12) and not job.uses_shell
    job.uses_shell, job.pe, job.master_hard["h_vmem"] = True, ParallelRequest("mpi", 2, 4), Memory("1G")
    job.bind(2)
    sent = acceptance(job).parameters
    assert (sent["shell"], sent["pe_max"], sent["master_l_hard"], sent["bamount"]) == ("n", "4", "h_vmem=1G", "2")


def test_scoped_requests_are_bounded_too():
    assert changes('cap = { h_vmem = "2G" }', "-scope slave -l h_vmem=3G") == {"slave_l_hard": "h_vmem=2G"}


def test_the_example_rule_as_a_site_would_test_it():
    verify = runpy.run_path(str(CHECKOUT / "examples/rule.py"))["verify"]
    job = make_job("-l h_vmem=32G -pe smp 4")
    verify(job)
    assert job.hard["h_rt"] == "12:00:00" and job.reserve
    with pytest.raises(Reject, match="h_rt=12:00:00"):
        verify(make_job("-l h_vmem=128G,h_rt=24::"))


@pytest.mark.parametrize("text", ["203512020304.05", "3512020304.05"])
def test_a_made_up_job_has_the_date_that_was_typed(text):
    job = make_job(f"-a {text} -dl 203501020304")
    assert (job.start_time, job.deadline) == (datetime(2035, 12, 2, 3, 4, 5), datetime(2035, 1, 2, 3, 4))
