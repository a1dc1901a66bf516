"""The prolog or epilog that the site had before `install`, run as the shepherd would have run it."""

from __future__ import annotations

import os
import pwd
from collections.abc import Sequence

from sgetools.grants.job_notes import read_notes
from sgetools.gridengine.cell import Cell
from sgetools.gridengine.engines import Capabilities
from sgetools.gridengine.hook_commands import INHERITED, expand
from sgetools.gridengine.spool import JobSpool, split_variable
from sgetools.home.installation import read_installation
from sgetools.hooks.context import HookContext
from sgetools.node.job_output import own_path
from sgetools.node.programs import run_program
from sgetools.system.privileges import ROOT, Account, acting_as
from sgetools.system.processes import set_time_limit
from sgetools.system.text import decode

# What Son of Grid Engine withholds from a script that runs as root, and exported shell functions.
_UNSAFE_PREFIXES = "LD_", "_RLD_", "BASH_FUNC_", "KRB5_", "TERMINFO"
_UNSAFE = {
    "BASH_ENV", "ENV", "IFS", "SHELLOPTS", "BASHOPTS", "PS4", "GCONV_PATH", "GETCONF_DIR", "HOSTALIASES", "LOCALDOMAIN",
    "LOCPATH", "MALLOC_TRACE", "NIS_PATH", "NLSPATH", "RESOLV_HOST_CONF", "RES_OPTIONS", "TZDIR", "PATH_LOCALE",
    "TERMPATH", "TERMCAP", "JAVA_TOOL_OPTIONS",
}  # fmt: skip


def run_kept(context: HookContext, step: str, shepherd: str, words: Sequence[str]) -> int:
    """`words` is the queue's former `[user@]path arguments`, or INHERITED and the host's or the cluster's."""
    spool, notes = context.spool, read_notes(context.spool)
    installation = read_installation(context.home)
    if words[0] == INHERITED:
        words = _expand_inherited(spool, installation.cell, words[1], words[3:])
    owner = (notes and notes.owner) or spool.config("job_owner")
    user, path = words[0].split("@", 1) if not words[0].startswith("/") else (owner, words[0])
    capabilities = installation.engine.capabilities
    environment = _job_environment(spool, shepherd, capabilities)
    if step == "epilog" and capabilities.tells_exit_status and (usage := spool.usage()):
        environment.setdefault("SGE_JOBEXIT_STAT", str(usage.exit_status))
    if user != owner:
        environment = {name: value for name, value in environment.items() if not _is_unsafe(name, value)}
    account = Account.named(pwd.getpwnam(user).pw_name)
    set_time_limit(0)  # It had no time limit before.
    return run_program([path, *words[1:]], environment, account, None, directory=None).status or 0


def _is_unsafe(name: str, value: str) -> bool:
    is_locale_path = name.startswith(("LANG", "LC_")) and "/" in value
    return is_locale_path or name in _UNSAFE or name.startswith(_UNSAFE_PREFIXES)


def _expand_inherited(spool: JobSpool, cell: Cell, command: str, relayed: Sequence[str]) -> list[str]:
    """Like the shepherd, it takes the last of two lines in `config`."""
    values = {key: lines[-1] for key, lines in spool.config_values.items()}
    return expand(command, values | {"sge_root": cell.root, "sge_cell": cell.name}, relayed)


def _job_environment(spool: JobSpool, shepherd: str, capabilities: Capabilities) -> dict[str, str]:
    """`env -i` kept it from us, so it is put together again: execd's, then the job's, then the shepherd's additions."""
    try:
        with acting_as(ROOT), open(f"/proc/{shepherd}/environ", "rb") as file:
            inherited = dict(item.partition("=")[::2] for item in decode(file.read()).split("\0"))
    except PermissionError:  # A container without CAP_SYS_PTRACE.
        inherited = {}
    own = {name: _unescaped(value, capabilities) for name, value in map(split_variable, spool.environment_lines())}
    return {
        name: value for name, value in (inherited | own | _paths(spool)).items() if name and "\0" not in name + value
    }


def _unescaped(value: str, capabilities: Capabilities) -> str:
    pieces = value.split("\\\\") if capabilities.doubles_backslashes else [value]
    return "\\".join(piece.replace("\\n", "\n") for piece in pieces)


def _paths(spool: JobSpool) -> dict[str, str]:
    """The hook was given the job's own streams and directory."""
    links = {"SGE_STDOUT_PATH": "fd/1", "SGE_STDERR_PATH": "fd/2", "SGE_CWD_PATH": "cwd"}
    found = {name: own_path(link) for name, link in links.items()}
    return found | {"SGE_STDIN_PATH": spool.config("stdin_path") or os.devnull}
