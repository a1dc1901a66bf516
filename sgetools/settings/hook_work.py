"""The sections of sgetools.toml that give the prolog and epilog work: devices, scratch, site hooks, health."""

from __future__ import annotations

from typing import NamedTuple

from sgetools.settings.tables import Table
from sgetools.system.text import suggestion

IGNORE, REQUEUE, ERROR, DRAIN = "ignore", "requeue", "error", "drain"
_COMMAND_PLACEHOLDERS = ("{path}", "{bytes}", "{owner}", "{job_id}", "{task_id}")


class DeviceSettings(NamedTuple):
    name: str
    """The consumable's."""
    ids: tuple[str, ...]
    hosts: dict[str, tuple[str, ...]]
    """Other ids, by a pattern of host names or a host group."""
    discover: str
    sockets: dict[str, int]
    variables: tuple[str, ...]
    none: str
    """The variables' value for a job without a device."""
    enforce: bool
    files: tuple[str, ...]

    @property
    def is_nvidia(self) -> bool:
        return self.discover == "nvidia" or "CUDA_VISIBLE_DEVICES" in self.variables

    @property
    def is_a_gpu(self) -> bool:
        return self.is_nvidia or self.discover == "amd" or "ROCR_VISIBLE_DEVICES" in self.variables


class ScratchSettings(NamedTuple):
    root: str
    resource: str
    variable: str
    every_job: bool
    quota_command: tuple[str, ...]
    release_command: tuple[str, ...]


class HookSettings(NamedTuple):
    timeout: float = 10
    user: str = "root"
    on_failure: str = IGNORE


class HealthSettings(NamedTuple):
    interval: float = 60
    timeout: float = 30
    max_share: float = 0.25
    drain_on_failures: bool = False


def parse_health(document: Table) -> HealthSettings:
    table, usual = document.table("health", HealthSettings._fields), HealthSettings()
    return HealthSettings(
        interval=table.number("interval", usual.interval, 1, 3600),
        timeout=table.number("timeout", usual.timeout, 0.1, 600),
        max_share=table.number("max_share", usual.max_share, 0, 1),
        drain_on_failures=table.flag("drain_on_failures", usual.drain_on_failures),
    )


def parse_devices(document: Table) -> list[DeviceSettings]:
    kinds = document.table("devices")
    return [_parse_device(name, kinds.table(name, DeviceSettings._fields[1:])) for name in kinds]


def _parse_device(name: str, table: Table) -> DeviceSettings:
    hosts = table.table("hosts")
    discover = table.choice("discover", ("", "nvidia", "amd"))
    if discover and "ids" in table:
        table.fail("ids", "give either ids or discover.")
    groups = table.values.get("sockets", [])
    if not isinstance(groups, list) or not all(isinstance(group, list) for group in groups):
        table.fail("sockets", 'expected the ids of each socket, as in [["0", "1"], ["2", "3"]].')
    usual = {"nvidia": ("CUDA_VISIBLE_DEVICES",), "amd": ("ROCR_VISIBLE_DEVICES",)}.get(discover, ())
    device = DeviceSettings(
        name=name,
        ids=_ids(table, "ids"),
        hosts={pattern: _ids(hosts, pattern) for pattern in hosts},
        discover=discover,
        sockets={str(id_): socket for socket, group in enumerate(groups) for id_ in group},
        variables=tuple(_variable(table, "variables", word) for word in table.words("variables") or usual),
        none=table.text("none", ""),
        enforce=table.flag("enforce", False),
        files=table.words("files"),
    )
    if not device.variables:
        table.fail("variables", 'missing. Name those that get the ids, as in ["CUDA_VISIBLE_DEVICES"].')
    if not all(path.startswith("/") and "{id}" in path for path in device.files):
        table.fail("files", 'expected absolute paths with {id} in them, as in "/dev/fpga{id}".')
    if device.enforce and not (device.files or discover):
        table.fail("enforce", "needs files, or discover.")
    return device


def _ids(table: Table, key: str) -> tuple[str, ...]:
    ids = table.words(key)
    if len(set(ids)) < len(ids) or not all(id_.isprintable() and "\\" not in id_ for id_ in ids):
        table.fail(key, "an id is there twice, or holds a backslash or a control character.")
    return ids


def _variable(table: Table, key: str, name: str) -> str:
    if not (name.isascii() and name.isidentifier()):
        table.fail(key, f"{name!r} is not a variable's name.")
    return name


def parse_scratch(document: Table) -> ScratchSettings | None:
    if "scratch" not in document:
        return None
    table = document.table("scratch", ScratchSettings._fields)
    return ScratchSettings(
        root=table.absolute_path("root").rstrip("/") or "/",
        resource=table.text("resource", "scratch"),
        variable=_variable(table, "variable", table.text("variable", "SGE_SCRATCH_DIR")),
        every_job=table.flag("every_job", False),
        quota_command=_command(table, "quota_command"),
        release_command=_command(table, "release_command"),
    )


def _command(table: Table, key: str) -> tuple[str, ...]:
    words = table.values.get(key, [])
    is_list = isinstance(words, list) and all(isinstance(word, str) for word in words)
    if not is_list or (words and not words[0].startswith("/")):
        table.fail(key, 'expected an absolute path and its arguments, as in ["/sbin/set-quota", "{path}", "{bytes}"].')
    for word in words:
        if word[:1] + word[-1:] == "{}" and word[1:-1].isidentifier() and word not in _COMMAND_PLACEHOLDERS:
            table.fail(key, f"unknown placeholder {word}.{suggestion(word, _COMMAND_PLACEHOLDERS)}")
    return tuple(words)


def parse_site_hooks(document: Table, step: str) -> dict[str, HookSettings]:
    """Return the `[prolog.NAME]` or `[epilog.NAME]` sections, by the name of the hook's file."""
    hooks = document.table(step)
    for name in hooks:
        for key, value in hooks.table(name).values.items():
            if isinstance(value, dict):
                hooks.fail(f"{name}.{key}", f'a name with a dot needs quotes, as in [{step}."{name}.{key}"].')
    tables = {name: hooks.table(name, HookSettings._fields) for name in hooks}
    return {
        name: HookSettings(
            timeout=table.number("timeout", HookSettings().timeout, 0.1, 86400),
            user=table.choice("user", ("root", "owner")),
            on_failure=table.choice("on_failure", (IGNORE, REQUEUE, ERROR, DRAIN)),
        )
        for name, table in tables.items()
    }
