"""Setting variables in a job, through the `environment` file that the shepherd reads again before it starts it."""

from __future__ import annotations

from collections.abc import Mapping

from sgetools.grants.requests import RESERVED
from sgetools.gridengine.spool import JobSpool, split_variable, variable_line
from sgetools.system.files import write_atomically


def set_variables(spool: JobSpool, lines: list[bytes], variables: Mapping[str, str]) -> None:
    """Drop whatever the user preset under these names or under ours, and add `variables` last, where they win."""
    kept = [line for line in lines if not _is_ours(split_variable(line)[0], variables)]
    # The shepherd would pass over a lone newline, and without it the first added line could join a cut one.
    separator = [] if not kept or kept[-1].endswith(b"\n") else [b"\n"]
    added = [variable_line(name, value) for name, value in variables.items()]
    write_atomically(f"{spool.path}/environment", b"".join([*kept, *separator, *added]))


def _is_ours(name: str, variables: Mapping[str, str]) -> bool:
    return name in variables or name.startswith(RESERVED)
