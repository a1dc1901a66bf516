"""What sgetools.toml says, with the last good copy in force while it is broken."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable
from typing import NamedTuple

from sgetools.home.places import Home
from sgetools.settings.file import MAX_BYTES, parse_toml, parse_with_cache, read_cache, read_settings_file
from sgetools.settings.hook_work import (
    IGNORE,
    DeviceSettings,
    HealthSettings,
    HookSettings,
    ScratchSettings,
    parse_devices,
    parse_health,
    parse_scratch,
    parse_site_hooks,
)
from sgetools.settings.tables import SettingsError, Table
from sgetools.system.files import list_if_present, read_if_present, write_atomically

FORMAT = 1
_HOOK_TIMEOUT = 20
_SECTIONS = (
    "format", "records", "hooks", "watcher", "advice", "signature", "jsv", "rule", "devices", "scratch", "prolog",
    "epilog", "submissions", "health",
)  # fmt: skip


class Settings(NamedTuple):
    records: str
    keep_days: float
    """0 keeps records for ever."""
    keeps_submissions: bool
    submission_days: float
    watcher_interval: float
    kernel_log: str
    hook_timeout: float
    tell_user: bool
    source: str
    max_requeues: int
    devices: list[DeviceSettings]
    scratch: ScratchSettings | None
    site_hooks: dict[str, dict[str, HookSettings]]
    """By step, then by file name."""
    health: HealthSettings
    document: Table
    """The whole file, for the sections that only one feature reads."""
    file_content: bytes
    """The file as it was read, even if it is broken and the last good one is in force."""
    problem: str = ""
    """Why the file itself is not in force, if it is not."""
    unserved: frozenset[str] = frozenset()
    """The consumables whose jobs must not start, because the work that a broken file asks for them cannot be done."""

    def has_site_hooks(self, home: Home, step: str) -> bool:
        return bool(list_if_present(f"{home.path}/{step}.d") or self.site_hooks[step])

    @property
    def has_required_hook(self) -> bool:
        return any(hook.on_failure != IGNORE for hook in self.site_hooks["prolog"].values())

    @property
    def blanks(self) -> dict[str, str]:
        """The variables of devices and scratch, with their values for a job that has none."""
        blanks = {name: kind.none for kind in self.devices for name in kind.variables}
        return blanks | ({self.scratch.variable: ""} if self.scratch else {})

    @property
    def has_mandatory_work(self) -> bool:
        return bool(self.devices or self.scratch or self.has_required_hook or self.unserved)


def parse_settings(home: Home, data: bytes, cache: str = "") -> Settings:
    """Return the settings in a file's bytes. With `cache`, the path of one, the document lacks the rules."""
    document = Table(parse_with_cache(data, cache) if cache else parse_toml(data), keys=_SECTIONS)
    if document.number("format", FORMAT, 1, 1000) > FORMAT:
        document.fail("format", "this file was written for a newer sgetools.")
    records = document.table("records", ("directory", "keep_days"))
    submissions = document.table("submissions", ("keep", "keep_days"))
    watcher = document.table("watcher", ("interval", "kernel_log"))
    hooks = document.table("hooks", ("timeout", "tell_user", "source", "max_requeues"))
    return Settings(
        records=records.absolute_path("directory", f"{home.path}/records"),
        keep_days=records.number("keep_days", 0, 0, 36500),
        keeps_submissions=submissions.flag("keep", True),
        submission_days=submissions.number("keep_days", 30, 0, 36500),
        watcher_interval=watcher.number("interval", 5, 1, 300),
        kernel_log=watcher.absolute_path("kernel_log", "/dev/kmsg"),
        hook_timeout=_hook_timeout(hooks),
        tell_user=hooks.flag("tell_user", True),
        source=hooks.choice("source", ("jsv", "schedule", "qstat")),
        max_requeues=hooks.whole_number("max_requeues", 10, 0, 10000),
        devices=parse_devices(document),
        scratch=parse_scratch(document),
        site_hooks={step: parse_site_hooks(document, step) for step in ("prolog", "epilog")},
        health=parse_health(document),
        document=document,
        file_content=data,
    )


def _hook_timeout(hooks: Table) -> float:
    return hooks.number("timeout", _HOOK_TIMEOUT, 1, 3600)


def last_hook_timeout(cache: str) -> float:
    """Return the hooks' timeout as it was last read. It bounds the reading of the settings, since the home may hang."""
    try:
        return _hook_timeout(Table(read_cache(cache)[1]).table("hooks"))
    except SettingsError:
        return _HOOK_TIMEOUT


def load_settings(
    home: Home,
    last_good: str = "",
    *,
    remember: bool = False,
    cache: str = "",
    check: Callable[[Settings], object] | None = None,
    check_edits: Callable[[Settings], object] | None = None,
) -> Settings:
    """Return the settings in force.

    Never fails: a broken file gives the last good settings, or the defaults, with `problem` set. The checks raise
    SettingsError. `check_edits` is spared a file that has been good before.
    """
    last_good = last_good or home.last_good_settings
    data = b""
    try:
        data = read_settings_file(home.settings)
        settings = parse_settings(home, data, cache)
        is_edited = data != read_if_present(last_good, MAX_BYTES)
        if check:
            check(settings)
        if check_edits and is_edited:
            check_edits(settings)
    except SettingsError as error:
        settings = _last_good(home, {last_good, home.last_good_settings})
        return settings._replace(
            problem=f"{home.settings}: {error}", unserved=_unserved(data, settings), file_content=data
        )
    if remember and (is_edited or not os.path.exists(last_good)):
        try:
            os.makedirs(os.path.dirname(last_good), exist_ok=True)
            write_atomically(last_good, data)
        except OSError:
            pass  # A full disk is no reason to disobey a good file.
    return settings


def _last_good(home: Home, copies: set[str]) -> Settings:
    for path in sorted(filter(os.path.exists, copies), key=os.path.getmtime, reverse=True):
        with contextlib.suppress(SettingsError):
            return parse_settings(home, read_settings_file(path))
    return parse_settings(home, b"")


def _unserved(broken: bytes, in_force: Settings) -> frozenset[str]:
    text = broken.decode("utf-8-sig", "replace")
    names = set(re.findall(r"""(?m)^[ \t\[]*devices\.["']?([\w-]+)""", text))
    names -= {kind.name for kind in in_force.devices}
    if (scratch := re.search(r"(?ms)^[ \t]*\[ *scratch\b(.*?)(?=^[ \t]*\[|\Z)", text)) and not in_force.scratch:
        resource = re.search(r"""(?m)^[ \t]*resource *= *["']?([\w.-]+)""", scratch[1])
        if re.search(r"(?m)^[ \t]*every_job *= *true", scratch[1]):
            names.add("slots")
        else:
            names.add(resource[1] if resource else "scratch")
    requires_a_hook = re.search(r"(?m)^[ \t]*\[ *prolog\.[^\[]*^[ \t]*on_failure\W*(requeue|error|drain)", text)
    if requires_a_hook and not in_force.has_required_hook:
        names.add("slots")  # Every job has some.
    return frozenset(names)
