"""The site's own files that the settings lead to: whether those who run them will be able to."""

from __future__ import annotations

import os
import pwd
from collections.abc import Iterator

from sgetools.admin import locations
from sgetools.home.places import Home
from sgetools.node.hook_files import first_line, hooks_to_try, is_leftover, is_program, obstacle
from sgetools.settings.hook_work import HookSettings
from sgetools.settings.loading import Settings
from sgetools.system.files import list_if_present
from sgetools.system.privileges import Account
from sgetools.system.text import suggestion


def broken_hooks(home: Home, settings: Settings) -> Iterator[str]:
    admin_uid = os.stat(home.state).st_uid
    for step, configured in settings.site_hooks.items():  # The load sensor reports on `health.d/`.
        names = _hook_names(home, step)
        for name, path, hook in hooks_to_try(f"{home.path}/{step}.d", names, configured):
            if trouble := obstacle(path, hook, admin_uid):
                yield f"{step}.d/{name} {trouble}.{'' if name in names else suggestion(name, names)}"


def idle_hooks(home: Home, settings: Settings) -> Iterator[str]:
    """Scripts that are passed over in silence."""
    for step, configured in _directories(settings):
        for name in _hook_names(home, step):
            path = f"{home.path}/{step}.d/{name}"
            if (
                name not in configured
                and os.path.isfile(path)
                and not is_program(path)
                and b"#!" in first_line(path)[:5]
            ):
                yield f"{step}.d/{name} is not executable, and so is not run."


def closed_to_the_jsv(path: str, home: Home, needs: int = os.R_OK) -> str:
    """The JSV runs as the admin user, and whoever checks a file is often root."""
    if not os.path.isdir(home.state) or not os.path.exists(path):
        return ""
    try:
        admin = Account.named(pwd.getpwuid(os.stat(home.state).st_uid).pw_name)
    except KeyError:
        return ""
    part = locations.closed_to(path, admin, needs)
    return part and f"the JSV runs as the cell's admin user, to whom {part} is closed."


def _directories(settings: Settings) -> list[tuple[str, dict[str, HookSettings]]]:
    return [*settings.site_hooks.items(), ("health", {})]


def _hook_names(home: Home, step: str) -> list[str]:
    return sorted(name for name in list_if_present(f"{home.path}/{step}.d") if not is_leftover(name))
