"""Running a cell's client commands."""

from __future__ import annotations

import glob
import os
import shutil
import subprocess
from collections.abc import Mapping
from functools import cached_property

from sgetools.errors import SgetoolsError
from sgetools.gridengine.attributes import parse_attributes
from sgetools.gridengine.engines import Engine
from sgetools.system.text import decode, printable

VARIABLES = ("SGE_ROOT", "SGE_CELL", "SGE_QMASTER_PORT", "SGE_EXECD_PORT")
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


class CommandFailed(SgetoolsError):
    """A client command was missing, or reported an error."""


class QmasterUnreachable(CommandFailed):
    pass


class Cell:
    def __init__(self, variables: Mapping[str, str]) -> None:
        if not variables.get("SGE_ROOT"):
            raise SgetoolsError("SGE_ROOT is not set: source the cell's common/settings.sh first.")
        self.variables = {"SGE_CELL": "default"} | {name: variables[name] for name in VARIABLES if variables.get(name)}
        self.root = self.variables["SGE_ROOT"]
        self.name = self.variables["SGE_CELL"]
        self.common = os.path.join(self.root, self.name, "common")

    @classmethod
    def from_environment(cls) -> Cell:
        return cls(os.environ)

    @cached_property
    def bootstrap(self) -> dict[str, str]:
        try:
            with open(f"{self.common}/bootstrap", "rb") as file:
                return parse_attributes(decode(file.read()))
        except OSError as error:
            raise SgetoolsError(f"{self.common} is not a Grid Engine cell: bootstrap: {error.strerror}.") from None

    @property
    def ignores_domains(self) -> bool:
        return self.bootstrap.get("ignore_fqdn", "true").lower() not in ("false", "0")

    @cached_property
    def engine(self) -> Engine:
        return Engine.from_help(self.run("qconf", "-help", check=False))

    @property
    def processor(self) -> str:
        """This host's, as it ends the name of an architecture: `amd64` in `lx-amd64`."""
        machine = os.uname().machine
        return _ARCHITECTURES.get(machine, machine)

    def journal_paths(self, name: str) -> list[str]:
        """Return where `accounting` or `reporting` is, in either format."""
        return [f"{self.common}/{name}{suffix}" for suffix in ("", ".jsonl")]

    def program(self, name: str) -> str:
        pattern = f"{glob.escape(self.root)}/bin/*lx*-{self.processor}/{name}"
        found = min(glob.glob(pattern), default=None) or shutil.which(name)
        if not found:
            raise CommandFailed(f"{name} is neither in {self.root}/bin nor on PATH.")
        return found

    def run(
        self,
        name: str,
        *arguments: str,
        timeout: float = 30,
        check: bool = True,
        environment: Mapping[str, str] | None = None,
        cwd: str = "/",
    ) -> str:
        """The command's standard output. With `check=False` only an absent qmaster is an error."""
        if environment is None:
            environment = os.environ | {"LC_ALL": "C", "SGE_SINGLE_LINE": "1"}
        environment = {**environment, **self.variables}
        command = [self.program(name), *arguments]
        try:
            done = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, env=environment, timeout=timeout, cwd=cwd
            )
        except subprocess.TimeoutExpired:
            raise QmasterUnreachable(f"qmaster did not answer {name} within {timeout:g} s.") from None
        except OSError as error:
            raise CommandFailed(f"cannot run {command[0]}: {error.strerror}.") from None
        if done.returncode:
            complaint = printable(decode(done.stderr or done.stdout).strip()[:500])
            if any(sign in complaint for sign in ("commlib error", "unable to contact", "unable to send message")):
                raise QmasterUnreachable(f"qmaster cannot be reached: {complaint.rstrip('.')}.")
            if check and not done.stdout.startswith(b"<?xml"):  # Then the XML says what is wrong.
                raise CommandFailed(f"{name} {' '.join(arguments[:2])} failed: {complaint}")
        return decode(done.stdout)
