"""What the watcher needs from the home. A child reads it, since the home often hangs together with the store."""

from __future__ import annotations

import pickle
import time
from functools import partial

from sgetools.home.places import Home, NodeState
from sgetools.settings.consumables import require_consumables_on_a_host
from sgetools.settings.file import MAX_BYTES
from sgetools.settings.host_groups import with_hosts_for_groups
from sgetools.settings.loading import Settings, load_settings
from sgetools.settings.markers import mark_jsv_needs, mark_prolog_needs
from sgetools.system.files import read_if_present
from sgetools.system.privileges import Account
from sgetools.watcher.courier import Courier

# One child looks for an edit that long, since a fork for each look would be a third of the watcher's work.
_LOOK_EVERY, _LOOK_FOR = 0.2, 10


class HomeCopy:
    def __init__(self, home: Home, node: NodeState, admin: Account) -> None:
        self.home, self._node = home, node
        self._courier = Courier("read the settings", admin, patience=_LOOK_FOR + 20)
        self.settings, self.key = self._read()

    def refresh(self) -> None:
        if answer := self._courier.take_answer():
            self.settings, self.key = pickle.loads(answer)
        self._courier.send(self._read_once_edited)

    def _read_once_edited(self) -> bytes:
        deadline = time.monotonic() + _LOOK_FOR
        while (
            time.monotonic() < deadline and read_if_present(self.home.settings, MAX_BYTES) == self.settings.file_content
        ):
            time.sleep(_LOOK_EVERY)
        return pickle.dumps(self._read())

    def _read(self) -> tuple[Settings, bytes]:
        check = partial(require_consumables_on_a_host, self.home)
        settings = load_settings(self.home, self._node.last_good_settings, remember=True, check_edits=check)
        mark_prolog_needs(settings, self.home, self._node)
        mark_jsv_needs(settings, self.home)
        settings = with_hosts_for_groups(settings, self.home)
        try:
            return settings, self.home.read_key()
        except OSError:
            return settings, b""
