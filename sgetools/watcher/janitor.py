"""Taking back the devices and scratch directories that dead jobs hold."""

from __future__ import annotations

from collections.abc import Container

from sgetools.home.places import NodeState
from sgetools.node.devices import Devices
from sgetools.node.leases import Lease, dead_among, read_leases
from sgetools.node.scratch import check_root, remove_scratch
from sgetools.settings.loading import Settings
from sgetools.system.privileges import ROOT, Account, acting_as
from sgetools.watcher.courier import Courier


class Janitor:
    def __init__(self, node: NodeState, host: str, admin: Account) -> None:
        self._node, self._host, self._admin = node, host, admin
        self._remover = Courier("remove a dead job's scratch directory", ROOT, patience=86400)
        self._inspector = Courier("use the scratch root", admin, patience=30)

    def sweep(self, settings: Settings, spared: Container[str]) -> None:
        node, scratch = self._node, settings.scratch

        def dead_in(directory: str) -> list[Lease]:
            return dead_among(node, [lease for lease in read_leases(directory) if lease.name not in spared])

        if scratch:
            self._inspector.ask(lambda: check_root(scratch.root), wait=0.1)
        if dead := dead_in(node.device_leases):
            Devices(node, settings.devices, self._host).reclaim(dead)
        if self._remover.is_free() and (dead := dead_in(node.scratch_leases)):
            self._remover.send(lambda: self._remove(settings, dead))

    def _remove(self, settings: Settings, dead: list[Lease]) -> None:
        failures = []
        for lease in dead:
            try:
                with acting_as(self._admin):
                    remove_scratch(settings.scratch, self._node, lease)
            except OSError as error:
                failures.append(str(error))
        if failures:
            raise OSError("; ".join(failures[:3]))

    @property
    def trouble(self) -> str:
        return self._remover.trouble

    @property
    def scratch_root_trouble(self) -> str:
        """Apart from `trouble`, because a host that offers no scratch needs no root."""
        return self._inspector.trouble
