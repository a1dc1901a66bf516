"""The policy that the JSV goes by, for those who judge as it does."""

from __future__ import annotations

from sgetools.gridengine.complexes import Complexes
from sgetools.home.places import Home
from sgetools.jsv.policy.rules import Policy, parse_policy
from sgetools.settings.loading import load_settings
from sgetools.settings.tables import SettingsError


def policy_in_force(home: Home, complexes: Complexes) -> Policy:
    """Return that of sgetools.toml, or while it has a mistake the last good one. Raises SettingsError if neither is."""
    document = load_settings(home, check=lambda new: parse_policy(new.document, complexes, home.path)).document
    try:
        return parse_policy(document, complexes, home.path)
    except SettingsError:  # It holds even if the cell has since lost a resource that it names.
        return parse_policy(document, Complexes(()), home.path)
