"""`sgetools hosts --resume`: putting hosts back in service, whatever has been found of them so far."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable

from sgetools.errors import SgetoolsError
from sgetools.home.installation import read_installation
from sgetools.home.places import Home
from sgetools.records.host_health import Resumption, write_resumption
from sgetools.system.privileges import Account, acting_as


def resume(home: Home, hosts: Iterable[str]) -> None:
    if not read_installation(home).has_health:
        raise SgetoolsError("this cell has no sgetools load sensor, so it has taken no host out.")
    if os.getuid() not in (0, (admin := Account.owning(home.state)).uid):
        raise SgetoolsError("only root and the cell's admin user can put a host back.")
    os.umask(0o022)
    with acting_as(admin):
        for host in hosts:
            write_resumption(home, host, Resumption(time.time()))
