"""The arguments and the environment with which qsub submits a kept job again."""

from __future__ import annotations

import os
import re
import shlex
import time
from collections.abc import Mapping, Sequence

from sgetools.errors import SgetoolsError
from sgetools.grants.requests import RESERVED
from sgetools.gridengine.complexes import parse_resource_list
from sgetools.gridengine.submitted_job import SubmittedJob

_REFUSED = {
    "-t": "name the tasks as JOB.TASKS",
    "-sync": "run sgetools wait afterwards",
    "-verify": "use --dry-run",
    "-b": "submit that with qsub",
}
_TAKE_A_PATH = ("-wd", "-@")
# qsub notes these of its surroundings, and the job gets them as SGE_O_*.
_NOTED_BY_QSUB = ("HOME", "LOGNAME", "PATH", "SHELL", "TZ", "MAIL")


def checked_options(words: Sequence[str]) -> list[str]:
    """Return the user's options for a qsub that runs in another directory. Refuses those that a rerun must choose."""
    for option, instead in _REFUSED.items():
        if option in words:
            raise SgetoolsError(f"a rerun cannot take {option}: {instead}.")
    if words and not words[0].startswith("-"):
        raise SgetoolsError(f"{words[0]!r} is not an option of qsub. A rerun keeps the script and its arguments.")
    absolute = (
        os.path.abspath(word) if before in _TAKE_A_PATH and not word.startswith(("$", "~")) else word
        for before, word in zip(["", *words], words)
    )
    return [each for word in absolute for each in (("-wd", os.getcwd()) if word == "-cwd" else (word,))]


def new_directives(before: str, now: str) -> list[str]:
    """Return the options on the `#$` lines that a script has gained."""
    old = set(before.splitlines())
    try:
        lines = (line[2:] for line in now.splitlines() if line.startswith("#$") and line not in old)
        return [word for line in lines for word in shlex.split(line, comments=True)]
    except ValueError as error:
        raise SgetoolsError(f"a #$ line of the edited script cannot be read: {error}.") from None


def hard_requests_in(words: Sequence[str]) -> set[str]:
    lists = (value for key, value in _options_in(words) if key.endswith("-l") and "-soft" not in key)
    return {name for text in lists for name in parse_resource_list(text)}


def concurrency_of(job: SubmittedJob, own: Sequence[str]) -> int:
    """Return the `-tc` in force, or 0."""
    text = dict(_options_in(own)).get("-tc") or "".join(job.options.get("-tc", ()))
    return int(text) if text.isdecimal() else 0


def qsub_options(job: SubmittedJob, own: Sequence[str]) -> list[str]:
    """Return the job's options and then the user's. qsub adds up some lists, so the job's are left out for those."""
    replaced = {key for key, _ in _options_in(own) if not key.endswith("-l")}
    options = {key: values for key, values in job.options.items() if key not in replaced}
    for scope, requests in job.requests.items():
        options[f"-scope {scope} " * (scope != "global") + "-l"] = [",".join(map("=".join, requests.items()))]
    if names := passed_variables(job):
        options["-v"] = [",".join(names)]  # Not the values: others can see a command line, and one engine accounts it.
    if time.time() < job.deadline < 2**33 and "-dl" not in replaced:
        options["-dl"] = [time.strftime("%Y%m%d%H%M.%S", time.localtime(job.deadline))]
    options["-ac"] = [",".join(f"{key}={value}" if value else key for key, value in job.context.items())]
    words = []
    for key, values in options.items():
        words += [*key.split(), *values, *["-hard"] * ("-soft" in key), *["-scope", "global"] * ("-scope" in key)]
    return [*words, *own]


def passed_variables(job: SubmittedJob) -> list[str]:
    return [name for name in job.environment if not (name.startswith(RESERVED) or re.search(r"[\s,=]", name))]


def qsub_environment(job: SubmittedJob, present: Mapping[str, str]) -> dict[str, str]:
    noted = {name: job.origin[name] for name in _NOTED_BY_QSUB if name in job.origin}
    rest = {name: value for name, value in present.items() if name not in _NOTED_BY_QSUB}
    return rest | noted | {name: job.environment[name] for name in passed_variables(job)}


def _options_in(words: Sequence[str]) -> list[tuple[str, str]]:
    """Return each option as a key of `SubmittedJob.options`, with the word that follows it."""
    options, scope, soft = [], "", ""
    for word, following in zip(words, [*words[1:], ""]):
        if word == "-scope":
            scope = f"-scope {following} " * (following != "global")
        elif word in ("-hard", "-soft"):
            soft = "-soft " * (word == "-soft")
        elif word.startswith("-"):
            options.append((f"{scope}{soft}{word}" if word in ("-l", "-q") else word, following))
    return options
