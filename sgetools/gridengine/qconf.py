"""Reading and changing a cell's configuration."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping

from sgetools.gridengine.attributes import parse_attributes, parse_queues
from sgetools.gridengine.cell import Cell
from sgetools.gridengine.host_names import own_engine_name, short_name
from sgetools.gridengine.values import parse_number
from sgetools.system.text import encode

GLOBAL = "global"


def names(cell: Cell, option: str) -> list[str]:
    """A list such as `-sql` or `-sel`. qconf calls an empty one an error."""
    return cell.run("qconf", option, check=False).split()


def configuration(cell: Cell, host: str = GLOBAL) -> dict[str, str]:
    """The global configuration, or what one host overrides in it."""
    return parse_attributes(cell.run("qconf", "-sconf", host, check=host == GLOBAL))


def host_configurations(cell: Cell) -> dict[str, dict[str, str]]:
    return {host: configuration(cell, host) for host in names(cell, "-sconfl")}


def queue(cell: Cell, name: str, timeout: float = 30) -> dict[str, str]:
    """A cluster queue, or with `queue@host` the values in force on that host."""
    return parse_attributes(cell.run("qconf", "-sq", name, timeout=timeout))


def queues(cell: Cell) -> dict[str, dict[str, str]]:
    """Return all cluster queues by name, in one request."""
    return parse_queues(cell.run("qconf", "-sq", "*", check=False))


def parallel_environment(cell: Cell, name: str) -> dict[str, str]:
    """Return its attributes, or nothing if there is no such one."""
    return parse_attributes(cell.run("qconf", "-sp", name, check=False))


def scheduler(cell: Cell) -> dict[str, str]:
    return parse_attributes(cell.run("qconf", "-ssconf"))


def seconds_to_reach_execds(configurations: Iterable[Mapping[str, str]]) -> float:
    """Return how long a change of configuration takes to reach every execd that is up.

    An execd learns of it in the answer to a load report, and at the usual log level tells nobody.
    """
    interval = max(parse_number(values.get("load_report_time", "0")) for values in configurations)
    return interval + min(interval, 5) + 0.5


def seconds_to_reach_every_execd(cell: Cell) -> float:
    return seconds_to_reach_execds([configuration(cell), *host_configurations(cell).values()])


def configured_execd_spool(cell: Cell) -> str:
    """Return this host's spool directory."""
    settings = configuration(cell) | configuration(cell, own_engine_name(cell))
    return os.path.join(settings["execd_spool_dir"], short_name(os.uname().nodename))


def change_configuration(cell: Cell, host: str, attribute: str, value: str) -> None:
    """Set an attribute of a host's or the global configuration, or with an empty value remove it."""
    values = configuration(cell, host) | {attribute: value}
    _load(cell, "-Mconf", host, {key: text for key, text in values.items() if text})


def change_queue(cell: Cell, name: str, attribute: str, value: str) -> None:
    _load(cell, "-Mq", name, queue(cell, name) | {attribute: value})


def _load(cell: Cell, option: str, name: str, attributes: Mapping[str, str]) -> None:
    load(cell, option, name, "".join(f"{key} {value}\n" for key, value in attributes.items()))


def load(cell: Cell, option: str, name: str, text: str) -> None:
    """Give qconf a file of this name and text. -Mconf takes the host from the name."""
    import tempfile  # Late, for the sake of commands that only read.

    with tempfile.TemporaryDirectory() as directory:
        path = os.path.join(directory, name)
        with open(path, "wb") as file:
            file.write(encode(text))
        cell.run("qconf", option, path)
