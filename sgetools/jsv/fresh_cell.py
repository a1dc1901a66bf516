"""The cell's configuration, kept current by a thread of its own. qmaster's JSVs share it through the home."""

from __future__ import annotations

import contextlib
import logging
import threading
import time

from sgetools.errors import SgetoolsError
from sgetools.gridengine.cell import Cell
from sgetools.gridengine.inventory import fetch_inventory
from sgetools.home.inventory_copy import read_inventory, time_of_inventory, write_inventory
from sgetools.home.places import Home
from sgetools.jsv.surroundings import NO_CELL, KnownCell, Surroundings

log = logging.getLogger("sgetools.jsv")

# It costs qmaster a request for each host, so a large cell is asked less often.
_ASK_AFTER, _MOST_OF_THE_TIME = 60, 1 / 30
# A refusal may be for what an admin has just added, so it has the copy renewed, but not more often than this.
_ASK_AGAIN_AFTER = 5
# Bounded, since qmaster answers nothing while all its workers wait for a JSV.
_WAIT_AFTER_AN_EDIT = 2


class FreshCell:
    def __init__(self, home: Home, cell: Cell) -> None:
        self._home, self._cell = home, cell
        self.surroundings, self._taken = NO_CELL, 0.0
        self._is_wanted, self._edited, self._is_hurried = False, 0.0, False
        self._interval: float = _ASK_AFTER
        self._woken, self._renewed = threading.Event(), threading.Event()
        threading.Thread(target=self._refresh_forever, daemon=True).start()

    @property
    def is_recent(self) -> bool:
        return abs(time.time() - self._taken) < 3 * self._interval

    def follow(self, is_wanted: bool, edited: float) -> None:
        """Keep the copy or leave qmaster alone, as the settings of that time say. New rules may name new queues."""
        is_new = (is_wanted, edited) != (self._is_wanted, self._edited)
        self._is_wanted, self._edited = is_wanted, edited
        if is_new and is_wanted:
            self._adopt()
            if self._taken < min(edited, time.time()):
                self._renewed.clear()
                self._woken.set()
                self._renewed.wait(_WAIT_AFTER_AN_EDIT)

    def hurry(self) -> None:
        self._is_hurried = True

    def _adopt(self) -> None:
        if (taken := time_of_inventory(self._home)) > self._taken and (inventory := read_inventory(self._home)):
            self.surroundings, self._taken = Surroundings(KnownCell(inventory)), taken

    def _refresh_forever(self) -> None:
        while True:
            is_woken = self._woken.wait(1)
            self._woken.clear()
            if not self._is_wanted:
                continue
            self._adopt()
            pause = self._interval * (_ASK_AGAIN_AFTER / _ASK_AFTER if self._is_hurried else 1)
            if is_woken or abs(time.time() - self._taken) >= pause:
                self._is_hurried = False
                self._renew()

    def _renew(self) -> None:
        began = time.monotonic()
        try:
            inventory = fetch_inventory(self._cell)
        except SgetoolsError as error:
            log.warning("cannot refresh the cell's configuration: %s", error)
            self._woken.wait(_ASK_AFTER if self.surroundings.cell.room else _ASK_AGAIN_AFTER)
            return
        self._interval = max(_ASK_AFTER, (time.monotonic() - began) / _MOST_OF_THE_TIME)
        with contextlib.suppress(OSError):  # A full disk is no reason to go without it.
            write_inventory(self._home, inventory)
        self.surroundings, self._taken = Surroundings(KnownCell(inventory)), time.time()
        self._renewed.set()
