"""The files of a home: a copy of the code, the entry scripts, the key and the first settings."""

from __future__ import annotations

import compileall
import hashlib
import os
import py_compile
import shlex
import shutil
import sys
import tempfile
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path

import sgetools
from sgetools.gridengine.attributes import is_none
from sgetools.gridengine.host_names import short_name
from sgetools.home.installation import HOOKS, Installation
from sgetools.home.places import Home
from sgetools.system.files import write_atomically
from sgetools.system.privileges import Account, acting_as
from sgetools.system.text import encode

_FILES = Path(__file__).parent / "files"


def shipped_file(name: str) -> str:
    return (_FILES / name).read_text("utf-8")


def read_code() -> dict[str, bytes]:
    """What the JSV and the hooks import. A copy in the cell cannot change under running jobs when pip does."""
    packages = [sgetools, *([] if sys.version_info >= (3, 11) else [import_module("tomli")])]
    roots = [Path(package.__path__[0]) for package in packages]
    return {str(path.relative_to(root.parent)): path.read_bytes() for root in roots for path in root.rglob("*.py")}


def make_directory_for(path: str, admin: Account) -> None:
    """As the admin user where that works, since NFS gives root no rights. On a local disk it may take root."""
    try:
        with acting_as(admin):
            os.makedirs(path, exist_ok=True)
    except PermissionError:
        os.makedirs(path)
    if os.getuid() == 0 and os.stat(path).st_uid == 0 and not os.listdir(path):
        os.chown(path, admin.uid, admin.gid)


def prepare_home(home: Home, first_settings: str) -> None:
    """Nothing that is already there is replaced."""
    for directory in (home.state, *(f"{home.path}/{name}" for name in ("records", "prolog.d", "epilog.d", "health.d"))):
        os.makedirs(directory, exist_ok=True)
    write_atomically(home.key, os.urandom(32), mode=0o600, replace=False)
    write_atomically(home.settings, first_settings.encode(), replace=False)


def _digest_of(code: dict[str, bytes]) -> str:
    return hashlib.sha256(repr((sys.version_info[:2], sorted(code.items()))).encode()).hexdigest()[:12]


def library_path(scripts: str, code: dict[str, bytes]) -> str:
    """Return `lib/<the code's digest>`. Running hooks keep the copy that they began with."""
    return f"{scripts}/lib/{_digest_of(code)}"


def deploy_library(path: str, code: dict[str, bytes]) -> None:
    library = Path(path)
    if not library.exists():
        library.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(prefix=".", dir=library.parent))
        try:
            for name, source in code.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).write_bytes(source)
            # Unchecked, so that a copy to another disk with new time stamps does not make every hook compile.
            unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
            compileall.compile_dir(str(draft), ddir=str(library), quiet=2, invalidation_mode=unchecked)
            draft.chmod(0o755)
            draft.rename(library)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def remove_old_libraries(current: str) -> None:
    """A few stay, for the hooks and JSVs that are running now."""
    os.utime(current)
    for library in sorted(Path(current).parent.iterdir(), key=os.path.getmtime)[:-3]:
        shutil.rmtree(library, ignore_errors=True)


def entry_scripts(installation: Installation, home: Home, library: str) -> dict[str, bytes]:
    """Return each entry script by name, with this installation's paths and the site's own scripts filled in."""
    cell, shepherd = installation.cell, installation.setting("shepherd_cmd")
    shared = {"python": installation.python, "library": library, "home": home.path}
    shared |= {"launcher": installation.env_program, "scripts": installation.scripts}
    shared |= {"root": cell.root, "admin": cell.bootstrap.get("admin_user", "none")}
    shared |= {"binaries": cell.bootstrap["binary_path"]}
    waits = "y" * installation.engine.capabilities.waits_for_sensors
    scripts = {
        "jsv": _filled("jsv", **shared, kept=installation.kept_jsv),
        "sensor": _filled("sensor", **shared, waits=waits),
        "send-back": _filled("send-back", **shared, cell=cell.name, port=cell.variables.get("SGE_QMASTER_PORT", "")),
    }
    for step in HOOKS:
        branches = _inherited_branches(installation.inherited.get(step, {}), cell.ignores_domains)
        scripts[step] = _filled(step, **shared).replace("@INHERITED@", branches)
    scripts |= {name: _filled("mailer", **shared, kept=mailer) for name, mailer in installation.mailers.items()}
    if shepherd:
        kept = "" if is_none(shepherd.original) else shepherd.original
        corrects = "y" * installation.engine.capabilities.needs_shepherd_script
        scripts["shepherd"] = _filled("shepherd", **shared, kept=kept, corrects=corrects)
    return {name: encode(text) for name, text in scripts.items()}


def _filled(name: str, **values: str) -> str:
    text = shipped_file(name)
    for placeholder, value in values.items():
        text = text.replace(f"@{placeholder.upper()}@", shlex.quote(value))
    return text


def _inherited_branches(commands: Mapping[str, str], ignores_domains: bool) -> str:
    """Return the branches of a `case` on the host's name. Hosts with the same command share one."""
    patterns: dict[str, list[str]] = {}
    for host in sorted(commands.keys() - {""}):
        short = shlex.quote(short_name(host))
        patterns.setdefault(commands[host], []).extend(
            [short, f"{short}.*"] if ignores_domains else [shlex.quote(host)]
        )
    branches = [*(("|".join(hosts), command) for command, hosts in patterns.items()), ("*", commands.get("", ""))]
    return "\n    ".join(f"{pattern}) inherited={shlex.quote(command)} ;;" for pattern, command in branches)
