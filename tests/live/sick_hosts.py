"""A two-host cell in which node2 has mounts of its own, and the ways to break it."""

import contextlib
import os
import time

from support import PYTHON, SGETOOLS, Site, wait_until

from sgetools.sandbox import SandboxError
from sgetools.sandbox.tour import start_watcher

SLOTS = 4
HOOK = """#!/bin/sh
echo checking; [ -e {broken}/now ] || exit 0
echo "the fan of rack 7 is at 100%, <b>a=1</b>" >&2; exit 3
"""


class SickSite(Site):
    def set_up(self):
        self.install()
        self.stop_execd("node2")
        self.run(["unshare", "--mount", "--propagation", "slave", "sge_execd"], host="node2", cwd="/")
        time.sleep(3.5)  # Nothing shows when it has registered, and a job sent before that waits a minute.
        self.broken, self.scratch, self.cards = (self.directory / name for name in ("broken", "scratch", "cards"))
        for directory in (self.broken, self.scratch, self.cards):
            directory.mkdir()
        for id_ in "0123":
            (self.cards / id_).touch()
        self.node1, self.node2 = map(self.engine_name, self.hosts)
        self.watchers = [
            start_watcher(self, "node1"),
            self.spawn([*self._into_node2, *SGETOOLS, "watch"], host="node2"),
        ]
        wait_until((self.execd_spool("node2") / "sgetools/watcher.json").exists, "the watcher on node2")
        self.await_closed([])
        self.finish(self.submit("true", f"-q all.q@{self.node2}"))
        return self

    @property
    def _into_node2(self):
        return "nsenter", "--target", (self.execd_spool("node2") / "execd.pid").read_text().strip(), "--mount"

    def on_node2(self, *command):
        return self.run([*self._into_node2, *command])

    @contextlib.contextmanager
    def mounted_on_node2(self, *arguments):
        self.on_node2("mount", *arguments)
        yield
        self.on_node2("umount", "--lazy", arguments[-1])

    def without_python(self):
        return self.mounted_on_node2("--bind", "/dev/null", os.path.realpath(PYTHON))

    def emptied(self, directory, options="ro"):
        return self.mounted_on_node2("-t", "tmpfs", "-o", f"{options},mode=755", "none", directory)

    @contextlib.contextmanager
    def fan_broken(self):
        """What HOOK looks for."""
        with self.emptied(self.broken, "rw"):
            self.on_node2("touch", self.broken / "now")
            yield

    @contextlib.contextmanager
    def programs(self, scripts, settings):
        paths = [self.write(self.home / name, text.format(broken=self.broken), 0o755) for name, text in scripts.items()]
        with self.settings(settings):
            yield
        for path in paths:
            path.unlink()

    def closed(self):
        """The hosts that the engine itself has in alarm."""
        names = self.run(["qselect", "-qs", "a", "-q", "all.q"], check=False).stdout.split()
        return [name.partition("@")[2] for name in names if "@" in name]

    def await_closed(self, hosts):
        self._await(lambda: self.closed() == hosts, f"the hosts in alarm to be {hosts}", 200)

    def _await(self, condition, what, seconds):
        try:
            wait_until(condition, what, seconds)
        except SandboxError:
            look = "grep -r . state/out state/sensors; qhost -F sgetools_health; ps -eo pid,ppid,stat,etime,args"
            print(self.run(["sh", "-c", f"{look}; qstat -f -u '*'"], cwd=self.home, check=False).stdout)
            raise

    def health(self, host="node2"):
        return self.json("hosts", host)["hosts"][0]

    def await_health(self, state, host="node2"):
        wait_until(lambda: self.health(host)["health"] == state, f"{host} to be {state}", 200)
        return self.health(host)

    def drained(self, job):
        self._await(lambda: self.state(job) in ("", "Eqw"), f"job {job} to leave the queue", 600)
        assert not self.state(job)
        return job
