"""Public: testing a rule in pytest, with no cell."""

from __future__ import annotations

import shlex
from collections.abc import Mapping

from sgetools.gridengine.complexes import Complexes, parse_complexes
from sgetools.jsv.job import Job
from sgetools.jsv.qsub_options import submission_for

__all__ = ["make_job"]


def make_job(
    options: str = "",
    *,
    user: str = "alice",
    group: str = "users",
    env: Mapping[str, str] | None = None,
    interactive: bool = False,
    complexes: str = "",
) -> Job:
    """The job that a server JSV would see for `qsub OPTIONS`. Pass it to the rule, then look at it.

    `complexes` is the output of `qconf -sc`, for shortcuts and for the types of a site's own resources.
    """
    known = parse_complexes(complexes) if complexes else Complexes(())
    words = ["-V", *shlex.split(options)]
    return Job(submission_for(words, user, group, known, environment=env or {}, interactive=interactive), known)
