"""The cell that `sgetools doctor` examines."""

from __future__ import annotations

from functools import cached_property

from sgetools.admin import deploy
from sgetools.admin.plan import Survey
from sgetools.gridengine import qconf
from sgetools.gridengine.cell import Cell
from sgetools.gridengine.hosts import QueueInstance, fetch_capacities, fetch_queue_instances
from sgetools.home.installation import read_installation
from sgetools.home.places import Home
from sgetools.records.snapshots import Snapshot, read_snapshot
from sgetools.records.store import RecordStore
from sgetools.settings.loading import load_settings
from sgetools.system.files import read_if_present


class Patient:
    def __init__(self, cell: Cell, home: Home) -> None:
        self.cell, self.home = cell, home
        self.installation = read_installation(home)
        self.settings = load_settings(home)
        self.survey = Survey(cell, self.installation, self.installation.scripts)
        self.cluster = self.survey.cluster
        self.hosts = qconf.names(cell, "-sel")

    @cached_property
    def snapshots(self) -> dict[str, Snapshot | None]:
        return {host: read_snapshot(RecordStore(self.settings.records), host) for host in self.hosts}

    @cached_property
    def capacities(self) -> dict[str, dict[str, float]]:
        return fetch_capacities(self.cell, self.hosts)

    @cached_property
    def instances(self) -> list[QueueInstance]:
        return fetch_queue_instances(self.cell, 60)

    @cached_property
    def runs_other_code(self) -> bool:
        library = deploy.library_path(self.installation.scripts, deploy.read_code())
        script = read_if_present(f"{self.installation.scripts}/prolog", 16 << 20)
        return bool(script) and library.encode() not in script

    @property
    def has_our_jsv(self) -> bool:
        return self.cluster.get("jsv_url", "").endswith(f"{self.installation.scripts}/jsv")
