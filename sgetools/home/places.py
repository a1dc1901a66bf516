"""Where sgetools keeps its files: in the cell, and on each execution host."""

from __future__ import annotations

import os

from sgetools.errors import SgetoolsError
from sgetools.gridengine.spool_clock import modified_ms
from sgetools.gridengine.task_key import TaskKey


class Home:
    """The paths in the home, `$SGE_ROOT/$SGE_CELL/sgetools`. Only the cell's admin user writes there."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.settings = f"{path}/sgetools.toml"
        self.state = f"{path}/state"
        self.key = f"{self.state}/key"
        self.complexes = f"{self.state}/complexes"
        self.queues = f"{self.state}/queues"
        self.inventory = f"{self.state}/inventory.json"
        self.installation = f"{self.state}/install.json"
        self.last_good_settings = f"{self.state}/last-good.toml"
        self.optional_prolog = f"{self.state}/optional-prolog"
        self.optional_jsv = f"{self.state}/optional-jsv"
        self.parallel_environments = f"{self.state}/pe"
        self.host_groups = f"{self.state}/host-groups"
        self.blanks = f"{self.state}/blanks"
        self.checks = f"{path}/health.d"
        self.sensors = f"{self.state}/sensors"
        self.resumed = f"{self.state}/resumed"
        self.failing_hosts = f"{self.state}/failing-hosts"
        self.jsv_log = f"{self.state}/jsv.log"

    @classmethod
    def from_environment(cls) -> Home:
        if named := os.environ.get("SGETOOLS_HOME"):
            return cls(os.path.abspath(named))
        if not (root := os.environ.get("SGE_ROOT")):
            raise SgetoolsError("SGE_ROOT is not set: source the cell's common/settings.sh first.")
        return cls(os.path.join(os.path.abspath(root), os.environ.get("SGE_CELL") or "default", "sgetools"))

    def read_key(self) -> bytes:
        with open(self.key, "rb") as file:
            key = file.read()
        if len(key) < 16:
            raise OSError(f"{self.key} is damaged: remove it and run `sgetools install`")
        return key


class NodeState:
    """The paths under `sgetools/` in execd's spool directory, which one host's hooks and watcher share."""

    def __init__(self, execd_spool: str) -> None:
        self.execd_spool = execd_spool
        self.path = f"{execd_spool}/sgetools"
        self.outbox = f"{self.path}/outbox"
        self.private_outbox = f"{self.path}/private-outbox"
        self.judged = f"{self.path}/judged"
        self.queue_limits = f"{self.path}/queue-limits"
        self.parsed_settings = f"{self.path}/settings.marshal"
        self.requeues = f"{self.path}/requeues"
        self.device_leases = f"{self.path}/devices"
        self.device_lock = f"{self.path}/devices.lock"
        self.scratch_leases = f"{self.path}/scratch"
        self.mandatory_prolog = f"{self.path}/mandatory-prolog"
        self.blanks = f"{self.path}/blanks"
        self.gpu_uuids = f"{self.path}/gpu-uuids"
        self.health = f"{self.path}/health"
        self.suspects = f"{self.health}/suspects"
        self.owed_epilogs = f"{self.path}/epilogs"
        self.stranded = f"{self.path}/stranded"
        self.watcher_memory = f"{self.path}/watcher.json"
        self.watcher_lock = f"{self.path}/watcher.lock"
        self.last_good_settings = f"{self.path}/last-good.toml"

    def modified(self, path: str) -> float:
        """Return the time of a file in execd's spool directory, by this host's clock."""
        return modified_ms(path, self.execd_spool) / 1000


def attempt_name(task: TaskKey, dispatched: int, host: str, pe_task: str = "") -> str:
    """Return the file name of an attempt, in the outbox and in the record store. It is unique in the cell."""
    return f"{task.job_id}-{task.number}-{dispatched}-{host}{f'-{pe_task}' if pe_task else ''}"
