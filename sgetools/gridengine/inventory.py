"""All of a cell's configuration that decides where a job may run, as plain values."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from sgetools.gridengine import qconf
from sgetools.gridengine.attributes import is_none, parse_attributes, split_overrides
from sgetools.gridengine.cell import Cell
from sgetools.gridengine.complexes import Complex, parse_complexes, parse_resource_list
from sgetools.gridengine.health import HEALTH
from sgetools.gridengine.xml import number

Objects = dict[str, dict[str, str]]
_AT_A_CALL = 500


class Inventory(NamedTuple):
    """Each kind of object is by name, with its attributes as qconf shows them."""

    complexes: list[Complex] = []
    queues: Objects = {}
    hosts: Objects = {}
    """The cell itself is among them, as `global`."""
    groups: Objects = {}
    environments: Objects = {}
    projects: Objects = {}
    usersets: Objects = {}
    quotas: str = ""
    """As `qconf -srqs` prints them."""


def fetch_inventory(cell: Cell) -> Inventory:
    """qmaster gets a request for each host and for each other object, and none for a job."""
    queues, quotas = qconf.queues(cell), cell.run("qconf", "-srqs", check=False)
    hosts = show_all(cell, "-se", "hostname", [qconf.GLOBAL, *qconf.names(cell, "-sel")])
    groups = fetch_groups(cell)
    environments = show_all(cell, "-sp", "pe_name", _named_in(queues.values(), "pe_list"))
    projects = show_all(cell, "-sprj", "name", _named_in([*queues.values(), *hosts.values()], "projects"))
    usersets = show_all(cell, "-su", "name", qconf.names(cell, "-sul"))
    complexes = list(parse_complexes(cell.run("qconf", "-sc")))
    return Inventory(complexes, queues, hosts, groups, environments, projects, usersets, quotas)


def fetch_groups(cell: Cell) -> Objects:
    return show_all(cell, "-shgrp", "group_name", qconf.names(cell, "-shgrpl"))


def members_of(groups: Objects) -> dict[str, set[str]]:
    """Return the hosts of each host group, with those of the groups in it."""

    def hosts_in(group: str, seen: set[str]) -> Iterator[str]:
        seen.add(group)
        for name in words_in(groups.get(group, {}).get("hostlist", "")):
            if not name.startswith("@"):
                yield name
            elif name not in seen:
                yield from hosts_in(name, seen)

    return {group: set(hosts_in(group, set())) for group in groups}


def show_all(cell: Cell, option: str, key: str, names: Iterable[str]) -> Objects:
    """Return the objects that `qconf OPTION NAME` shows. `key` is their first attribute, which has the name."""
    found, ordered = {}, sorted(names)
    for start in range(0, len(ordered), _AT_A_CALL):
        options = [word for name in ordered[start : start + _AT_A_CALL] for word in (option, name)]
        for block in re.split(rf"(?m)^(?={key}\s)", cell.run("qconf", *options, timeout=60))[1:]:
            attributes = parse_attributes(block)
            found[attributes[key]] = attributes
    return found


def resource_values(text: str) -> dict[str, str]:
    """Return a `complex_values` or `load_values` by name. An RSMAP lists its ids in brackets after the amount."""
    plain = re.sub(rf"\b({HEALTH}=\w+)[^,]*|\([^)]*\)", r"\1", text)  # A check's words are no resources.
    return {} if is_none(text) else parse_resource_list(plain)


def capacities_of(hosts: Objects) -> dict[str, dict[str, float]]:
    values = {name: resource_values(attributes.get("complex_values", "")) for name, attributes in hosts.items()}
    return {host: {name: number(text) for name, text in own.items()} for host, own in values.items()}


def words_in(value: str) -> list[str]:
    """Return the names in a list attribute."""
    return [word for word in value.replace(",", " ").split() if not is_none(word)]


def _named_in(objects: Iterable[Mapping[str, str]], attribute: str) -> set[str]:
    values = {each.get(attribute, "") for each in objects}
    return {word for value in values for text in split_overrides(value).values() for word in words_in(text)}
