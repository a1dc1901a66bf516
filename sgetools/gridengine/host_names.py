"""A host's names. qmaster knows it by one, which `host_aliases` can make differ from the machine's own."""

from __future__ import annotations

import contextlib

from sgetools.gridengine.cell import Cell
from sgetools.system.files import read_if_present
from sgetools.system.text import decode


def short_name(host: str) -> str:
    return host.partition(".")[0]


def parse_aliases(text: str) -> dict[str, str]:
    """Return qmaster's name for each alias in a `host_aliases` file. It is the first of a line."""
    lines = (line.partition("#")[0].replace(",", " ").replace(";", " ").split() for line in text.splitlines())
    return {alias.lower(): names[0] for names in lines for alias in names[1:]}


def engine_name(cell: Cell, host: str) -> str:
    """Return qmaster's name for a host, given by any of its names. An alias may have a domain that `host` lacks."""
    aliases = parse_aliases(decode(read_if_present(f"{cell.common}/host_aliases", 16 << 20)))
    by_short_name = {short_name(alias): name for alias, name in aliases.items()}
    return aliases.get(host.lower()) or by_short_name.get(host.lower(), host)


def own_engine_name(cell: Cell) -> str:
    """Return qmaster's name for this host, found as the engine finds it: by the resolver, then by `host_aliases`."""
    import socket  # Late, for the sake of commands that only compare names.

    name = socket.gethostname()
    with contextlib.suppress(OSError):  # Then no execd runs here either.
        name = socket.gethostbyname_ex(name)[0]
    return engine_name(cell, name)
