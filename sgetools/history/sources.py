"""Where the views get their facts. A source that fails is noted in `problems`, and the others still answer."""

from __future__ import annotations

import fnmatch
import os
import pwd
from collections.abc import Callable, Sequence
from functools import cached_property

from sgetools.diagnosis.advice import SiteWords, site_words
from sgetools.errors import SgetoolsError
from sgetools.gridengine import accounting, reporting
from sgetools.gridengine.cell import Cell
from sgetools.gridengine.host_names import engine_name, short_name
from sgetools.gridengine.journal import Journal
from sgetools.history.qmaster import Qmaster
from sgetools.home.places import Home
from sgetools.records.host_health import read_execd_spool
from sgetools.records.reruns import UserState
from sgetools.records.snapshots import read_snapshot
from sgetools.records.store import RecordStore
from sgetools.settings.loading import Settings, load_settings
from sgetools.system.text import suggestion


class Sources:
    def __init__(self, cell: Cell | None, home: Home | None, accounting_files: Sequence[str] = ()) -> None:
        self.cell, self.home = cell, home
        self.problems: list[str] = []
        self.qmaster = Qmaster(cell, self.note)
        self.progress: Callable[[int, int], None] = lambda done, total: None
        """Called with the bytes that a long scan has read, and their total."""
        self._accounting_files = accounting_files

    @classmethod
    def from_environment(cls, accounting_files: Sequence[str] = ()) -> Sources:
        """Return the cell's sources. Named accounting files may be another cluster's, so they stand alone."""
        if accounting_files:
            return cls(None, None, accounting_files)
        if os.environ.get("SGETOOLS_HOME") and not os.environ.get("SGE_ROOT"):
            return cls(None, Home.from_environment())
        cell = Cell.from_environment()
        if not os.path.isdir(cell.common):
            raise SgetoolsError(f"{cell.common} is not there: check SGE_ROOT and SGE_CELL.")
        return cls(cell, Home.from_environment())

    def afresh(self) -> Sources:
        """Return the same sources with nothing remembered of them. Their problems are added to these."""
        fresh = Sources(self.cell, self.home, self._accounting_files)
        fresh.problems = self.problems
        return fresh

    def note(self, problem: str) -> None:
        if problem not in self.problems:
            self.problems.append(problem)

    def note_skipped(self, count: int) -> None:
        if count:
            self.note(f"skipped {count} accounting record{'s' * (count > 1)} that could not be read.")

    @cached_property
    def caller(self) -> str:
        """The user's name, by the process's own id, which no variable can change."""
        try:
            return pwd.getpwuid(os.getuid()).pw_name
        except KeyError:
            return str(os.getuid())

    @cached_property
    def own_state(self) -> UserState:
        return UserState(self.cell or Cell.from_environment(), self.caller)

    def may_see_all_of(self, owner: str) -> bool:
        """Return whether the caller is this owner, root or a manager, or reads only a file of their own choice."""
        return not self.cell or self.caller in (owner, "root") or self.caller in self.qmaster.managers()

    def execd_spool(self, host: str) -> str:
        """Return a host's spool directory, as its watcher or its load sensor says, or else by the cluster's setting."""
        if self.store and (snapshot := read_snapshot(self.store, host)) and "spool" in snapshot:
            return str(snapshot["spool"])
        if self.home and (known := read_execd_spool(self.home, host)):
            return known
        return os.path.join(self.qmaster.configuration().get("execd_spool_dir", "/nonexistent"), short_name(host))

    def host_patterns(self, patterns: Sequence[str]) -> list[str]:
        """Return the patterns, and qmaster's names for those that are a host's alias or a host group."""
        named = [pattern for pattern in patterns if pattern.startswith("@")]
        groups = self.qmaster.host_groups() if named else {}
        for name in (name for name in named if not (self.qmaster.is_away or fnmatch.filter(groups, name))):
            raise SgetoolsError(f"the cell has no host group {name}.{suggestion(name, groups)}")
        members = (host for name in named for group in fnmatch.filter(groups, name) for host in groups[group])
        return [*patterns, *members, *(engine_name(self.cell, pattern) for pattern in patterns if self.cell)]

    @cached_property
    def settings(self) -> Settings | None:
        return load_settings(self.home) if self.home else None

    @cached_property
    def store(self) -> RecordStore | None:
        return RecordStore(self.settings.records) if self.settings else None

    @cached_property
    def site_words(self) -> SiteWords:
        return site_words(self.settings.document) if self.settings else SiteWords()

    @cached_property
    def accounting(self) -> Journal:
        return Journal(self._accounting_files or self._in_cell("accounting"), accounting.time_of, self.problems)

    @cached_property
    def reporting(self) -> Journal:
        return Journal(self._in_cell("reporting"), reporting.time_of, self.problems)

    @cached_property
    def qmaster_spool(self) -> str:
        """qmaster's spool directory. Often it is on qmaster's own disk, and cannot be read from here."""
        try:
            return self.cell.bootstrap.get("qmaster_spool_dir", "") if self.cell else ""
        except SgetoolsError:
            return ""

    def _in_cell(self, name: str) -> list[str]:
        return self.cell.journal_paths(name) if self.cell else []
