"""A two-host cell with everything turned on, and the mishaps that the soak brings down on it."""

import contextlib
import signal
import time

from support import IS_ROOT

from sgetools.sandbox.tour import start_watcher

CARDS = 8
SETTINGS = """[watcher]\ninterval = 1\n[hooks]\nmax_requeues = 100
[health]\ninterval = 5\nmax_share = 0.5\ndrain_on_failures = true
[jsv]\nrefuse_impossible = true\nlog = "{directory}/decisions"
[devices.card]\nhosts = {{ "node1*" = {ids[0]}, "node2*" = {ids[1]} }}\nvariables = "CUDA_VISIBLE_DEVICES"
files = "{directory}/cards/{{id}}"\nenforce = {enforce}
[scratch]\nroot = "{directory}/scratch"\n[prolog.fan]\non_failure = "drain"
[[rule]]\nname = "licences"\ndefault = {{ lic = {licences} }}\n"""
CHECK = '#!/bin/sh\n[ ! -e {directory}/broken/{part}-"$HOSTNAME" ] || {{ echo "the {part} is broken"; exit 1; }}\n'
MISHAPS = ("watcher", "execd", "qmaster", "logs", "policy", "broken_policy", "full_store", "lost_store", "hung_store")
MISHAPS += ("reinstall", "failing_check", "failing_hook")


class BadWeek:
    """Each mishap is a block, after which it has been mended."""

    def __init__(self, site, random):
        self.site, self.random, directory = site, random, site.directory
        site.hurry()
        site.use_sh()
        site.add_complex("card", "card", "INT", capacity=CARDS)
        for name in ("scratch", "broken", "cards"):
            (directory / name).mkdir(0o755)
        for id_ in range(2 * CARDS):
            (directory / "cards" / str(id_)).touch()
        site.write("decisions", "")
        site.install("--mailer")
        for name, part in (("health.d/disk", "disk"), ("prolog.d/fan", "fan"), ("epilog.d/lamp", "lamp")):
            site.write(site.home / name, CHECK.format(directory=directory, part=part), 0o755)
        with self.policy():
            self.watchers = {host: start_watcher(site, host) for host in site.hosts}

    def mishaps(self):
        """Every kind comes up before any comes again."""
        while True:
            yield from (getattr(self, name)() for name in self.random.sample(MISHAPS, len(MISHAPS)))

    @contextlib.contextmanager
    def watcher(self):
        host = self.random.choice(self.site.hosts)
        self.watchers[host].send_signal(signal.SIGKILL)
        yield
        self.watchers[host] = start_watcher(self.site, host)

    @contextlib.contextmanager
    def execd(self):
        self.site.stop_execd(host := self.random.choice(self.site.hosts))
        yield
        self.site.start_execd(host)

    @contextlib.contextmanager
    def qmaster(self):
        self.site.stop_qmaster()
        self.site.start_qmaster()
        yield

    @contextlib.contextmanager
    def logs(self):
        yield
        for path in (self.site.execd_spool(host) / "messages" for host in self.site.hosts):
            if path.exists():
                path.rename(f"{path}.0")
        for path in [*self.site.journals("accounting"), *self.site.journals("reporting")]:
            path.rename(f"{path}.{time.time_ns()}")

    @contextlib.contextmanager
    def policy(self):
        ids = list(range(CARDS)), list(range(CARDS, 2 * CARDS))
        values = {"directory": self.site.directory, "ids": ids, "enforce": str(IS_ROOT).lower()}
        self.site.write(self.site.home / "sgetools.toml", SETTINGS.format(**values, licences=self.random.randint(1, 4)))
        yield

    def broken_policy(self):
        return self.site.settings(self.random.choice(["[[rule]\n", '[devices.card]\nidz = 1\n[[rule]]\nname = "x"']))

    def full_store(self):
        return self.site.full(self.site.home / "records") if IS_ROOT else self.lost_store()

    def hung_store(self):
        return self.site.hung(self.site.home / "records") if self.site.can_hang else self.lost_store()

    @contextlib.contextmanager
    def lost_store(self):
        away = (self.site.home / "records").rename(self.site.home / "away")
        yield
        away.rename(self.site.home / "records")

    @contextlib.contextmanager
    def reinstall(self):
        self.site.install("--mailer")
        yield

    def failing_check(self):
        return self._broken("disk")

    def failing_hook(self):
        return self._broken("fan")

    @contextlib.contextmanager
    def _broken(self, part):
        sign = self.site.write(f"broken/{part}-{self.site.engine_name(self.random.choice(self.site.hosts))}", "")
        yield
        sign.unlink()
