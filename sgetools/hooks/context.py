"""What the prolog and the epilog both start from."""

from __future__ import annotations

import os
import signal

from sgetools.gridengine.spool import JobSpool
from sgetools.home.places import Home, NodeState
from sgetools.records.store import RecordStore
from sgetools.settings.host_groups import with_hosts_for_groups
from sgetools.settings.loading import Settings, last_hook_timeout, load_settings
from sgetools.settings.markers import mark_prolog_needs
from sgetools.system.privileges import Account, acting_as
from sgetools.system.processes import set_time_limit


class HookContext:
    """Inside its block, files are touched with the admin user's rights and the clock is running."""

    def __init__(self, home: str, shepherd: str) -> None:
        self.home, self.shepherd = Home(home), int(shepherd)
        # The shepherd works in the job's spool directory. Unlike the environment, no user can change that.
        self.spool = spool = JobSpool(os.readlink(f"/proc/{shepherd}/cwd"))
        self.node = NodeState(spool.execd_spool)
        self.admin = Account.owning(spool.path)
        self._as_admin = acting_as(self.admin)

    def __enter__(self) -> HookContext:
        os.umask(0o022)
        # Grid Engine never times a hook out. A handler would not run during a wait on a dead file server.
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
        self._as_admin.__enter__()
        node = self.node
        set_time_limit(last_hook_timeout(node.parsed_settings))
        self.settings = load_settings(
            self.home, node.last_good_settings, remember=True, cache=node.parsed_settings, check_edits=self._check
        )
        mark_prolog_needs(self.settings, self.home, node)
        self.settings = with_hosts_for_groups(self.settings, self.home)
        self.store = RecordStore(self.settings.records)
        set_time_limit(self.settings.hook_timeout)
        return self

    def __exit__(self, *_: object) -> None:
        self._as_admin.__exit__()
        set_time_limit(0)

    def _check(self, settings: Settings) -> None:
        if settings.devices or settings.scratch:
            from sgetools.settings.consumables import require_consumables_on_a_host

            require_consumables_on_a_host(self.home, settings)
