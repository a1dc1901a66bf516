"""The `mailer` settings of the cluster and its hosts, with our script in front of them or without.

The setting is one path, with no arguments. So each of the site's mailers has a script of ours that is named after it.
"""

from __future__ import annotations

import zlib
from collections.abc import Mapping

from sgetools.gridengine.attributes import is_none
from sgetools.home.installation import Installation
from sgetools.system.text import encode


def own_mailers(configurations: Mapping[str, Mapping[str, str]], previous: Installation | None) -> dict[str, str]:
    """Return the site's mailer for each configuration that sets one."""
    wrapped = {f"{previous.scripts}/{name}": path for name, path in previous.mailers.items()} if previous else {}
    current = {where: values["mailer"] for where, values in configurations.items() if "mailer" in values}
    return {where: wrapped.get(path, path) for where, path in current.items() if not is_none(path)}


def script_for(mailer: str) -> str:
    return f"mailer-{zlib.crc32(encode(mailer)):08x}"
