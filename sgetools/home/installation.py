"""`state/install.json`: the cell that a home serves, and what `install` replaced in it."""

from __future__ import annotations

import json
from typing import NamedTuple

from sgetools.errors import SgetoolsError
from sgetools.gridengine.cell import Cell
from sgetools.gridengine.engines import Engine
from sgetools.home.places import Home
from sgetools.system.files import write_atomically

FORMAT = 1
USUAL_JSV_TIMEOUT = 10
HOOKS = ("prolog", "epilog")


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
    has_epilog: bool = True
    inherited: dict[str, dict[str, str]] = {}
    """The site's hooks for queues that have none of their own: by step, then by host. The cluster's is under ""."""
    jsv_timeout: float = USUAL_JSV_TIMEOUT
    mailers: dict[str, str] = {}
    """The site's mailers that ours are in front of, by the names of our scripts."""
    has_health: bool | None = None
    """Whether the cell has our load sensor. None after an install by a release that had none."""

    @property
    def cell(self) -> Cell:
        return Cell(self.variables)

    def setting(self, attribute: str) -> Setting | None:
        """Return what `install` did to an attribute of the global configuration."""
        return next((each for each in self.settings if (each.queue, each.attribute) == ("", attribute)), None)

    @property
    def kept_jsv(self) -> str:
        """The path of the JSV that the site had, if it had one."""
        url = jsv.original if (jsv := self.setting("jsv_url")) else ""
        return url[url.index("/") :] if "/" in url else ""


def read_installation(home: Home) -> Installation:
    try:
        with open(home.installation, "rb") as file:
            stored = json.load(file)
        if stored["format"] > FORMAT:
            raise SgetoolsError(f"{home.installation} was written by a newer sgetools.")
        settings = [Setting(**setting) for setting in stored["settings"]]
        fields = {name: stored[name] for name in Installation._fields if name in stored}
        return Installation(**fields)._replace(engine=Engine(*stored["engine"]), settings=settings)
    except FileNotFoundError:
        raise SgetoolsError(f"sgetools is not installed in {home.path}: run `sgetools install`.") from None
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise SgetoolsError(f"cannot read {home.installation}: {error}") from None


def write_installation(home: Home, installation: Installation) -> None:
    write_atomically(home.installation, dump_installation(installation))


def dump_installation(installation: Installation) -> bytes:
    settings = [setting._asdict() for setting in installation.settings]
    defaults = Installation._field_defaults
    fields = {name: value for name, value in installation._asdict().items() if value != defaults.get(name)}
    stored = {"format": FORMAT} | fields | {"settings": settings}
    return json.dumps(stored, indent=1).encode()
