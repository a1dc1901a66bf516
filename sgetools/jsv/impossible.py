"""`[jsv] refuse_impossible`: refusing what no queue could ever run, by a copy of the configuration.

A thread of its own keeps the copy current, and qmaster's JSVs share it through the home.
"""

from __future__ import annotations

import contextlib
import json
import logging
import os
import threading
import time

from sgetools.errors import SgetoolsError
from sgetools.gridengine.cell import Cell
from sgetools.gridengine.inventory import Inventory, fetch_inventory
from sgetools.home.places import Home
from sgetools.jsv.job import Job, hard_requests
from sgetools.jsv.outcomes import Reject
from sgetools.placement.never import Never, why_never
from sgetools.placement.offer import Offer
from sgetools.placement.request import Request
from sgetools.placement.room import Room
from sgetools.system.files import read_if_present, write_atomically
from sgetools.system.typed_json import restored

log = logging.getLogger("sgetools.jsv")

_ASK_AFTER, _TRUST_FOR = 60, 180
# A refusal may be for what an admin has just added, so it has the copy renewed, but not more often than this.
_ASK_AGAIN_AFTER = 5
_MAX_BYTES, _MOST_REMEMBERED = 256 << 20, 10_000


class ImpossibleJobs:
    def __init__(self, home: Home, cell: Cell) -> None:
        self._path, self._cell = home.inventory, cell
        self._known: tuple[Room, dict[Request, Never | None], float] | None = None
        self._hurry = threading.Event()
        self.is_wanted = True
        """While the setting is off, qmaster is not asked."""
        self._adopt()
        threading.Thread(target=self._refresh_forever, daemon=True).start()

    def refuse(self, job: Job) -> None:
        """Raises Reject if the job can never start. With no recent copy, every job passes."""
        if not self._known or abs(time.time() - self._known[2]) > _TRUST_FOR or job.reservation:
            return
        room, answers, _ = self._known
        if (request := _request_of(job)) not in answers:
            if len(answers) > _MOST_REMEMBERED:
                answers.clear()
            is_known = all(map(room.offer.complexes.get, request.asked))
            answers[request] = why_never(room, request) if is_known else None
        if never := answers[request]:
            self._hurry.set()
            raise Reject(f"{never.message} {never.advice}")

    def _adopt(self) -> None:
        with contextlib.suppress(OSError, ValueError, TypeError, AttributeError):
            if (taken := os.path.getmtime(self._path)) != (self._known and self._known[2]):
                inventory = restored(Inventory, json.loads(read_if_present(self._path, _MAX_BYTES)))
                self._known = Room(Offer(inventory)), {}, taken

    def _refresh_forever(self) -> None:
        while True:
            self._adopt()
            age = abs(time.time() - self._known[2]) if self._known else _TRUST_FOR
            if age >= (_ASK_AGAIN_AFTER if self._hurry.is_set() else _ASK_AFTER) and self.is_wanted:
                self._hurry.clear()
                try:
                    write_atomically(self._path, json.dumps(fetch_inventory(self._cell)._asdict()).encode())
                    self._adopt()
                except (SgetoolsError, OSError) as error:
                    log.warning("cannot refresh the cell's configuration: %s", error)
                    time.sleep(_ASK_AFTER)
            time.sleep(1)


def _request_of(job: Job) -> Request:
    request = Request(job.user, (job.group,), job.project, may_be_immediate=True).with_scopes(hard_requests(job))
    request = request._replace(queues=job.queues, master_queues=job.master_queues)
    return request._replace(pe=job.pe.name, slots=(range(job.pe.min, job.pe.max + 1),)) if job.pe else request
