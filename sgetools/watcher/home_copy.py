"""What the watcher needs from the home. A child reads it, since the home often hangs together with the store."""

from __future__ import annotations

import pickle
from functools import partial

from sgetools.consumables import require_consumables_on_a_host
from sgetools.home import Home, NodeState
from sgetools.markers import mark_jsv_needs, mark_prolog_needs
from sgetools.privileges import Account
from sgetools.settings import Settings, load_settings
from sgetools.watcher.courier import Courier

_WAIT = 0.5


class HomeCopy:
    def __init__(self, home: Home, node: NodeState, admin: Account) -> None:
        self.home, self._node = home, node
        self._courier = Courier("read the settings", admin, patience=30)
        self.settings, self.key = self._read()

    def refresh(self) -> None:
        if answer := self._courier.ask(lambda: pickle.dumps(self._read()), _WAIT):
            self.settings, self.key = pickle.loads(answer)

    def _read(self) -> tuple[Settings, bytes]:
        check = partial(require_consumables_on_a_host, self.home)
        settings = load_settings(self.home, self._node.last_good_settings, remember=True, check_edits=check)
        mark_prolog_needs(settings, self.home, self._node)
        mark_jsv_needs(settings, self.home)
        try:
            return settings, self.home.read_key()
        except OSError:
            return settings, b""
