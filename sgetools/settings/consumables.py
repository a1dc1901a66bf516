"""Whether the consumables that devices and scratch go by exist. With a mistyped one, jobs would run without them."""

from __future__ import annotations

import contextlib

from sgetools.errors import SgetoolsError
from sgetools.gridengine.complexes import Complexes
from sgetools.home.complex_cache import current_complexes, read_cached
from sgetools.home.installation import read_installation
from sgetools.home.places import Home
from sgetools.settings.loading import Settings
from sgetools.settings.tables import SettingsError
from sgetools.system.text import suggestion

_ASK_AFTER = 5


def unknown_consumables(settings: Settings, complexes: Complexes) -> list[str]:
    """Return a complaint for each consumable that the settings name and the complexes, if known, lack."""
    used = {f"devices.{kind.name}": kind.name for kind in settings.devices}
    if settings.scratch and not settings.scratch.every_job:
        used["scratch.resource"] = settings.scratch.resource
    names = [entry.name for entry in complexes.consumables]
    return [
        f"{key}: the cell has no consumable with the full name {name}.{suggestion(name, names)}"
        for key, name in used.items()
        if names and name not in names
    ]


def require_consumables(settings: Settings, complexes: Complexes) -> None:
    if mistakes := unknown_consumables(settings, complexes):
        raise SettingsError(mistakes[0])


def require_consumables_on_a_host(home: Home, settings: Settings) -> None:
    """Raise if the settings name a consumable that the cell lacks.

    qmaster is asked only for a name that the home's copy lacks, since it may be a new one.
    """
    complexes = read_cached(home)[0]
    if unknown_consumables(settings, complexes):
        with contextlib.suppress(SgetoolsError):
            complexes = current_complexes(home, read_installation(home).cell, _ASK_AFTER)[0]
        require_consumables(settings, complexes)
