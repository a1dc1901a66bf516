"""`state/install.json`: the cell that a home serves, and what `install` replaced in it."""

from __future__ import annotations

import json
from typing import NamedTuple

from sgetools.errors import SgetoolsError
from sgetools.files import write_atomically
from sgetools.gridengine.cell import Cell, Engine
from sgetools.home import Home

FORMAT = 1


class Setting(NamedTuple):
    """One attribute of the cell that `install` has set."""

    queue: str
    """Empty for the global configuration."""
    attribute: str
    original: str
    installed: str


class Installation(NamedTuple):
    variables: dict[str, str]
    engine: Engine
    python: str
    scripts: str
    """The directory of the entry scripts."""
    settings: list[Setting]
    env_program: str

    @property
    def cell(self) -> Cell:
        return Cell(self.variables)

    @property
    def jsv(self) -> Setting | None:
        return next((setting for setting in self.settings if setting.attribute == "jsv_url"), None)

    @property
    def kept_jsv(self) -> str:
        """The path of the JSV that the site had, if it had one."""
        url = self.jsv.original if self.jsv else ""
        return url[url.index("/") :] if "/" in url else ""


def read_installation(home: Home) -> Installation:
    try:
        with open(home.installation, "rb") as file:
            stored = json.load(file)
        if stored["format"] > FORMAT:
            raise SgetoolsError(f"{home.installation} was written by a newer sgetools.")
        settings = [Setting(**setting) for setting in stored["settings"]]
        fields = {name: stored[name] for name in Installation._fields}
        return Installation(**fields)._replace(engine=Engine(*stored["engine"]), settings=settings)
    except FileNotFoundError:
        raise SgetoolsError(f"sgetools is not installed in {home.path}: run `sgetools install`.") from None
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise SgetoolsError(f"cannot read {home.installation}: {error}") from None


def write_installation(home: Home, installation: Installation) -> None:
    settings = [setting._asdict() for setting in installation.settings]
    stored = {"format": FORMAT} | installation._asdict() | {"settings": settings}
    write_atomically(home.installation, json.dumps(stored, indent=1).encode())
