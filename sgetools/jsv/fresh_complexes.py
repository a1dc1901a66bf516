"""The cell's complexes, kept current by a thread of their own.

A JSV that asked qmaster during a verification would hold one of its few worker threads while waiting for another.
"""

from __future__ import annotations

import logging
import threading
import time

from sgetools.errors import SgetoolsError
from sgetools.gridengine.cell import Cell
from sgetools.gridengine.complexes import Complexes
from sgetools.home.complex_cache import current_complexes, read_cached
from sgetools.home.host_groups import age_of_groups, refresh_groups
from sgetools.home.places import Home
from sgetools.settings.host_groups import groups_named
from sgetools.settings.loading import load_settings

log = logging.getLogger("sgetools.jsv")

# qmaster runs several JSVs. They share the copy in the home, so together they ask about twice a minute.
_LOOK_EVERY, _ASK_AFTER, _TRUST_FOR = 10, 25, 60
_SHORTEST_PAUSE = 2


class FreshComplexes:
    def __init__(self, home: Home, cell: Cell) -> None:
        self._home, self._cell = home, cell
        self._hurry = threading.Event()
        self._adopt(*read_cached(home))
        threading.Thread(target=self._refresh_forever, daemon=True).start()

    def current(self) -> tuple[Complexes, bool]:
        """The complexes, and whether they are recent enough to sign values by."""
        complexes, fetched = self._known
        return complexes, time.monotonic() - fetched < _TRUST_FOR

    def hurry(self) -> None:
        """A job has named a resource that the copy lacks."""
        self._hurry.set()

    def _adopt(self, complexes: Complexes, age: float) -> None:
        self._known = complexes, time.monotonic() - age

    def _refresh_forever(self) -> None:
        max_age = _ASK_AFTER
        while True:
            try:
                self._adopt(*current_complexes(self._home, self._cell, max_age))
                # For the execution hosts that may not ask qmaster themselves.
                if age_of_groups(self._home) > _ASK_AFTER and groups_named(load_settings(self._home)):
                    refresh_groups(self._home)
            except (SgetoolsError, OSError) as error:
                log.warning("cannot refresh the complexes: %s", error)
            time.sleep(_SHORTEST_PAUSE)
            max_age = 0 if self._hurry.wait(_LOOK_EVERY - _SHORTEST_PAUSE) else _ASK_AFTER
            self._hurry.clear()
