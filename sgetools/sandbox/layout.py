"""The files of a cell, as an installation would leave them."""

from __future__ import annotations

import os
import shlex
import shutil
import sys
from pathlib import Path

from sgetools.sandbox import interpreter, network
from sgetools.sandbox.accounts import Account, Accounts
from sgetools.sandbox.binaries import Binaries
from sgetools.sandbox.profiles import Profile

CELL = "default"
MASTER_HOST = "node1"
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"

# With -c, sys.path starts with the working directory, from which an installed script would not import.
_LAUNCH_COMMAND = """import sys
del sys.path[0]
sys.argv[0] = "sgetools"
from sgetools.cli.main import main
sys.exit(main())"""


class Layout:
    def __init__(
        self, directory: Path, binaries: Binaries, accounts: Accounts, hosts: tuple[str, ...], profile: Profile
    ) -> None:
        self.profile = profile
        self.directory = directory
        self.binaries = binaries
        self.accounts = accounts
        self.hosts = hosts
        self.etc = directory / "etc"
        self.commands = directory / "bin"
        self.homes = directory / "home"
        self.root = directory / "sge"
        self.programs = self.root / "bin" / binaries.arch
        self.utilities = self.root / "utilbin" / binaries.arch
        self.common = self.root / CELL / "common"
        self.spool = self.root / CELL / "spool"
        self.qmaster_spool = self.spool / "qmaster"
        self.drafts = directory / "drafts"  # the files that are handed to qconf
        self.settings = {
            "SGE_ROOT": str(self.root),
            "SGE_CELL": CELL,
            "SGE_ARCH": binaries.arch,
            "SGE_CLUSTER_NAME": "sandbox",
            "SGE_QMASTER_PORT": "6444",
            "SGE_EXECD_PORT": "6445",
            **interpreter.import_environment(),
        }
        self._own_path = ":".join([str(self.programs), *interpreter.command_folders(), str(self.commands)])

    def environment(self) -> dict[str, str]:
        return {**self.settings, "PATH": f"{self._own_path}:{SYSTEM_PATH}"}

    def tmpdir(self, host: str) -> Path:
        return self.directory / "tmp" / host

    def add_command(self, name: str, program: Path) -> None:
        """Put a copy of a program on the PATH of `Sandbox.run`."""
        Path(shutil.copyfile(program, self.commands / name)).chmod(0o755)

    def create(self) -> None:
        self.directory.chmod(0o755)
        self._create_etc()
        self._create_root()
        self._create_cell()
        self._create_homes()
        self._create_commands()
        _make_folder(self.drafts)
        for host in self.hosts:
            _make_folder(self.tmpdir(host), mode=0o1777)

    def write_bootstrap(self, is_ocs: bool) -> None:
        values = {
            "admin_user": self.accounts.admin.name,
            "default_domain": "none",
            "ignore_fqdn": "false" if self.profile.is_stock and not is_ocs else "true",
            "spooling_method": "classic",
            "spooling_lib": "libspoolc",
            "spooling_params": self.spooling_params,
            "binary_path": self.root / "bin",
            "qmaster_spool_dir": self.qmaster_spool,
            "security_mode": "none",
            "listener_threads": 2,
            "worker_threads": 2,
            "scheduler_threads": 1,
            **({"reader_threads": 2} if is_ocs else {}),
        }
        write(self.common / "bootstrap", "".join(f"{name} {value}\n" for name, value in values.items()))
        _give(self.common, self.accounts.admin)

    @property
    def spooling_params(self) -> str:
        return f"{self.common};{self.qmaster_spool}"

    def _create_etc(self) -> None:
        write(self.etc / "passwd", self.accounts.passwd_file(self.homes))
        write(self.etc / "group", self.accounts.group_file())
        write(self.etc / "hosts", network.hosts_file(self.hosts, self.profile))
        databases = ("passwd", "group", "hosts", "services", "protocols")
        write(self.etc / "nsswitch.conf", "".join(f"{database}: files\n" for database in databases))
        folders = "".join(f"{folder}\n" for folder in self.binaries.library_folders)
        write(self.etc / "ld.so.conf", f"include /etc/ld.so.conf.d/*.conf\n{folders}")

    def _create_root(self) -> None:
        for place, source in self.binaries.parts.items():
            _make_folder((self.root / place).parent)
            (self.root / place).symlink_to(source)

    def _create_cell(self) -> None:
        write(self.common / "act_qmaster", f"{self.profile.engine_name(MASTER_HOST)}\n")
        names = {self.profile.engine_name(host): self.profile.dns_name(host) for host in self.hosts}
        if aliases := "".join(f"{name} {alias}\n" for name, alias in names.items() if name != alias):
            write(self.common / "host_aliases", aliases)
        write(self.common / "cluster_name", f"{self.settings['SGE_CLUSTER_NAME']}\n")
        lines = [f"{name}={shlex.quote(value)}; export {name}\n" for name, value in self.settings.items()]
        lines.append(f"PATH={shlex.quote(self._own_path)}:$PATH; export PATH\n")
        write(self.common / "settings.sh", "".join(lines))
        for folder in (self.qmaster_spool / "job_scripts", *(self.spool / host for host in self.hosts)):
            _make_folder(folder)
        _give(self.root / CELL, self.accounts.admin)

    def _create_commands(self) -> None:
        # pip's script may be missing, as in a checkout that was never installed, or belong to another copy.
        launch = shlex.join([sys.executable, "-c", _LAUNCH_COMMAND])
        write(self.commands / "sgetools", f'#!/bin/sh\nexec {launch} "$@"\n', mode=0o755)
        for client in self.programs.glob("q*"):
            (self.commands / client.name).symlink_to(client)

    def _create_homes(self) -> None:
        for name, account in self.accounts.by_name.items():
            # /etc/profile resets the PATH of a login shell.
            write(self.homes / name / ".profile", f". {self.common}/settings.sh\n")
            _give(self.homes / name, account)


def write(path: Path, text: str, mode: int = 0o644) -> None:
    """Write a file that every user can read, whatever the umask."""
    _make_folder(path.parent)
    path.write_text(text, encoding="utf-8", errors="surrogateescape")
    path.chmod(mode)


def _make_folder(path: Path, mode: int = 0o755) -> None:
    if not path.is_dir():
        _make_folder(path.parent)
        path.mkdir()
        path.chmod(mode)


def _give(folder: Path, account: Account) -> None:
    for path in (folder, *folder.rglob("*")):
        os.chown(path, account.uid, account.gid)
