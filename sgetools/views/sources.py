"""Where the views get their facts. A source that fails is noted in `problems`, and the others still answer."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TypeVar

from sgetools.diagnosis.advice import usable_site_advice
from sgetools.diagnosis.store import RecordStore
from sgetools.errors import SgetoolsError
from sgetools.gridengine import accounting, reporting
from sgetools.gridengine.cell import Cell, QmasterUnreachable
from sgetools.gridengine.journal import Journal
from sgetools.home import Home
from sgetools.settings import Settings, load_settings

T = TypeVar("T")


class Sources:
    def __init__(self, cell: Cell | None, home: Home | None, accounting_files: Sequence[str] = ()) -> None:
        self.cell, self.home = cell, home
        self.problems: list[str] = []
        self.qmaster_is_away = False
        self.progress: Callable[[int, int], None] = lambda done, total: None
        """Told of a long scan's bytes."""
        self._accounting_files = accounting_files

    @classmethod
    def from_environment(cls, accounting_files: Sequence[str] = ()) -> Sources:
        """Named accounting files may be another cluster's, so they stand alone."""
        if accounting_files:
            return cls(None, None, accounting_files)
        if os.environ.get("SGETOOLS_HOME") and not os.environ.get("SGE_ROOT"):
            return cls(None, Home.from_environment())
        cell = Cell.from_environment()
        if not os.path.isdir(cell.common):
            raise SgetoolsError(f"{cell.common} is not there: check SGE_ROOT and SGE_CELL.")
        return cls(cell, Home.from_environment())

    def note(self, problem: str) -> None:
        if problem not in self.problems:
            self.problems.append(problem)

    def ask(self, request: Callable[[Cell], T]) -> T | None:
        """None without a cell. Once qmaster has failed to answer, it is not waited for again."""
        if not self.cell or self.qmaster_is_away:
            return None
        try:
            return request(self.cell)
        except SgetoolsError as error:
            self.qmaster_is_away = isinstance(error, QmasterUnreachable)
            self.note(f"{error} Only history is shown." if self.qmaster_is_away else str(error))
            return None

    @cached_property
    def settings(self) -> Settings | None:
        return load_settings(self.home) if self.home else None

    @cached_property
    def store(self) -> RecordStore | None:
        return RecordStore(self.settings.records) if self.settings else None

    @cached_property
    def site_advice(self) -> dict[str, str]:
        return usable_site_advice(self.settings.document) if self.settings else {}

    @cached_property
    def accounting(self) -> Journal:
        return Journal(self._accounting_files or self._in_cell("accounting"), accounting.time_of, self.problems)

    @cached_property
    def reporting(self) -> Journal:
        return Journal(self._in_cell("reporting"), reporting.time_of, self.problems)

    @cached_property
    def qmaster_spool(self) -> str:
        """Often on qmaster's own disk, and then there is nothing to read in it."""
        try:
            return self.cell.bootstrap.get("qmaster_spool_dir", "") if self.cell else ""
        except SgetoolsError:
            return ""

    def _in_cell(self, name: str) -> list[str]:
        return [f"{self.cell.common}/{name}{suffix}" for suffix in ("", ".jsonl")] if self.cell else []
