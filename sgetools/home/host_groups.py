"""`state/host-groups`: a copy of the cell's host groups, so that nothing asks qmaster per job."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Collection

from sgetools.home.installation import read_installation
from sgetools.home.places import Home
from sgetools.system.children import Errand
from sgetools.system.files import read_if_present, write_atomically
from sgetools.system.privileges import Account
from sgetools.system.text import decode, encode

Groups = dict[str, set[str]]
_ASK_AFTER, _ASK_FOR_A_NEW_ONE_AFTER, _PATIENCE = 60, 5, 5


def read_groups(home: Home) -> Groups:
    lines = map(str.split, decode(read_if_present(home.host_groups, 64 << 20)).splitlines())
    return {words[0]: set(words[1:]) for words in lines if words}


def age_of_groups(home: Home) -> float:
    try:
        return abs(time.time() - os.path.getmtime(home.host_groups))
    except OSError:
        return float("inf")


def refresh_groups(home: Home) -> None:
    from sgetools.gridengine.inventory import fetch_groups, members_of

    members = members_of(fetch_groups(read_installation(home).cell))
    lines = (" ".join([group, *sorted(hosts)]) + "\n" for group, hosts in members.items())
    write_atomically(home.host_groups, encode("".join(lines)))


def current_groups(home: Home, wanted: Collection[str]) -> Groups:
    """Return each group's hosts. qmaster is asked if the copy is old or lacks a wanted one, and need not answer."""
    groups = read_groups(home)
    if age_of_groups(home) < (_ASK_AFTER if groups.keys() >= set(wanted) else _ASK_FOR_A_NEW_ONE_AFTER):
        return groups
    with contextlib.suppress(OSError):
        Errand(lambda: refresh_groups(home), Account(os.geteuid(), os.getegid())).result(_PATIENCE)
    return read_groups(home)
