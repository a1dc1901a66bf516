"""A whole JSV of a site's own, for the server or the client side, made of one function."""

from __future__ import annotations

import contextlib
import os
from typing import Literal

from sgetools.errors import SgetoolsError
from sgetools.gridengine.complexes import Complexes
from sgetools.home.complex_cache import read_cached
from sgetools.home.places import Home
from sgetools.jsv.job import Job, acceptance
from sgetools.jsv.loop import serve, take_pipes
from sgetools.jsv.outcomes import Reject
from sgetools.jsv.plugin import HelperFailed, Plugin, Rule
from sgetools.jsv.protocol import REJECT, Answer, Submission


def run(
    verify: Rule,
    *,
    on_error: Literal["accept", "reject"] = "reject",
    timeout: float = 5,
    output: str = os.devnull,
    answer_ahead: bool = False,
) -> None:
    """Serve Grid Engine on standard input and output until it says QUIT.

    `verify` changes the job or raises Reject. If it raises anything else or takes longer than `timeout` seconds,
    `on_error` decides. What it prints is appended to the file `output`.
    """
    pipes = take_pipes(output)
    plugin = Plugin(lambda: verify, timeout)
    try:
        serve(_Standalone(plugin, on_error, answer_ahead), *pipes)
    finally:
        plugin.close()


class _Standalone:
    wants_environment = False

    def __init__(self, plugin: Plugin, on_error: str, answers_ahead: bool) -> None:
        self._plugin, self._on_error, self.answers_ahead = plugin, on_error, answers_ahead
        self._complexes = Complexes(())
        # Where sgetools is installed, its copy gives the resources' types, and on the client side their full names.
        with contextlib.suppress(SgetoolsError):
            self._complexes, _ = read_cached(Home.from_environment())

    def verify(self, submission: Submission) -> Answer:
        if submission.defect:
            return Answer(REJECT, submission.defect)
        job = Job(submission, self._complexes)
        try:
            self._plugin(job)
        except Reject as refusal:
            return Answer(refusal.state, str(refusal))
        except HelperFailed as error:
            complaint = f"the JSV failed: {error}"
            return Answer(log=(("ERROR", complaint),)) if self._on_error == "accept" else Answer(REJECT, complaint)
        return acceptance(job)
