"""The watcher's dealings with shared storage, each in a child process so that a hang stops nothing else."""

from __future__ import annotations

import logging
from collections.abc import Callable

from sgetools.system.children import Errand
from sgetools.system.privileges import Account

log = logging.getLogger("sgetools.watch")


class Courier:
    """Runs one errand at a time, and logs a trouble when it begins and when it is over."""

    def __init__(self, purpose: str, account: Account, patience: float) -> None:
        self._purpose, self._account, self._patience = purpose, account, patience
        self._errand: Errand | None = None
        self._answer = b""
        self.trouble = ""

    def is_free(self) -> bool:
        if self._errand and (self._errand.finished() or self._errand.age > self._patience):
            errand, self._errand = self._errand, None
            try:
                self._answer = errand.result()
            except OSError as error:
                self._note(error)
            else:
                if self.trouble:
                    log.info("can %s again", self._purpose)
                self.trouble = ""
        return not self._errand

    def send(self, work: Callable[[], bytes | None], wait: float = 0) -> None:
        """Unless the last errand is still out. A new one is waited for that long."""
        if self.is_free():
            try:
                self._errand = Errand(work, self._account)
                self._errand.finished(wait)
            except OSError as error:  # The host is out of memory or of processes.
                self._note(error)

    def ask(self, work: Callable[[], bytes | None], wait: float) -> bytes:
        self.send(work, wait)
        return self.take_answer()

    def take_answer(self) -> bytes:
        """Return the latest answer that has not been taken yet, if there is one."""
        self.is_free()
        answer, self._answer = self._answer, b""
        return answer

    def _note(self, error: OSError) -> None:
        if not self.trouble:
            log.warning("cannot %s, and will keep trying: %s", self._purpose, error)
        self.trouble = str(error)
