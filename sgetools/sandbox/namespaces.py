"""Starting, entering and ending the sandbox's namespaces, from outside."""

from __future__ import annotations

import dataclasses
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from sgetools.sandbox.accounts import Account
from sgetools.sandbox.errors import SandboxError
from sgetools.sandbox.interpreter import PACKAGE, needed_paths
from sgetools.sandbox.keeper import Plan
from sgetools.sandbox.layout import SYSTEM_PATH, Layout

_START_KEEPER = "import sys; sys.path.append(sys.argv[2]); from sgetools.sandbox.keeper import main; main()"


class Namespaces:
    """Running namespaces. From here on the keeper owns the layout's directory, and removes it when they end."""

    def __init__(self, layout: Layout) -> None:
        self._nsenter = _tool("nsenter", "util-linux")
        self._setpriv = _tool("setpriv", "util-linux")
        self._env = _tool("env", "coreutils")
        plan = Plan(
            directory=str(layout.directory),
            etc=str(layout.etc),
            commands=str(layout.commands),
            needed=[str(path) for path in (layout.directory, *layout.binaries.folders, *needed_paths())],
            engine_libraries=str(layout.binaries.engine_libraries),
            ldconfig=_tool("ldconfig", "libc-bin"),
            second_host=len(layout.hosts) > 1,
        )
        self._keeper = subprocess.Popen(
            [sys.executable, "-ISB", "-c", _START_KEEPER, json.dumps(dataclasses.asdict(plan)), PACKAGE.parent],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            cwd="/",
            start_new_session=True,  # out of reach of a Ctrl-C or a kill meant for the owner's process group
        )
        assert self._keeper.stdout is not None
        self.holders = {host: int(pid) for host, pid in map(str.split, self._keeper.stdout)}
        if set(self.holders) != set(layout.hosts):
            raise SandboxError(
                f"Cannot set up the sandbox's namespaces: {self.close()}. It needs root with CAP_SYS_ADMIN (in a "
                "container, --privileged) or unprivileged user namespaces (see the sysctls user.max_user_namespaces, "
                "kernel.unprivileged_userns_clone and kernel.apparmor_restrict_unprivileged_userns)."
            )

    def close(self) -> str:
        """End everything inside and remove the directory. Returns the keeper's complaints."""
        # Closing the pipe would not do: a forked copy of this process may hold it too.
        return self._keeper.communicate("stop\n")[1].strip()

    def command(
        self, argv: Sequence[str], host: str, account: Account, environment: Mapping[str, str], cwd: str | Path
    ) -> list[str]:
        """A command line whose process forks once; the child then becomes `argv`."""
        enter = [self._nsenter, f"--target={self.holders[host]}", "--mount", "--pid", "--net", "--uts"]
        if os.geteuid() == 0:
            enter += [self._setpriv, f"--reuid={account.uid}", f"--regid={account.gid}", "--init-groups"]
        else:
            enter += ["--user", "--preserve-credentials"]
        variables = [f"{name}={value}" for name, value in environment.items()]
        # env would take a program with "=" in its path for one more variable. setpriv with no options only runs it.
        return [*enter, self._env, "-i", f"--chdir={cwd}", *variables, self._setpriv, "--", *argv]


def _tool(name: str, package: str) -> str:
    path = shutil.which(name, path=SYSTEM_PATH)
    if path is None:
        raise SandboxError(f"The sandbox needs `{name}`. Install {package}.")
    return path
