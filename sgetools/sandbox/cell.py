"""The Sandbox class: a cell's life, and what can be done in it."""

from __future__ import annotations

import contextlib
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sgetools.gridengine.engines import Engine
from sgetools.gridengine.qconf import seconds_to_reach_execds
from sgetools.sandbox import defaults, installation, processes
from sgetools.sandbox.accounts import Account, Accounts
from sgetools.sandbox.binaries import find_binaries
from sgetools.sandbox.errors import SandboxError
from sgetools.sandbox.layout import MASTER_HOST, Layout
from sgetools.sandbox.namespaces import Namespaces
from sgetools.sandbox.network import ADDRESSES
from sgetools.sandbox.packages import unpacked_packages
from sgetools.sandbox.processes import Spawned, wait_until
from sgetools.sandbox.profiles import PROFILES
from sgetools.sandbox.qconf import Qconf
from sgetools.sandbox.stock import SUBORDINATE_QUEUE

# Settings that no execd reads, and that are therefore in force as soon as qconf returns.
_QMASTER_SETTINGS = re.compile(r"jsv_.*|max_(aj_.*|u_jobs|jobs)|enforce_.*|x?user_lists|x?projects|finished_jobs")


class Sandbox:
    """A real cell that lasts from `start()` to `stop()`, or as long as a `with` block."""

    engine: Engine
    """Known once it has started."""

    def __init__(
        self, hosts: int = 1, slots: int = 16, binaries: str | Path | None = None, profile: str = "quick"
    ) -> None:
        if profile not in PROFILES:
            raise SandboxError(f"A sandbox's profile is one of {', '.join(PROFILES)}, not {profile}.")
        if hosts not in (1, 2):
            raise SandboxError(f"A sandbox has 1 or 2 hosts, not {hosts}.")
        if slots < 1:
            raise SandboxError(f"A host needs at least 1 slot, not {slots}.")
        self._accounts = Accounts.for_this_process()
        self.hosts = tuple(ADDRESSES)[:hosts]
        self.users = tuple(account.name for account in self._accounts.users)
        self.admin = self._accounts.admin.name
        self.superuser = self._accounts.superuser.name
        self._slots = slots
        self._profile = PROFILES[profile]
        self._binaries = binaries
        self._created_layout: Layout | None = None
        self._namespaces: Namespaces | None = None
        self._spawned: list[Spawned] = []

    def __enter__(self) -> Sandbox:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> Sandbox:
        if self._namespaces is not None:
            raise SandboxError("The sandbox is already running.")
        if sys.platform != "linux":
            raise SandboxError("The sandbox needs Linux namespaces. Run it in a Linux virtual machine.")
        binaries = find_binaries(self._binaries)
        directory = _make_directory()
        try:
            layout = self._created_layout = Layout(directory, binaries, self._accounts, self.hosts, self._profile)
            layout.create()
            self._namespaces = Namespaces(layout)
            self._install()
        except BaseException:
            self.stop()
            shutil.rmtree(directory, ignore_errors=True)  # in case no keeper got as far as owning it
            raise
        return self

    def stop(self) -> None:
        """End every process inside and remove the directory. Harmless if the sandbox is not running."""
        while self._spawned:
            program = self._spawned.pop()
            program.send_signal(signal.SIGKILL)
            program.wait()
        namespaces, self._namespaces = self._namespaces, None
        if namespaces is not None:
            namespaces.close()

    # Places. They have the same paths inside and outside.

    @property
    def directory(self) -> Path:
        return self._layout.directory

    @property
    def root(self) -> Path:
        return self._layout.root

    @property
    def common(self) -> Path:
        return self._layout.common

    @property
    def qmaster_spool(self) -> Path:
        return self._layout.qmaster_spool

    def execd_spool(self, host: str = MASTER_HOST) -> Path:
        return self._layout.spool / self._known(host)

    def engine_name(self, host: str = MASTER_HOST) -> str:
        """Return the name that qmaster has for the host."""
        return self._profile.engine_name(self._known(host))

    def home_of(self, user: str) -> Path:
        return self._layout.homes / self._account(user).name

    # Running programs

    def command(
        self,
        argv: Sequence[str | Path],
        *,
        user: str | None = None,
        host: str = MASTER_HOST,
        env: Mapping[str, str] | None = None,
        cwd: str | Path | None = None,
    ) -> list[str]:
        """A command line that runs `argv` inside, as if that user had logged in to that host."""
        account = self._account(user)
        home = self.home_of(account.name)
        login = {"HOME": str(home), "USER": account.name, "LOGNAME": account.name, "SHELL": "/bin/sh"}
        environment = {**login, **self._layout.environment(), **(env or {})}
        return self._running.command(list(map(str, argv)), self._known(host), account, environment, cwd or home)

    def run(
        self,
        argv: Sequence[str | Path],
        *,
        user: str | None = None,
        host: str = MASTER_HOST,
        env: Mapping[str, str] | None = None,
        cwd: str | Path | None = None,
        input: str | None = None,
        timeout: float | None = 60,
        check: bool = True,
    ) -> subprocess.CompletedProcess[str]:
        """Run a program to its end. Raises SandboxError if it takes too long or, with `check`, if it fails."""
        words = list(map(str, argv))
        done = processes.run(self.command(words, user=user, host=host, env=env, cwd=cwd), input or "", timeout)
        if done is None:
            raise SandboxError(f"`{shlex.join(words)}` did not finish in {timeout} s.")
        done.args = words
        if check and done.returncode:
            said = done.stderr.strip() or done.stdout.strip()
            raise SandboxError(f"`{shlex.join(words)}` failed with status {done.returncode}: {said}")
        return done

    def spawn(
        self,
        argv: Sequence[str | Path],
        *,
        user: str | None = None,
        host: str = MASTER_HOST,
        env: Mapping[str, str] | None = None,
        cwd: str | Path | None = None,
        log: Path | None = None,
    ) -> Spawned:
        """Start a program in the background, with its output appended to `log`."""
        program = Spawned(self.command(argv, user=user, host=host, env=env, cwd=cwd), log)
        self._spawned.append(program)
        return program

    def qsub(self, *args: str | Path, user: str | None = None, env: Mapping[str, str] | None = None) -> int:
        """Submit a job, by default as the first user, and return its number."""
        printed = self.run(["qsub", "-terse", *args], user=user or self.users[0], env=env).stdout
        number = re.search(r"^(\d+)(\.\S+)?$", printed, re.MULTILINE)
        if number is None:
            raise SandboxError(f"qsub printed no job number: {printed.strip()}")
        return int(number[1])

    # Configuration

    def configure(self, **values: object) -> None:
        """Change the global configuration, and wait until the daemons have it."""
        before = self._qconf.show("-sconf")
        self._qconf.load("-Mconf", {**before, **values}, name="global")
        if not all(map(_QMASTER_SETTINGS.fullmatch, values)):
            time.sleep(seconds_to_reach_execds([before]))

    def configure_queue(self, queue: str = "all.q", **values: object) -> None:
        self._qconf.load("-Mq", {**self._qconf.show("-sq", queue), **values})

    def add_queue(self, name: str, **values: object) -> None:
        """Add a queue that differs from a fresh all.q in `values`."""
        fresh = defaults.queue(self._layout, self._slots, self.engine.capabilities.is_cluster_scheduler)
        self._qconf.load("-Aq", {**self._qconf.show("-sq"), **fresh, "qname": name, **values})

    def configure_scheduler(self, **values: object) -> None:
        self._qconf.load("-Msconf", {**self._qconf.show("-ssconf"), **values})

    def add_complex(
        self, name: str, shortcut: str, type: str, consumable: str = "YES", default: str = "0", capacity: object = None
    ) -> None:
        """Define a resource and, if a capacity is given, offer that much of it on every host."""
        self._qconf.add_complexes((name, shortcut, type, consumable, default))
        if capacity is not None:
            self._qconf(
                "-aattr", "exechost", "complex_values", f"{name}={capacity}", *map(self.engine_name, self.hosts)
            )

    # Outages

    def start_qmaster(self) -> None:
        self._start_daemon("sge_qmaster", MASTER_HOST)
        wait_until(lambda: self.run(["qconf", "-sh"], check=False).returncode == 0, "qmaster to answer")

    def stop_qmaster(self) -> None:
        self._stop_daemon("sge_qmaster", MASTER_HOST)

    def start_execd(self, host: str = MASTER_HOST) -> None:
        was_missed = self._is_unknown(host)
        self._start_daemon("sge_execd", host)
        wait_until(lambda: not self._is_unknown(host), f"the execd on {host} to report")
        if not was_missed:  # Then nothing shows when it has registered, and a job sent before that waits a minute.
            time.sleep(3.5)

    def stop_execd(self, host: str = MASTER_HOST) -> None:
        self._stop_daemon("sge_execd", host)

    def crash_host(self, host: str = MASTER_HOST) -> None:
        """Kill everything on the host at once, except qmaster and its JSVs."""

        def victims() -> list[int]:
            everything = self._processes_on(host)
            qmaster = {process.pid for process in everything if process.name == "sge_qmaster"}
            spared = processes.with_descendants(qmaster, everything)
            # The daemons go first, or they would record and report the deaths of their jobs.
            ranks = {"sge_execd": 0, "sge_shepherd": 1}
            everything.sort(key=lambda process: ranks.get(process.name, len(ranks)))
            return [process.pid for process in everything if process.pid not in spared]

        def kill_the_rest() -> bool:
            pids = victims()
            for pid in pids:
                processes.send(pid, signal.SIGKILL)
            return not pids

        wait_until(kill_the_rest, f"the processes on {host} to die")

    def _install(self) -> None:
        self._check_interpreter()
        self.engine = self._identify_engine()
        is_ocs = self.engine.capabilities.is_cluster_scheduler
        self._add_site_programs()
        installation.create_spool(self._layout, lambda argv: self.run(argv, user=self.admin).stdout, is_ocs)
        self.start_qmaster()
        installation.create_objects(self._layout, self._qconf, is_ocs)
        if self._profile.is_stock:
            self.add_queue(SUBORDINATE_QUEUE, seq_no=1)
        self.add_queue("all.q", subordinate_list=SUBORDINATE_QUEUE if self._profile.is_stock else "NONE")
        with ThreadPoolExecutor() as pool:  # each takes two seconds, most of it asleep
            list(pool.map(self.start_execd, self.hosts))

    def _identify_engine(self) -> Engine:
        self._layout.write_bootstrap(is_ocs=True)  # Without one, its qconf does not even print its version.
        version = self.run([self._layout.programs / "qconf", "-help"], check=False)
        if version.returncode in (126, 127):
            raise SandboxError(
                f"These Grid Engine binaries do not run here: {version.stderr.strip()}. "
                "Install the library they lack, or name a build for this system."
            )
        return Engine.from_help(version.stdout)

    def _add_site_programs(self) -> None:
        """Add what an admin of this engine would have installed."""
        capabilities = self.engine.capabilities
        if self._profile.is_stock and not capabilities.is_cluster_scheduler:
            self._layout.add_command("csh", next(unpacked_packages("csh").glob("**/bin/tcsh")))
        if capabilities.passes_loader_variables:
            with contextlib.suppress(SandboxError):  # The cell works without, and `install` then says what it needs.
                self._layout.add_command("busybox", next(unpacked_packages("busybox").glob("**/bin/busybox")))
                self.run(["ln", "-s", self._layout.commands / "busybox", "/usr/local/bin"])

    def _check_interpreter(self) -> None:
        done = self.run([sys.executable, "-c", "import sgetools.errors"], user=self.users[0], check=False)
        if done.returncode:
            raise SandboxError(
                f"{self.users[0]} cannot run {sys.executable} and import sgetools: {done.stderr.strip()}. "
                "Make the files of both readable for everyone (chmod -R o+rX)."
            )

    def _start_daemon(self, name: str, host: str) -> None:
        if self._daemon_pids(name, host):
            raise SandboxError(f"{name} is already running on {host}.")
        # systemd's limit for a service. A shepherd closes every possible descriptor for each program that it starts.
        limit = ["sh", "-c", 'ulimit -Sn 1024; exec "$0"'] * (name == "sge_execd")
        self.run([*limit, self._layout.programs / name], host=host, cwd="/")

    def _stop_daemon(self, name: str, host: str) -> None:
        for pid in self._daemon_pids(name, host):
            processes.send(pid, signal.SIGTERM)
        wait_until(lambda: not self._daemon_pids(name, host), f"{name} on {host} to stop")

    def _daemon_pids(self, name: str, host: str) -> list[int]:
        named = {process.pid: process for process in self._processes_on(host) if process.name == name}
        return [pid for pid, process in named.items() if process.parent not in named]  # Not a shepherd in the making.

    def _is_unknown(self, host: str) -> bool:
        return "@" in self.run(["qselect", "-qs", "u", "-q", f"*@{self.engine_name(host)}"], check=False).stdout

    def _processes_on(self, host: str) -> list[processes.Process]:
        return processes.beside(self._running.holders[self._known(host)])

    def _known(self, host: str) -> str:
        if host not in self.hosts:
            raise SandboxError(f"The sandbox has no host {host}, only {', '.join(self.hosts)}.")
        return host

    def _account(self, user: str | None) -> Account:
        accounts = self._accounts.by_name
        if user is not None and user not in accounts:
            raise SandboxError(f"The sandbox has no user {user}, only {', '.join(accounts)}.")
        return accounts[user or self.superuser]

    @property
    def _qconf(self) -> Qconf:
        return Qconf(lambda argv: self.run(argv, env={"SGE_SINGLE_LINE": "1"}).stdout, self._layout.drafts)

    @property
    def _layout(self) -> Layout:
        if self._created_layout is None:
            raise SandboxError("The sandbox has not been started.")
        return self._created_layout

    @property
    def _running(self) -> Namespaces:
        if self._namespaces is None:
            raise SandboxError("The sandbox is not running.")
        return self._namespaces


def _make_directory() -> Path:
    parent = Path(tempfile.gettempdir()).resolve()
    if not re.fullmatch(r"[\w./+-]+", str(parent), re.ASCII):
        raise SandboxError(f"Grid Engine's configuration cannot hold the path {parent}. Set TMPDIR to a plainer one.")
    return Path(tempfile.mkdtemp(prefix="sgetools-", dir=parent))
