"""The watcher's dealings with the record store, each in a child process so that a hung store stops nothing else."""

from __future__ import annotations

import logging
from collections.abc import Callable

from sgetools.privileges import Account, Errand

log = logging.getLogger("sgetools.watch")


class Courier:
    """Runs one errand at a time, and logs a trouble when it begins and when it is over."""

    def __init__(self, purpose: str, account: Account, patience: float) -> None:
        self._purpose, self._account, self._patience = purpose, account, patience
        self._errand: Errand | None = None
        self.trouble = ""

    def is_free(self) -> bool:
        if self._errand and (self._errand.finished() or self._errand.age > self._patience):
            errand, self._errand = self._errand, None
            try:
                errand.result()
            except OSError as error:
                if not self.trouble:
                    log.warning("cannot %s, and will keep trying: %s", self._purpose, error)
                self.trouble = str(error)
            else:
                if self.trouble:
                    log.info("can %s again", self._purpose)
                self.trouble = ""
        return not self._errand

    def send(self, work: Callable[[], None]) -> None:
        if self.is_free():
            self._errand = Errand(work, self._account)
