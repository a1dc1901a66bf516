"""The site's executables in `prolog.d/` and `epilog.d/`."""

from __future__ import annotations

import os
import pwd
from collections.abc import Mapping

from sgetools.grants.requests import RESERVED
from sgetools.gridengine.spool import split_variable, variable_line
from sgetools.home.installation import read_installation
from sgetools.home.places import Home, NodeState
from sgetools.node.hook_files import hooks_to_try, obstacle
from sgetools.node.job_output import tell
from sgetools.node.programs import PASSED_DESCRIPTOR, SAFE_PATH, run_program
from sgetools.node.refusal import Refusal
from sgetools.node.suspects import HOOK, Suspect
from sgetools.settings.hook_work import DRAIN, ERROR, IGNORE, HookSettings
from sgetools.settings.loading import Settings
from sgetools.system.files import list_if_present
from sgetools.system.privileges import ROOT, Account
from sgetools.system.processes import set_time_limit

HOOK_FAILURES = (OSError, KeyError, ValueError)
_MAX_VARIABLE_BYTES = 1 << 16


def run_site_hooks(
    home: Home, node: NodeState, site: Settings, admin: Account, step: str, job_variables: Mapping[str, str]
) -> dict[str, str]:
    """Return the variables that they add. Raises Refusal when one fails that may not, and runs no later one."""
    directory, added = f"{home.path}/{step}.d", dict[str, str]()
    for name, path, settings in hooks_to_try(directory, list_if_present(directory), site.site_hooks[step]):
        time_left = set_time_limit(settings.timeout + site.hook_timeout)
        try:
            added |= run_hook(home, path, settings, job_variables, admin)
        except HOOK_FAILURES as error:
            failure = f"the site's {step} hook {name} {error}"
            suspect = Suspect(HOOK, f"{step}/{name}", dict(job_variables)) if settings.on_failure == DRAIN else None
            if suspect and step == "epilog":  # Its job has finished, and must not run again.
                from sgetools.node.sensor_calls import ask_sensor

                ask_sensor(home, node, suspect)
            elif settings.on_failure != IGNORE:
                raise Refusal(failure, requeue=settings.on_failure != ERROR, suspect=suspect) from None
            tell(failure)
        finally:
            set_time_limit(time_left)
    return added


def environment_for(home: Home, account: Account) -> dict[str, str]:
    """Return the variables that each of the site's programs gets."""
    entry = pwd.getpwuid(account.uid if os.getuid() == 0 else os.getuid())
    login = {"USER": entry.pw_name, "LOGNAME": entry.pw_name, "HOME": entry.pw_dir}
    return read_installation(home).variables | {"PATH": SAFE_PATH, "SGETOOLS_HOME": home.path} | login


def run_hook(
    home: Home, path: str, settings: HookSettings, job_variables: Mapping[str, str], admin: Account
) -> dict[str, str]:
    """Return the variables that it adds. Raises one of HOOK_FAILURES, whose words follow the hook's name."""
    if trouble := obstacle(path, settings, admin.uid):
        raise OSError(trouble)
    account = Account.named(job_variables["SGE_JOB_OWNER"]) if settings.user == "owner" else ROOT
    own = {"SGETOOLS_ENV_FILE": f"/dev/fd/{PASSED_DESCRIPTOR}"}
    environment, is_required = environment_for(home, account) | own | dict(job_variables), settings.on_failure != IGNORE
    # A pipe, because a disk can be full and conda's Python has no memfd_create. The hook opens it anew, as any user.
    reading, writing = os.pipe()
    with open(reading, "rb", buffering=0) as variables, open(writing, "wb"):
        os.fchmod(writing, 0o622)
        ended = run_program([path], environment, account, settings.timeout, passed=writing, is_overheard=is_required)
        if ended.status != 0:
            raise OSError(ended.in_words(settings.timeout))
        os.set_blocking(reading, False)
        return _parse_variables(variables.read(_MAX_VARIABLE_BYTES) or b"")


def _parse_variables(data: bytes) -> dict[str, str]:
    variables = {}
    for line in filter(bytes.strip, data.splitlines()):
        name, value = split_variable(line)
        if b"=" not in line or not (name.isascii() and name.isidentifier()) or name.startswith(RESERVED):
            raise ValueError(f"wrote {name[:40]!r}, which is not NAME=value or is a variable of sgetools")
        variable_line(name, value)
        variables[name] = value
    return variables
