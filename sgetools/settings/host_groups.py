"""The host groups that the settings name, and the settings with their hosts in their place."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from sgetools.home.places import Home
from sgetools.settings.hook_work import DeviceSettings
from sgetools.settings.loading import Settings


def groups_named(settings: Settings) -> dict[str, str]:
    """Return each group with the key that names it."""
    named = ((name, kind) for kind in settings.devices for name in kind.hosts if name.startswith("@"))
    return {name: f"devices.{kind.name}.hosts" for name, kind in named}


def with_hosts_for_groups(settings: Settings, home: Home) -> Settings:
    if not (named := groups_named(settings)):
        return settings
    from sgetools.home.host_groups import current_groups

    return with_groups(settings, current_groups(home, named))


def with_groups(settings: Settings, groups: Mapping[str, Collection[str]]) -> Settings:
    def expanded(kind: DeviceSettings) -> DeviceSettings:
        hosts: dict[str, tuple[str, ...]] = {}
        for name, ids in kind.hosts.items():
            for host in groups.get(name) or [name]:
                hosts.setdefault(host, ids)
        return kind._replace(hosts=hosts)

    return settings._replace(devices=list(map(expanded, settings.devices)))
