"""A cell on the machine itself, with its daemons under systemd. It rewrites /etc: for the throwaway machine only."""

import shutil
from pathlib import Path

from support import Site, wait_until

from sgetools.sandbox import SandboxError
from sgetools.sandbox.binaries import find_binaries
from sgetools.sandbox.layout import Layout
from sgetools.sandbox.network import ADDRESSES

DIRECTORY = Path("/srv/cell")
SLICE = "trial"
WATCHER = "sgetools-watch"
DEVICES = '[devices.gpu]\nids = [0, 1, 2, 3]\nvariables = "CUDA_VISIBLE_DEVICES"\n'


class _NoNamespaces:
    holders = {"node1": 1}

    def command(self, argv, host, account, environment, cwd):
        become = ["/usr/bin/setpriv", f"--reuid={account.uid}", f"--regid={account.gid}", "--init-groups"]
        return [
            *become,
            "env",
            "-i",
            f"--chdir={cwd}",
            *(f"{name}={value}" for name, value in environment.items()),
            *argv,
        ]

    def close(self):
        return ""


class RealHost(Site):
    def start(self):
        assert "TRIAL=" in Path("/proc/cmdline").read_text(), "this is not the throwaway machine"
        is_new, binaries = not DIRECTORY.exists(), find_binaries(None)
        layout = self._created_layout = Layout(DIRECTORY, binaries, self._accounts, self.hosts, self._profile)
        self._namespaces = _NoNamespaces()
        if is_new:
            DIRECTORY.mkdir()
            layout.create()
            shutil.copytree(layout.etc, "/etc", dirs_exist_ok=True)
            Path("/usr/lib/gridengine").symlink_to(binaries.engine_libraries)
            self.run(["ldconfig"])
            self.write(self.common / "slice_name", f"{SLICE}\n")  # With this, OCS puts each job in a scope.
        self.run(["ip", "address", "add", f"{ADDRESSES['node1']}/24", "dev", "lo", "label", "lo:1"])
        if is_new:
            self._install()
        else:
            self.engine = self._identify_engine()
        return self

    def run(self, argv, timeout=300, **options):
        return super().run(argv, timeout=timeout, **options)

    def systemctl(self, *words):
        return self.run(["systemctl", *words]).stdout.strip()

    def watcher(self, name):
        return self.systemctl("show", "--value", f"--property={name}", WATCHER)

    def await_watcher(self):
        self.await_finding(None)

    def await_finding(self, words):
        """Wait until doctor says this or, with None, nothing."""

        def is_said():
            problems = " ".join(finding["problem"] for finding in self.findings())
            print(problems)
            return words in problems if words else not problems

        wait_until(is_said, f"doctor to say {words}", 120)

    def ended_as(self, job):
        try:
            wait_until(lambda: self.accounted(job) and not self.state(job), f"job {job} to end", 300)
        except SandboxError as error:
            logs = f"qstat -f -u '*'; tail -n 15 {self.execd_spool()}/messages {self.spool(job)}/trace"
            raise SandboxError(f"{error}\n{self.run(['sh', '-c', logs], check=False).stdout}") from None
        return self.why(job)[-1]

    def _add_site_programs(self):
        """The machine has a static BusyBox of its own."""

    def _start_daemon(self, name, host):
        unit = f"{SLICE}-{name.removeprefix('sge_')}.service"
        lines = ["[Service]", "Type=forking", "KillMode=process", "OOMPolicy=continue", "Delegate=yes"]
        lines += [f"Environment={variable}={value}" for variable, value in self._layout.environment().items()]
        Path("/run/systemd/system", unit).write_text("\n".join([*lines, f"ExecStart={self._layout.programs / name}"]))
        self.systemctl("daemon-reload")
        self.systemctl("restart", unit)
