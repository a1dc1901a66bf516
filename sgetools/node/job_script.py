"""What a job was to run, from execd's copy of its script and from its arguments. Both are the user's text."""

from __future__ import annotations

import os
import re

from sgetools.diagnosis.script import Script, parse_script
from sgetools.gridengine.spool import JobSpool, split_variable
from sgetools.system.files import read_range
from sgetools.system.text import decode

_HEAD_BYTES, _MOST_ARGUMENTS, _MOST_PROGRAMS = 1 << 18, 200, 100
_SYSTEM = ("/bin/", "/usr/bin/")


def read_script(spool: JobSpool) -> Script | None:
    """Return None if execd has already removed it."""
    if not _has_script(spool):
        return Script(java_heap=parse_script(_command_line(spool), "").java_heap)
    shell = spool.config("shell_path") if spool.config("shell_start_mode") != "unix_behavior" else ""
    return parse_script(text, shell) if (text := _head(spool)) else None


def runs_only_gfortran_programs(spool: JobSpool) -> bool:
    """Return whether gfortran built each of the job's own programs, and none has its errors redirected.

    Call this with the owner's rights.
    """
    import shutil

    text = re.sub(r"(?m)^\s*#.*", "", _head(spool)) if _has_script(spool) else _command_line(spool)
    if re.search(r"2>(?!&1)|&>|>& |>.*2>&1|-fno-backtrace|GFORTRAN_ERROR_BACKTRACE", text):
        return False
    variables = dict(map(split_variable, spool.environment_lines()))
    text = re.sub(r"\$\{?(\w+)\}?", lambda match: variables.get(match[1], ""), text)
    paths = (
        os.path.join(spool.config("cwd"), word) if "/" in word else shutil.which(word, path=variables.get("PATH", ""))
        for word in list(dict.fromkeys(re.findall(r"[\w./+-]+", text)))[:_MOST_PROGRAMS]
    )
    own = (path for path in paths if path and os.path.isfile(path) and not path.startswith(_SYSTEM))
    heads = [
        head for path in own if os.access(path, os.R_OK) and (head := read_range(path, 0, 1 << 20))[:4] == b"\x7fELF"
    ]
    return all(b"libgfortran" in head for head in heads) if heads else bool(re.search(r"\bgfortran ", text))


def _has_script(spool: JobSpool) -> bool:
    return spool.config("script_file").endswith(f"/job_scripts/{spool.job_id}")


def _head(spool: JobSpool) -> str:
    try:
        return decode(read_range(spool.script_path, 0, _HEAD_BYTES))
    except OSError:
        return ""


def _command_line(spool: JobSpool) -> str:
    count = min(int(spool.config_number("njob_args")), _MOST_ARGUMENTS)
    return " ".join(map(spool.config, ("script_file", *(f"job_arg{at + 1}" for at in range(count)))))
