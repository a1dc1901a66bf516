"""The policy in force: read again when sgetools.toml changes, and never replaced by a broken one."""

from __future__ import annotations

import logging
import os
import time

from sgetools.gridengine.complexes import Complexes
from sgetools.home.installation import Installation
from sgetools.home.places import Home
from sgetools.jsv.chain import ChainedJsv
from sgetools.jsv.configuration import JsvConfiguration, parse_jsv
from sgetools.jsv.job import Job
from sgetools.jsv.policy.applying import apply_rules
from sgetools.jsv.policy.remembered import RememberedAnswers
from sgetools.jsv.policy.rules import Rule, rule_for_chain
from sgetools.jsv.policy.steps import Step
from sgetools.settings.consumables import require_consumables
from sgetools.settings.loading import load_settings
from sgetools.settings.markers import mark_jsv_needs, mark_prolog_needs
from sgetools.settings.tables import SettingsError, Table

log = logging.getLogger("sgetools.jsv")

# A broken policy may be mended by something other than an edit: a new resource, or a plugin's file.
_RETRY_AFTER = 5


class LivePolicy:
    def __init__(self, home: Home, installation: Installation) -> None:
        self._home, self._installation = home, installation
        self._stamp: object = None
        self._loaded = 0.0
        self._chained: ChainedJsv | None = None
        self._document: object = None
        self.problem = ""
        self.edited = 0.0
        """When sgetools.toml was last changed."""
        self.configuration = self._parse(Table({}), Complexes(()))
        self._rules: list[Rule] = []
        self._remembered: RememberedAnswers | None = None
        self.is_lost = False
        """Whether the site has rules, but none that can be read."""

    def refresh(self, complexes: Complexes) -> str:
        """Returns a problem, the first time that it is met."""
        try:
            status = os.stat(self._home.settings)
            stamp: object = status.st_mtime_ns, status.st_size, status.st_ino
            self.edited = status.st_mtime
        except OSError:
            stamp = "absent"
        if stamp == self._stamp and not (self.problem and time.monotonic() - self._loaded > _RETRY_AFTER):
            return ""
        self._stamp, self._loaded, before = stamp, time.monotonic(), self.problem
        self._load(complexes)
        if self.problem in ("", before):
            return ""
        log.error("%s", self.problem)
        return self.problem

    def apply_to(self, job: Job, steps: list[Step] | None) -> None:
        """Apply the rules and then the site's own JSV."""
        if self._remembered and steps is None:
            self._remembered.apply_to(job)
        else:
            apply_rules(self._rules, job, steps)

    def _load(self, complexes: Complexes) -> None:
        settings = load_settings(
            self._home,
            remember=True,
            check=lambda new: self._parse(new.document, complexes),
            check_edits=lambda new: require_consumables(new, complexes),
        )
        mark_prolog_needs(settings, self._home)
        mark_jsv_needs(settings, self._home)
        self.problem = settings.problem and f"{settings.problem} The last good policy stays in force."
        # Another of qmaster's JSVs may have seen a later good file than this one, so the copy counts if it is there.
        is_forgotten = settings.problem and not os.path.exists(self._home.last_good_settings)
        if settings.document.values == self._document or (is_forgotten and self._document is not None):
            return
        try:
            configuration = self._parse(settings.document, complexes)
        except SettingsError:
            try:  # The last good policy holds even if the cell has since lost a resource that it names.
                configuration = self._parse(settings.document, Complexes(()))
            except SettingsError:
                self.is_lost = True
                return
        self.configuration.policy.close()
        self.configuration, self._document, self.is_lost = configuration, settings.document.values, False
        self._rules = [*configuration.policy.rules, *self._chain(configuration)]
        is_pure = self._rules and not (configuration.chain or configuration.policy.plugins)
        self._remembered = RememberedAnswers(configuration.policy) if is_pure else None

    def _parse(self, document: Table, complexes: Complexes) -> JsvConfiguration:
        installation = self._installation
        return parse_jsv(
            document, complexes, self._home.path, installation.engine, installation.kept_jsv, installation.jsv_timeout
        )

    def _chain(self, configuration: JsvConfiguration) -> list[Rule]:
        if self._chained and self._chained.path != configuration.chain:
            self._chained.close()
            self._chained = None
        if not configuration.chain:
            return []
        self._chained = self._chained or ChainedJsv(configuration.chain, 0)
        self._chained.timeout = configuration.chain_timeout
        return [rule_for_chain(self._chained, configuration.chain_on_error)]
