"""The host that is being checked, with its settings."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial

from sgetools.home.places import Home, NodeState
from sgetools.records.host_health import read_resumption
from sgetools.settings.consumables import require_consumables_on_a_host
from sgetools.settings.host_groups import with_hosts_for_groups
from sgetools.settings.loading import last_hook_timeout, load_settings
from sgetools.settings.markers import mark_prolog_needs
from sgetools.system.privileges import Account

_MARGIN = 10


class Patient:
    def __init__(self, home: str, execd_spool: str, host: str, allow: Callable[[float, str], None]) -> None:
        self.home, self.node, self.host, self._allow = Home(home), NodeState(execd_spool), host, allow
        self.admin, node = Account.owning(execd_spool), self.node
        os.makedirs(node.path, exist_ok=True)
        allow(last_hook_timeout(node.parsed_settings), f"{home} does not answer")
        check = partial(require_consumables_on_a_host, self.home)
        settings = load_settings(self.home, node.last_good_settings, remember=True, check_edits=check)
        mark_prolog_needs(settings, self.home, node)
        self.settings = with_hosts_for_groups(settings, self.home)
        self.resumption = read_resumption(self.home, host)

    def allow(self, seconds: float, what: str) -> None:
        """Announce a step that has this time limit."""
        self._allow(seconds + _MARGIN, f"{what} does not answer")
