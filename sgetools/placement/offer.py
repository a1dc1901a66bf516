"""What a cell offers as it is configured: its hosts, and on each the queues with that host's own values."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from sgetools.gridengine.attributes import is_none, split_overrides
from sgetools.gridengine.complexes import Complexes
from sgetools.gridengine.host_names import short_name
from sgetools.gridengine.inventory import Inventory, members_of, resource_values, words_in
from sgetools.gridengine.limits import LIMITS
from sgetools.gridengine.qconf import GLOBAL
from sgetools.gridengine.xml import number
from sgetools.placement.matching import Access
from sgetools.placement.quotas import parse_quotas

# Load values that a host has whatever it is doing.
_FIXED_LOADS = (
    "arch",
    "num_proc",
    "m_socket",
    "m_core",
    "m_thread",
    "m_topology",
    "mem_total",
    "swap_total",
    "virtual_total",
)
# A queue's attributes that a job can request as resources.
_REQUESTABLE = (*LIMITS, "calendar", "seq_no", "tmpdir", "rerun", "min_cpu_interval")
_READ = (*_REQUESTABLE, *Access._fields, "slots", "qtype", "pe_list", "complex_values")


class Instance(NamedTuple):
    """A queue on a host. Hosts on which it is alike share one."""

    queue: str
    slots: int
    types: frozenset[str]
    environments: frozenset[str]
    access: Access
    attributes: dict[str, str]
    values: dict[str, str]
    """Its `complex_values`."""

    @property
    def calendar(self) -> str:
        return "" if is_none(name := self.attributes.get("calendar", "")) else name


class Host(NamedTuple):
    name: str
    groups: frozenset[str]
    access: Access
    values: dict[str, str]
    loads: dict[str, str]
    instances: tuple[Instance, ...]

    @property
    def fixed_loads(self) -> dict[str, str]:
        return {name: self.loads[name] for name in _FIXED_LOADS if name in self.loads}


class Environment(NamedTuple):
    slots: int
    rule: str
    access: Access


class Offer:
    def __init__(self, inventory: Inventory) -> None:
        self.complexes = Complexes(inventory.complexes)
        self.usersets = {
            name: frozenset(words_in(each.get("entries", ""))) for name, each in inventory.usersets.items()
        }
        self.forced = [entry for entry in self.complexes if entry.requestable.upper() == "FORCED"]
        self.exclusive = [entry.name for entry in self.complexes if entry.relop == "EXCL"]
        self.queues = list(inventory.queues)
        self.quotas = parse_quotas(inventory.quotas)
        self.environments = {
            name: Environment(int(number(each.get("slots"))), each.get("allocation_rule", ""), Access.of(each))
            for name, each in inventory.environments.items()
        }
        self.projects = {
            name: Access(*(tuple(words_in(each.get(key, ""))) for key in ("acl", "xacl")))
            for name, each in inventory.projects.items()
        }
        members = members_of(inventory.groups)
        groups: dict[str, set[str]] = defaultdict(set)
        for group, host in ((group, host) for group, hosts in members.items() for host in hosts):
            groups[host].add(group)
        instances = _instances(inventory, members, groups)
        self.hosts = {name: _host(name, each, groups[name], instances[name]) for name, each in inventory.hosts.items()}
        self.cell = self.hosts.pop(GLOBAL, _host(GLOBAL, {}, set(), []))
        self.has_calendars = any(each.calendar for host in self.hosts.values() for each in host.instances)
        self._short_names = {short_name(name.lower()) for name in self.hosts}
        reported = {name for host in (self.cell, *self.hosts.values()) for name in host.loads}
        self.load_values = frozenset(reported.union(_FIXED_LOADS))
        self.changing_loads = self.load_values.difference(_FIXED_LOADS)
        kinds: dict[str, int] = {}
        self.kinds = {name: kinds.setdefault(self._traits(host), len(kinds)) for name, host in self.hosts.items()}
        """A number for each host, which is the same for hosts that differ only in name and load."""

    def has_host(self, name: str) -> bool:
        return short_name(name.lower()) in self._short_names

    def amounts_of(self, name: str) -> set[str]:
        """Return the values that a resource has anywhere in the configuration."""
        hosts = [self.cell, *{kind: self.hosts[host] for host, kind in self.kinds.items()}.values()]
        lists = [dict(rule.limits) for rules in self.quotas for rule in rules]
        for host in hosts:
            lists += [host.values, host.fixed_loads]
            lists += [values for each in host.instances for values in (each.values, each.attributes)]
        keys = name, name.removesuffix("_free") + "_total"
        return {values[key] for values in lists for key in keys if key in values}

    def _traits(self, host: Host) -> str:
        quotas = [rule.takes_host(host.name, host.groups) for rules in self.quotas for rule in rules]
        own = sorted(host.groups), host.access, host.values, host.fixed_loads, list(map(id, host.instances))
        return repr((own, quotas))


def _host(name: str, attributes: Mapping[str, str], groups: set[str], instances: list[Instance]) -> Host:
    values, loads = (resource_values(attributes.get(key, "")) for key in ("complex_values", "load_values"))
    return Host(name, frozenset(groups), Access.of(attributes), values, loads, tuple(instances))


def _instances(
    inventory: Inventory, members: Mapping[str, set[str]], groups: Mapping[str, set[str]]
) -> dict[str, list[Instance]]:
    by_host: dict[str, list[Instance]] = defaultdict(list)
    for queue, attributes in inventory.queues.items():
        overrides = {key: split_overrides(attributes[key]) for key in _READ if key in attributes}
        varying = {key: values for key, values in overrides.items() if len(values) > 1}
        alike: dict[tuple[str, ...], Instance] = {}
        for host in {host for name in words_in(attributes.get("hostlist", "")) for host in members.get(name, [name])}:
            own = {key: _value_on(host, groups.get(host, set()), values) for key, values in varying.items()}
            if (key := tuple(own.values())) not in alike:
                alike[key] = _instance(queue, {name: values[""] for name, values in overrides.items()} | own)
            by_host[host].append(alike[key])
    return by_host


def _value_on(host: str, groups: set[str], values: Mapping[str, str]) -> str:
    """If two groups disagree, the engine takes the default and stops the queue there."""
    of_groups = [values[group] for group in groups if group in values]
    return values.get(host) or (of_groups[0] if len(of_groups) == 1 else values[""])


def _instance(queue: str, attributes: Mapping[str, str]) -> Instance:
    types, environments = (frozenset(words_in(attributes.get(key, ""))) for key in ("qtype", "pe_list"))
    requestable = {key: attributes[key] for key in _REQUESTABLE if key in attributes} | {"qname": queue}
    values, slots = resource_values(attributes.get("complex_values", "")), int(number(attributes.get("slots")))
    return Instance(queue, slots, types, environments, Access.of(attributes), requestable, values)
