"""sgetools.toml: reading it, and keeping the last good copy in force while it is broken."""

from __future__ import annotations

import contextlib
import marshal
import os
import re
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from sgetools.files import read_if_present, write_atomically
from sgetools.home import Home
from sgetools.hook_settings import (
    IGNORE,
    DeviceSettings,
    HookSettings,
    ScratchSettings,
    parse_devices,
    parse_scratch,
    parse_site_hooks,
)
from sgetools.tables import SettingsError, Table

MAX_BYTES = 1 << 20
FORMAT = 1
_SECTIONS = ("format", "records", "hooks", "watcher", "advice", "jsv", "rule", "devices", "scratch", "prolog", "epilog")


class Settings(NamedTuple):
    records: str
    keep_days: float
    """0 keeps records for ever."""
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
    document: Table
    """The whole file, for the sections that only one feature reads."""
    problem: str = ""
    """Why the file itself is not in force, if it is not."""
    unserved: frozenset[str] = frozenset()
    """The consumables whose jobs must not start, because the work that a broken file asks for them cannot be done."""

    @property
    def has_required_hook(self) -> bool:
        return any(hook.on_failure != IGNORE for hook in self.site_hooks["prolog"].values())

    @property
    def has_mandatory_work(self) -> bool:
        return bool(self.devices or self.scratch or self.has_required_hook or self.unserved)


def parse_settings(home: Home, data: bytes, cache: str = "") -> Settings:
    """With `cache`, the path of one, the document lacks the rules."""
    document = Table(_parse_with_cache(data, cache) if cache else _parse_toml(data), keys=_SECTIONS)
    if document.number("format", FORMAT, 1, 1000) > FORMAT:
        document.fail("format", "this file was written for a newer sgetools.")
    records = document.table("records", ("directory", "keep_days"))
    watcher = document.table("watcher", ("interval", "kernel_log"))
    hooks = document.table("hooks", ("timeout", "tell_user", "source", "max_requeues"))
    return Settings(
        records=records.absolute_path("directory", f"{home.path}/records"),
        keep_days=records.number("keep_days", 0, 0, 36500),
        watcher_interval=watcher.number("interval", 5, 1, 300),
        kernel_log=watcher.absolute_path("kernel_log", "/dev/kmsg"),
        hook_timeout=hooks.number("timeout", 20, 1, 3600),
        tell_user=hooks.flag("tell_user", True),
        source=hooks.choice("source", ("jsv", "schedule", "qstat")),
        max_requeues=hooks.whole_number("max_requeues", 10, 0, 10000),
        devices=parse_devices(document),
        scratch=parse_scratch(document),
        site_hooks={step: parse_site_hooks(document, step) for step in ("prolog", "epilog")},
        document=document,
    )


def read_settings_file(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise SettingsError(f"cannot be read: {error.strerror}.") from None


def load_settings(
    home: Home,
    last_good: str = "",
    *,
    remember: bool = False,
    cache: str = "",
    check: Callable[[Settings], object] | None = None,
) -> Settings:
    """Never fails: a broken file gives the last good settings, or the defaults, with `problem` set."""
    last_good = last_good or home.last_good_settings
    data = b""
    try:
        data = read_settings_file(home.settings)
        settings = parse_settings(home, data, cache)
        if check:
            check(settings)
    except SettingsError as error:
        return _fall_back(home, {last_good, home.last_good_settings}, data)._replace(
            problem=f"{home.settings}: {error}"
        )
    if remember and (data != read_if_present(last_good, MAX_BYTES) or not os.path.exists(last_good)):
        try:
            os.makedirs(os.path.dirname(last_good), exist_ok=True)
            write_atomically(last_good, data)
        except OSError:
            pass  # A full disk is no reason to disobey a good file.
    return settings


def _fall_back(home: Home, copies: set[str], broken: bytes) -> Settings:
    settings = parse_settings(home, b"")
    for path in sorted(filter(os.path.exists, copies), key=os.path.getmtime, reverse=True):
        try:
            settings = parse_settings(home, read_settings_file(path))
            break
        except SettingsError:
            continue
    text = broken.decode("utf-8-sig", "replace")
    unserved = set(re.findall(r"""(?m)^[ \t\[]*devices\.["']?([\w-]+)""", text)) - {
        kind.name for kind in settings.devices
    }
    if not settings.scratch and re.search(r"(?m)^[ \t]*\[ *scratch\b", text):
        unserved.add("scratch")
    if not settings.has_required_hook and re.search(
        r"(?m)^[ \t]*\[ *prolog\.[^\[]*^[ \t]*on_failure\W*(requeue|error)", text
    ):
        unserved.add("slots")  # Every job has some.
    return settings._replace(unserved=frozenset(unserved))


def _parse_with_cache(data: bytes, path: str) -> dict[str, Any]:
    """Importing the TOML parser would be a sixth of a hook's time."""
    with contextlib.suppress(EOFError, ValueError, TypeError):
        source, cached = marshal.loads(read_if_present(path, 4 * MAX_BYTES))
        if source == data:
            return dict(cached)
    values = {key: value for key, value in _parse_toml(data).items() if key != "rule"}
    with contextlib.suppress(OSError, ValueError):
        write_atomically(path, marshal.dumps((data, values)))
    return values


def _parse_toml(data: bytes) -> dict[str, Any]:
    if len(data) > MAX_BYTES:
        raise SettingsError("larger than the limit of 1 MiB.")
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise SettingsError(f"line {line} is not UTF-8: save the file as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"not valid TOML: {error}{_quote_line(data, str(error))}.") from None


def _quote_line(data: bytes, complaint: str) -> str:
    """With escapes, since the cause is often a character that cannot be seen."""
    match = re.search(r"at line (\d+)", complaint)
    lines = data.decode("utf-8-sig").split("\n")
    return f": {lines[int(match[1]) - 1][:100]!a}" if match and int(match[1]) <= len(lines) else ""
