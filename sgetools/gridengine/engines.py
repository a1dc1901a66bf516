"""The engines, and the one table of what differs between them. To add an engine, add its row."""

from __future__ import annotations

from typing import NamedTuple


class Capabilities(NamedTuple):
    """The defaults are the safe assumptions for an engine that has no row."""

    is_cluster_scheduler: bool = False
    """Its configuration objects and qsub options are those of Open Cluster Scheduler."""
    has_scopes: bool = False
    """A parallel job can have separate master and slave requests."""
    assigns_ids: bool = False
    """It picks the ids of an RSMAP consumable, and puts them in `SGE_HGR_<name>`."""
    doubles_backslashes: bool = True
    """In a job's `environment` file."""
    tells_exit_status: bool = False
    """An epilog gets `SGE_JOBEXIT_STAT`."""
    passes_loader_variables: bool = True
    """A job's LD_AUDIT and the like reach a hook that runs as root."""
    min_uid_binds_hooks: bool = True
    """`min_uid` and `min_gid` apply to a hook's user, root included."""
    needs_shepherd_script: bool = False
    """Its shepherd cannot start hooks for some jobs until our `shepherd` script has corrected their `config`."""
    waits_for_sensors: bool = True
    """execd stands still until a load sensor has answered."""
    request_switches: tuple[str, ...] = ("l_hard",)
    """What `jsv_allowed_mod` calls `qalter -l`."""
    queue_switches: tuple[str, ...] = ("q_hard", "masterq")
    soft_switches: tuple[str, ...] = ("l_soft", "q_soft")
    versions_run: tuple[str, ...] = ()
    """Those that the tests have been run on."""


_SON_OF_GRID_ENGINE = Capabilities(
    tells_exit_status=True, passes_loader_variables=False, min_uid_binds_hooks=False, versions_run=("8.1.9",)
)
_CLUSTER_SCHEDULER = Capabilities(
    is_cluster_scheduler=True,
    has_scopes=True,
    assigns_ids=True,
    doubles_backslashes=False,
    needs_shepherd_script=True,
    waits_for_sensors=False,
    request_switches=("global_l_hard", "master_l_hard", "slave_l_hard"),
    queue_switches=("global_q_hard", "master_q_hard", "slave_q_hard"),
    soft_switches=("global_l_soft", "global_q_soft"),
    versions_run=("9.1.4",),
)
# By name and the start of the version. GCS is the commercial build of OCS.
_TABLE = (
    ("SGE", "8.1.", _SON_OF_GRID_ENGINE),
    ("OCS", "", _CLUSTER_SCHEDULER),
    ("GCS", "", _CLUSTER_SCHEDULER._replace(versions_run=())),
)


class Engine(NamedTuple):
    name: str
    version: str

    @classmethod
    def from_help(cls, text: str) -> Engine:
        """Return the engine that `qconf -help` names in its first line: `SGE 8.1.9`, `OCS 9.1.4`."""
        name, version, *_ = [*text.split(), "unknown", "unknown"]
        return cls(name, version)

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    @property
    def capabilities(self) -> Capabilities:
        rows = (row for name, start, row in _TABLE if name == self.name and self.version.startswith(start))
        return next(rows, Capabilities())

    @property
    def has_been_run(self) -> bool:
        return self.version in self.capabilities.versions_run
