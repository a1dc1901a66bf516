"""What users have stored opens whole. The files under formats/ are never edited: a new format gets a new folder."""

import json
import re

import pytest
from support import CHECKOUT, key_values

from sgetools.admin.review import review_settings
from sgetools.errors import SgetoolsError
from sgetools.home.installation import read_installation, write_installation
from sgetools.home.places import Home
from sgetools.jsv.policy.actions import ACTIONS
from sgetools.jsv.policy.conditions import CONDITIONS
from sgetools.records.abort_reason import dump_record, parse_record
from sgetools.records.reruns import parse_reruns
from sgetools.records.submissions import dump, parse_runs, parse_submission
from sgetools.settings.loading import parse_settings

FIRST = CHECKOUT / "tests/formats/1"


def test_settings(monkeypatch):
    monkeypatch.delenv("SGE_ROOT", raising=False)
    assert review_settings(str(FIRST / "sgetools.toml"))[1:3] == (["memory"], [])
    settings = parse_settings(Home("/home"), (FIRST / "sgetools.toml").read_bytes())
    assert (settings.keep_days, settings.source, settings.scratch.variable) == (90, "schedule", "SCRATCH")
    assert settings.site_hooks["prolog"]["10-check"] == (5, "owner", "requeue")
    assert [kind.variables for kind in settings.devices] == [("CUDA_VISIBLE_DEVICES",), ("CARDS",)]


def test_an_abort_reason_file():
    data = (FIRST / "abort_reason").read_bytes()
    assert dump_record(parse_record(data)) == data and parse_record(data).verdict.limit_value == 400 << 20
    assert dump_record(parse_record(data.replace(b"\n", b"\r\n") + b"later_key=x\n")) == data + b"later_key=x\n"
    for damage in (b"limit_slots=0", b"used=-1", b"end_time=1e18", b"cpu=nan"):
        with pytest.raises(SgetoolsError, match="not a number"):
            parse_record(data + damage)
    with pytest.raises(SgetoolsError, match="newer sgetools"):
        parse_record(data.replace(b"format=1", b"format=2"))


def test_a_kept_submission_its_runs_and_its_reruns():
    submission, runs = (FIRST / "submission").read_bytes(), (FIRST / "runs").read_bytes()
    assert dump(parse_submission(submission)) == submission and parse_submission(submission).tasks == [3, 9, 2]
    assert [dump(run) for run in parse_runs(b"cut sh\n" + runs + runs + runs[:50], bool)] == [runs]
    assert parse_reruns((FIRST / "reruns").read_bytes() + b"{") == [(2, 1, 1798375700, "5,9", "run.sh", 1)]
    with pytest.raises(SgetoolsError, match="newer sgetools"):
        parse_submission(submission.replace(b'"format":1', b'"format":2'))


def test_install_state(tmp_path):
    (tmp_path / "state").mkdir()
    (tmp_path / "state/install.json").write_text(text := (FIRST / "install.json").read_text())
    installation = read_installation(home := Home(str(tmp_path)))
    write_installation(home, installation)
    assert installation.kept_jsv == "/opt/site/jsv.pl"
    assert json.loads((tmp_path / "state/install.json").read_text()) == json.loads(text)


@pytest.mark.parametrize(
    "page, keys",
    [
        ("policy.md", [*ACTIONS, *CONDITIONS]),
        ("abort-reason-file.md", list(key_values((FIRST / "abort_reason").read_text()))),
        ("configuration.md", re.findall(r"(?m)^(\w+) =", (FIRST / "sgetools.toml").read_text().split("[[rule]]")[0])),
    ],
)
def test_the_docs_name_every_key(page, keys):
    text = (CHECKOUT / "docs" / page).read_text()
    assert [key for key in keys if f"`{key}`" not in text] == []
