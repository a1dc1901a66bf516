"""`sgetools policy try` as data."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Sequence
from typing import NamedTuple

from sgetools.admin.review import known_cell, known_complexes, locate, unknown_without_a_cell
from sgetools.errors import SgetoolsError
from sgetools.grants.requests import resolve_requests
from sgetools.gridengine.cell import Cell
from sgetools.home.installation import read_installation
from sgetools.jsv.chain import ChainedJsv
from sgetools.jsv.configuration import parse_jsv
from sgetools.jsv.job import Job, hard_requests
from sgetools.jsv.outcomes import Reject
from sgetools.jsv.policy.applying import apply_rules
from sgetools.jsv.policy.rules import rule_for_chain
from sgetools.jsv.policy.steps import Step
from sgetools.jsv.qsub_options import submission_for
from sgetools.jsv.surroundings import Surroundings
from sgetools.settings.file import read_settings_file
from sgetools.settings.loading import parse_settings
from sgetools.settings.tables import SettingsError
from sgetools.system.privileges import group_name_of


class Trial(NamedTuple):
    result: str
    message: str
    rules: list[Step]
    requests: dict[str, str]
    variables: dict[str, str]
    log: list[str]
    failed: bool
    """Whether a Python rule or the site's JSV gave no answer, or logged an error."""


def try_policy(options: Sequence[str], draft: str | None, user: str, group: str | None, interactive: bool) -> Trial:
    home, path = locate(draft)
    complexes, kept, defaults = known_complexes(home), "", [os.path.expanduser("~/.sge_request"), ".sge_request"]
    engine = None
    with contextlib.suppress(SgetoolsError):
        cell = Cell.from_environment()
        defaults.insert(0, f"{cell.common}/sge_request")
        engine = cell.engine
        kept = read_installation(home).kept_jsv
    try:
        document = parse_settings(home, read_settings_file(path)).document
        configuration = parse_jsv(document, complexes, os.path.dirname(os.path.abspath(path)), None, kept)
    except SettingsError as error:
        raise SettingsError(f"{path}: {error}") from None
    group = group or group_name_of(user)
    if options and options[0] in ("qsub", "qrsh"):  # A whole command line was pasted.
        interactive, options = interactive or options[0] == "qrsh", options[1:]
    submission = submission_for(
        options,
        user,
        group,
        complexes,
        defaults=defaults,
        environment=os.environ,
        interactive=interactive,
        engine=engine,
    )
    job = Job(submission, complexes, Surroundings(known := known_cell(configuration.policy)))
    job.log += [("WARNING", note) for note in unknown_without_a_cell(configuration.policy, known)]
    chained = ChainedJsv(configuration.chain, configuration.chain_timeout)
    rules = [
        *configuration.policy.rules,
        *([rule_for_chain(chained, configuration.chain_on_error)] if chained.path else []),
    ]
    steps: list[Step] = []
    try:
        with contextlib.redirect_stdout(sys.stderr):  # A plugin's prints.
            apply_rules(rules, job, steps)
    except Reject as refusal:
        return Trial(refusal.state.lower(), str(refusal), steps, job.hard.texts(), {}, _log(job), _failed(job))
    finally:
        configuration.policy.close()
        chained.close()
    variables = resolve_requests(hard_requests(job), complexes).request_variables()
    return Trial("accept", "", steps, job.hard.texts(), variables, _log(job), _failed(job))


def _log(job: Job) -> list[str]:
    """Not the lines of warn-only rules, which the steps show."""
    shown = (text for level, text in job.log if level == "ERROR" or not text.startswith("sgetools:"))
    return [text.removeprefix("sgetools: ") for text in shown]


def _failed(job: Job) -> bool:
    return any(level == "ERROR" for level, _ in job.log)
